/* Permuted copies, on one rank and on several, against a copy made an element at a time. */
#include "tests/unit/numbers_fixture.h"

#include "kernels/engine.h"
#include "kernels/job/strided_copy.h"

struct layout {
    enum dtype dtype;
    unsigned dimensions;
    uint64_t extents[MAX_DIMENSIONS];
    unsigned order[MAX_DIMENSIONS];
};

static struct engine *engine_on(const char *devices, uint64_t memory_limit)
{
    struct engine_options options = {
        .devices = devices, .park_after = INFINITY, .memory_limit = memory_limit, .cpu_threads = 1};
    struct engine *engine = NULL;
    struct error error;
    assert_ok(engine_open(&options, &engine, &error), &error);
    return engine;
}

static uint64_t place_in_data(const struct layout *layout, uint64_t place_in_copy)
{
    uint64_t indices[MAX_DIMENSIONS] = {0}, place = 0;
    for (unsigned i = layout->dimensions; i-- > 0; place_in_copy /= layout->extents[layout->order[i]])
        indices[layout->order[i]] = place_in_copy % layout->extents[layout->order[i]];
    for (unsigned axis = 0; axis < layout->dimensions; axis++)
        place = place * layout->extents[axis] + indices[axis];
    return place;
}

/* The data is a view that starts `skipped` elements into its memory. */
static void assert_permutes(struct engine *engine, const struct layout *layout, uint64_t skipped, uint64_t *seed)
{
    uint64_t size = dtype_table[layout->dtype].bytes, count = 1;
    for (unsigned axis = 0; axis < layout->dimensions; axis++)
        count *= layout->extents[axis];
    uint64_t words = (skipped + count) * size / sizeof(uint64_t) + 1, *values = test_malloc(words * sizeof *values);
    char *actual = test_malloc(count * size);
    for (uint64_t i = 0; i < words; i++)
        values[i] = random_next(seed);
    struct array *whole = NULL, *data = NULL, *permuted = NULL;
    struct error error;
    assert_ok(array_from_values(engine, layout->dtype, values, skipped + count, LIFETIME_STORED, &whole, &error),
              &error);
    assert_ok(array_slice(whole, skipped, count, &data, &error), &error);
    struct permute_request request = {data, layout->dimensions, layout->extents, layout->order, INFINITY};
    assert_ok(engine_permute(&request, &permuted, &(struct job_report){0}, &error), &error);
    assert_ok(array_read(permuted, 0, count, actual, &error), &error);
    uint64_t wrong = 0;
    for (uint64_t i = 0; i < count; i++)
        wrong += memcmp(actual + i * size, (char *)values + (skipped + place_in_data(layout, i)) * size, size) != 0;
    assert_int_equal(wrong, 0);
    array_release(permuted);
    array_release(data);
    array_release(whole);
    test_free(actual);
    test_free(values);
}

static struct layout layout_draw(uint64_t *seed)
{
    const enum dtype dtypes[] = {DTYPE_U8, DTYPE_U16, DTYPE_U32, DTYPE_U64};
    const uint64_t extents[] = {1, 2, 3, 4, 5, 8, 16};
    struct layout layout = {.dtype = dtypes[random_next(seed) % COUNT_OF(dtypes)]};
    layout.dimensions = 1 + random_next(seed) % 5;
    for (unsigned axis = 0; axis < layout.dimensions; axis++) {
        unsigned swapped = random_next(seed) % 2 ? axis : (unsigned)(random_next(seed) % (axis + 1));
        layout.extents[axis] = extents[random_next(seed) % COUNT_OF(extents)];
        layout.order[axis] = layout.order[swapped];
        layout.order[swapped] = axis;
    }
    return layout;
}

static void any_shape_order_and_alignment(void **state)
{
    (void)state;
    const char *const communicators[] = {"cpu", "cpu,cpu", "cpu,cpu,cpu"};
    uint64_t seed = 1;
    for (size_t communicator = 0; communicator < COUNT_OF(communicators); communicator++) {
        struct engine *engine = engine_on(communicators[communicator], 1 << 28);
        for (unsigned round = 0; round < 200; round++) {
            struct layout layout = layout_draw(&seed);
            assert_permutes(engine, &layout, round % 2 ? round % 17 : 0, &seed);
        }
        struct layout many = {.dtype = DTYPE_U8, .dimensions = 14};
        for (unsigned axis = 0; axis < many.dimensions; axis++) {
            many.extents[axis] = 2;
            many.order[axis] = axis < 7 ? 2 * axis : 2 * axis - 13;
        }
        assert_permutes(engine, &many, 0, &seed);
        engine_close_empty(engine);
    }
}

static void more_than_one_box_holds_and_than_is_sent_at_once(void **state)
{
    (void)state;
    uint64_t seed = 2;
    struct engine *engine = engine_on("cpu,cpu", 1 << 28);
    assert_permutes(engine, &(struct layout){DTYPE_U64, 3, {2, 2, 2200001}, {1, 0, 2}}, 0, &seed);
    engine_close_empty(engine);
}

static enum status permute_zeros(uint64_t memory_limit, double deadline)
{
    static const uint8_t zeros[1 << 20];
    struct engine *engine = engine_on("cpu,cpu", memory_limit);
    struct permute_request request = {NULL, 3, (uint64_t[]){64, 128, 128}, (unsigned[]){1, 0, 2}, deadline};
    struct array *permuted = NULL;
    struct error error;
    assert_ok(array_from_values(engine, DTYPE_U8, zeros, sizeof zeros, LIFETIME_STORED, &request.data, &error), &error);
    enum status status = engine_permute(&request, &permuted, &(struct job_report){0}, &error);
    array_release(permuted);
    array_release(request.data);
    engine_close_empty(engine);
    return status;
}

static void the_limits_hold_and_nothing_is_left(void **state)
{
    (void)state;
    assert_int_equal(permute_zeros(2 << 20, INFINITY), STATUS_OK);
    assert_int_equal(permute_zeros(3 << 18, INFINITY), STATUS_OUT_OF_MEMORY);
    assert_int_equal(permute_zeros(2 << 20, clock_now()), STATUS_TIMEOUT);
    static const _Atomic bool cancelled = true;
    cancellation_watch(&cancelled);
    enum status status = permute_zeros(2 << 20, INFINITY);
    cancellation_watch(NULL);
    assert_int_equal(status, STATUS_CANCELLED);
}

static void a_multiplication_divides_every_index_exactly(void **state)
{
    (void)state;
    const uint64_t most = UINT64_C(1) << COPY_INDEX_BITS;
    uint64_t seed = 3;
    for (unsigned round = 0; round < 100000; round++) {
        uint64_t extent = 1 + random_next(&seed) % (most >> round % 31), multiple = most / extent * extent;
        struct copy_axis axis = copy_axis_make(extent, 0, 0);
        const uint64_t indices[] = {extent - 1, extent % most, multiple - 1, multiple % most, most - 1};
        for (size_t i = 0; i < COUNT_OF(indices); i++)
            assert_int_equal(indices[i] * axis.multiplier >> axis.shift, indices[i] / extent);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_shape_order_and_alignment),
        cmocka_unit_test(more_than_one_box_holds_and_than_is_sent_at_once),
        cmocka_unit_test(the_limits_hold_and_nothing_is_left),
        cmocka_unit_test(a_multiplication_divides_every_index_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
