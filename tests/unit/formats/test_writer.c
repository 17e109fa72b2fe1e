#include "tests/unit/fixture.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/formats/output/scalar.h"
#include "daemon/formats/output/writer.h"

#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})
#define LONG_COUNT 600000

static const struct writer_options json = {.output = OUTPUT_JSON}, npy = {.output = OUTPUT_NPY},
                                   raw = {.output = OUTPUT_RAW}, text = {.output = OUTPUT_TEXT};

/* The writer is left as the array's only holder. */
static struct writer *writer_of(struct engine *engine, enum dtype dtype, const char *shape, const void *values,
                                struct writer_options options)
{
    struct shaped_array source;
    struct writer *writer;
    struct error error;
    assert_ok(shape_parse(shape, &source.shape, &error), &error);
    assert_ok(
        array_from_values(engine, dtype, values, shape_count(&source.shape), LIFETIME_STORED, &source.array, &error),
        &error);
    assert_ok(writer_open(&source, &options, &writer, &error), &error);
    array_release(source.array);
    return writer;
}

static struct writer *writer_of_scalar(struct scalar scalar, struct writer_options options)
{
    struct writer *writer;
    struct error error;
    assert_ok(writer_open_scalar(&scalar, &options, &writer, &error), &error);
    return writer;
}

static void assert_streams(struct writer *writer, struct span expected)
{
    char buffer[1021];
    size_t total = 0;
    for (size_t size = 1; size > 0; total += size) {
        struct error error;
        assert_ok(writer_read(writer, buffer, total == 0 ? 1 : sizeof buffer, &size, &error), &error);
        assert_in_range(size, 0, expected.size - total);
        assert_memory_equal(buffer, expected.start + total, size);
    }
    assert_int_equal(total, expected.size);
    writer_close(writer);
}

static void assert_writes(struct writer *writer, struct span expected)
{
    struct span whole;
    assert_true(writer_whole(writer, &whole));
    assert_int_equal(whole.size, expected.size);
    assert_memory_equal(whole.start, expected.start, expected.size);
    assert_int_equal(writer_length(writer), expected.size);
    assert_streams(writer, expected);
}

