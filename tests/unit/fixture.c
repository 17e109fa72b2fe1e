#include "tests/unit/fixture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t memory_at_start;

struct engine *engine_open_if_present(const struct engine_options *options)
{
    struct engine *engine = NULL;
    struct error error;
    if (engine_open(options, &engine, &error) == STATUS_OK)
        return engine;
    print_message("%s\n", error.detail);
    assert_true(*options->devices == '0' &&
                (access("/dev/nvidiactl", F_OK) != 0 || strstr(error.detail, "no CUDA back end")));
    return NULL;
}

void engine_close_empty(struct engine *engine)
{
    for (unsigned rank = 0; rank < engine_rank_count(engine); rank++)
        assert_int_equal(engine_describe_rank(engine, rank).memory_used, 0);
    engine_close(engine);
}

int fixture_open(void **state)
{
    struct engine_options options = {
        .devices = "cpu",
        .park_after = INFINITY,
        .memory_limit = 64 << 20,
        .shard_min = 16 << 20,
        .cpu_threads = 1,
    };
    struct engine *engine;
    struct error error;
    assert_ok(engine_open(&options, &engine, &error), &error);
    memory_at_start = engine_describe_rank(engine, 0).memory_used;
    *state = engine;
    return 0;
}

int fixture_close(void **state)
{
    assert_int_equal(engine_describe_rank(*state, 0).memory_used, memory_at_start);
    engine_close(*state);
    return 0;
}

struct span span_alone(const void *bytes, size_t size)
{
    char *copy = malloc(size > 0 ? size : 1);
    assert_non_null(copy);
    return (struct span){memcpy(copy, bytes, size), size};
}

void span_free(struct span span)
{
    free((void *)span.start);
}

void assert_ok(enum status status, const struct error *error)
{
    if (status != STATUS_OK)
        print_error("%s\n", error->detail);
    assert_int_equal(status, STATUS_OK);
}

void assert_refused(enum status status, const struct error *error, enum status expected, const char *mention)
{
    bool as_expected = status == expected && error->status == expected && strstr(error->detail, mention);
    if (!as_expected)
        print_error("expected %s with \"%s\", got %s: %s\n", status_code(expected), mention, status_code(status),
                    status == STATUS_OK ? "" : error->detail);
    assert_true(as_expected);
}

void assert_array(struct shaped_array *actual, enum dtype dtype, const char *shape, const void *values)
{
    char text[SHAPE_TEXT_SIZE];
    shape_format(&actual->shape, text);
    assert_string_equal(text, shape);
    assert_string_equal(dtype_table[array_dtype(actual->array)].name, dtype_table[dtype].name);
    uint64_t count = shape_count(&actual->shape);
    assert_int_equal(array_count(actual->array), count);

    if (count > 0) {
        size_t size = count * dtype_table[dtype].bytes;
        void *read = malloc(size);
        struct error error;
        assert_ok(array_read(actual->array, 0, count, read, &error), &error);
        assert_memory_equal(read, values, size);
        free(read);
    }
    array_release(actual->array);
}