/* What numpy.save writes when the header fits in 128 bytes. Valid until the next call. */
static struct span numpy_file(const char *descr, const char *shape, const void *elements, size_t size)
{
    static char file[128 + LONG_COUNT * sizeof(float)];
    char dict[118];
    (void)snprintf(dict, sizeof dict, "{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr, shape);
    (void)snprintf(file, sizeof file, "\x93NUMPY\1%c\x76%c%-117s\n", 0, 0, dict);
    memcpy(file + 128, elements, size);
    return (struct span){file, 128 + size};
}

static void scalars_are_strict_and_short(void **state)
{
    (void)state;
    static const struct {
        struct scalar scalar;
        const char *text;
    } cases[] = {
        {{DTYPE_F64, false, {.real = 0.1}}, "0.1"},
        {{DTYPE_F64, false, {.real = 4}}, "4.0"},
        {{DTYPE_F64, false, {.real = -0.0}}, "-0.0"},
        {{DTYPE_F64, false, {.real = 1e308}}, "1e+308"},
        {{DTYPE_F64, false, {.real = -DBL_MIN}}, "-2.2250738585072014e-308"},
        {{DTYPE_F64, false, {.real = 0.1F}}, "0.10000000149011612"},
        {{DTYPE_F32, false, {.real = 0.1F}}, "0.1"},
        {{DTYPE_F16, false, {.real = 0.0999755859375}}, "0.099975586"},
        {{DTYPE_F64, false, {.real = -NAN}}, "\"NaN\""},
        {{DTYPE_BF16, false, {.real = -INFINITY}}, "\"-Infinity\""},
        {{DTYPE_I64, false, {.integer = INT64_MIN}}, "-9223372036854775808"},
        {{DTYPE_U64, false, {.natural = UINT64_MAX}}, "18446744073709551615"},
        {{DTYPE_BOOL, false, {.integer = 1}}, "true"},
        {{DTYPE_F64, true, {.real = NAN}}, "null"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char written[SCALAR_TEXT_SIZE];
        assert_int_equal(scalar_format_json(&cases[i].scalar, written), strlen(cases[i].text));
        assert_string_equal(written, cases[i].text);
    }
}

static void json_nests_by_the_shape(void **state)
{
    static const int8_t values[] = {1, 2, 3, 4, 5, -6};
    assert_writes(writer_of(*state, DTYPE_I8, "6", values, json), BYTES("[1,2,3,4,5,-6]"));
    assert_writes(writer_of(*state, DTYPE_I8, "2,1,3", values, json), BYTES("[[[1,2,3]],[[4,5,-6]]]"));
    assert_writes(writer_of(*state, DTYPE_I8, "()", values, json), BYTES("1"));
    assert_writes(writer_of(*state, DTYPE_I8, "0", values, json), BYTES("[]"));
    assert_writes(writer_of(*state, DTYPE_I8, "0,3", values, json), BYTES("[]"));
    assert_writes(writer_of(*state, DTYPE_I8, "2,1,0,3,0", values, json), BYTES("[[[]],[[]]]"));
}

static void a_range_of_rows_goes_inside_the_reply(void **state)
{
    static const float values[] = {1, 2, 0.1F, INFINITY, 5, 6};
    struct writer_options options = {OUTPUT_JSON, BYTES("{\"result\":"), BYTES("}"), true, 1, 1, NULL, NULL};
    assert_writes(writer_of(*state, DTYPE_F32, "3,2", values, options), BYTES("{\"result\":[[0.1,\"Infinity\"]]}"));
    options.first_row = 3;
    options.row_count = 0;
    assert_writes(writer_of(*state, DTYPE_F32, "3,2", values, options), BYTES("{\"result\":[]}"));
}

static void text_is_one_value_a_line(void **state)
{
    static const double values[] = {1, NAN, -INFINITY, 0.25};
    assert_writes(writer_of(*state, DTYPE_F64, "2,2", values, text), BYTES("1.0\nNaN\n-Infinity\n0.25\n"));
    assert_writes(writer_of(*state, DTYPE_F64, "0", values, text), BYTES(""));
}

static void npy_is_what_numpy_writes(void **state)
{
    assert_writes(writer_of(*state, DTYPE_U8, "2,3", "abcdef", npy), numpy_file("|u1", "(2, 3)", "abcdef", 6));
    assert_writes(writer_of(*state, DTYPE_F16, "3", "abcdef", npy), numpy_file("<f2", "(3,)", "abcdef", 6));
    assert_writes(writer_of(*state, DTYPE_I64, "0", "", npy), numpy_file("<i8", "(0,)", "", 0));
}

static void long_binary_streams_with_a_known_length(void **state)
{
    static uint16_t halves[LONG_COUNT];
    static uint32_t singles[LONG_COUNT];
    for (uint32_t i = 0; i < LONG_COUNT; i++) {
        halves[i] = (uint16_t)(i % 30011);
        singles[i] = (uint32_t)halves[i] << 16;
    }
    struct writer *writer = writer_of(*state, DTYPE_BF16, "600000", halves, raw);
    struct span whole;
    assert_false(writer_whole(writer, &whole));
    assert_int_equal(writer_length(writer), sizeof halves);
    assert_streams(writer, (struct span){(const char *)halves, sizeof halves});

    writer = writer_of(*state, DTYPE_BF16, "600000", halves, npy);
    assert_int_equal(writer_length(writer), 128 + sizeof singles);
    assert_streams(writer, numpy_file("<f4", "(600000,)", singles, sizeof singles));
}

static void long_json_streams_in_pieces(void **state)
{
    static int32_t values[90000];
    static char expected[1 << 20];
    char *at = stpcpy(expected, "<[");
    for (int i = 0; i < 90000; i++) {
        values[i] = i;
        at += snprintf(at, 16, "%s%d%s", i % 3 == 0 ? "[" : "", i, i % 3 == 2 ? "]," : ",");
    }
    at = stpcpy(at - 1, "]>");
    struct writer_options options = {.output = OUTPUT_JSON, .before = BYTES("<"), .after = BYTES(">")};
    struct writer *writer = writer_of(*state, DTYPE_I32, "30000,3", values, options);
    assert_int_equal(writer_length(writer), LENGTH_UNKNOWN);
    assert_streams(writer, (struct span){expected, (size_t)(at - expected)});
}

static void marked_elements_are_null(void **state)
{
    static const int8_t values[] = {1, 2, 3, 4};
    static const bool marks[] = {false, true, true, false};
    struct writer_options options = json;
    struct error error;
    assert_ok(array_from_values(*state, DTYPE_BOOL, marks, 4, LIFETIME_STORED, &options.nulls, &error), &error);
    assert_writes(writer_of(*state, DTYPE_I8, "2,2", values, options), BYTES("[[1,null],[null,4]]"));
    options.output = OUTPUT_TEXT;
    struct writer *writer = writer_of(*state, DTYPE_I8, "4", values, options);
    array_release(options.nulls);
    assert_writes(writer, BYTES("1\nnull\nnull\n4\n"));
}

static void appended_writers_follow_in_order(void **state)
{
    static const int8_t values[] = {1, 2, 3};
    struct writer *writer = writer_of(*state, DTYPE_I8, "3", values, json);
    writer_append(writer, writer_of(*state, DTYPE_I8, "0", values, text));
    writer_append(writer, writer_of(*state, DTYPE_I8, "2", values, text));
    struct span whole;
    assert_false(writer_whole(writer, &whole));
    assert_int_equal(writer_length(writer), 11);
    assert_streams(writer, BYTES("[1,2,3]1\n2\n"));
}

static void a_scalar_is_a_0_d_array(void **state)
{
    struct scalar half = {DTYPE_BF16, false, {.real = 0.5}};
    assert_writes(writer_of_scalar(half, json), BYTES("0.5"));
    assert_writes(writer_of_scalar(half, text), BYTES("0.5\n"));
    assert_writes(writer_of_scalar(half, raw), BYTES("\x00\x3f"));
    assert_writes(writer_of_scalar(half, npy), numpy_file("<f4", "()", &(float){0.5F}, 4));

    struct shaped_array stored;
    struct error error;
    assert_ok(scalar_to_array(*state, &half, LIFETIME_STORED, &stored, &error), &error);
    assert_array(&stored, DTYPE_BF16, "[]", "\x00\x3f");
}

static void binary_null_is_nan_or_undefined(void **state)
{
    struct scalar real = {.dtype = DTYPE_F64, .null = true}, integer = {.dtype = DTYPE_I64, .null = true};
    assert_writes(writer_of_scalar(integer, text), BYTES("null\n"));
    assert_writes(writer_of_scalar(real, npy), numpy_file("<f8", "()", &(double){NAN}, 8));

    struct writer *writer;
    struct shaped_array stored;
    struct error error;
    assert_refused(writer_open_scalar(&integer, &raw, &writer, &error), &error, STATUS_UNDEFINED, "nothing to reduce");
    assert_refused(scalar_to_array(*state, &integer, LIFETIME_STORED, &stored, &error), &error, STATUS_UNDEFINED,
                   "i64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_are_strict_and_short),
        engine_test(json_nests_by_the_shape),
        engine_test(a_range_of_rows_goes_inside_the_reply),
        engine_test(text_is_one_value_a_line),
        engine_test(npy_is_what_numpy_writes),
        engine_test(long_binary_streams_with_a_known_length),
        engine_test(long_json_streams_in_pieces),
        engine_test(marked_elements_are_null),
        engine_test(appended_writers_follow_in_order),
        engine_test(a_scalar_is_a_0_d_array),
        engine_test(binary_null_is_nan_or_undefined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
