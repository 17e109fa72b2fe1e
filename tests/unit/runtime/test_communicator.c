/* The engine on three CPU ranks that share every array. */
#include <float.h>
#include <stdlib.h>

#include "tests/unit/numbers_fixture.h"

#include "kernels/runtime/communicator.h"
#include "kernels/runtime/staging.h"

#define rank_test(test) cmocka_unit_test_setup_teardown(test, open_engine, close_engine)

static int open_engine(void **state)
{
    struct engine_options options = {
        .devices = "cpu,cpu,cpu", .park_after = INFINITY, .memory_limit = 1 << 28, .cpu_threads = 2};
    struct engine *engine = NULL;
    struct error error;
    enum status status = engine_open(&options, &engine, &error);
    *state = engine;
    return status;
}

static int close_engine(void **state)
{
    uint64_t used = 0;
    for (unsigned rank = 0; rank < engine_rank_count(*state); rank++)
        used += engine_describe_rank(*state, rank).memory_used;
    engine_close(*state);
    return used != 0;
}

static struct array *array_of(struct engine *engine, const double *values, size_t count)
{
    struct array *array = NULL;
    struct error error;
    assert_ok(array_from_values(engine, DTYPE_F64, values, count, LIFETIME_STORED, &array, &error), &error);
    return array;
}

static void assert_upload_holds(struct upload *upload, const uint64_t *values, size_t count)
{
    struct array *array = NULL;
    struct error error;
    uint64_t *actual = test_malloc(count * sizeof *actual);
    assert_ok(upload_finish(upload, &array, &error), &error);
    assert_int_equal(array_count(array), count);
    assert_ok(array_read(array, 0, count, actual, &error), &error);
    assert_memory_equal(actual, values, count * sizeof *actual);
    array_release(array);
    test_free(actual);
}

/* One thread feeds them all in turn, so an upload that waited for another's stage would wait for ever. */
static void interleave_uploads(struct engine *engine, size_t upload_count, size_t count, size_t step)
{
    struct upload **uploads = test_calloc(upload_count, sizeof(struct upload *));
    uint64_t seed = 3, *values = test_malloc((count + upload_count) * sizeof *values);
    struct error error;
    for (size_t i = 0; i < count + upload_count; i++)
        values[i] = random_next(&seed);
    for (size_t i = 0; i < upload_count; i++) {
        struct upload_plan plan = {.dtype = DTYPE_U64, .count = i % 2 ? COUNT_UNKNOWN : count};
        assert_ok(upload_begin(engine, &plan, &uploads[i], &error), &error);
    }
    for (size_t done = 0, size = count * sizeof *values; done < size; done += step)
        for (size_t i = 0; i < upload_count; i++) {
            size_t part = size - done < step ? size - done : step;
            assert_ok(upload_write(uploads[i], (const char *)(values + i) + done, part, &error), &error);
        }
    for (size_t i = 0; i < upload_count; i++)
        assert_upload_holds(uploads[i], values + i, count);
    test_free(values);
    test_free(uploads);
}

static void uploads_may_be_split_anywhere(void **state)
{
    static const size_t steps[] = {4099, STAGING_BUFFER_BYTES - 1, STAGING_BUFFER_BYTES, 2 * STAGING_BUFFER_BYTES + 3};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        interleave_uploads(*state, 2, 400001, steps[i]);
}

static void more_uploads_may_be_open_than_there_are_stages(void **state)
{
    interleave_uploads(*state, 3 * STAGING_BUFFER_COUNT, 101, 3);
    interleave_uploads(*state, STAGING_BUFFER_COUNT + 1, STAGING_BUFFER_BYTES / 8 + 1001, STAGING_BUFFER_BYTES / 2 + 5);
    assert_false(staging_is_scarce(*state));
}

/* One value is an ulp above the rest, so the variance is ulp^2 (n - 1) / n^2. A leading NaN spoils the first guess
 * at the mean. */
static void std_keeps_its_digits_where_the_variance_is_subnormal(void **state)
{
    enum { COUNT = 300000 };
    double *values = test_malloc((COUNT + 1) * sizeof *values);
    for (int exponent = -470; exponent <= -340; exponent++) {
        for (size_t i = 0; i <= COUNT; i++)
            values[i] = ldexp(i == 0 ? NAN : i == 5 ? 1 + 0x1p-52 : 1, exponent);
        struct reduce_request request = {
            .data = array_of(*state, values, COUNT + 1), .ops = OP_BIT(OP_STD), .omit_nan = true, .deadline = INFINITY};
        struct reduce_result result;
        struct error error;
        assert_ok(engine_reduce(&request, &result, &error), &error);
        array_release(request.data);
        double expected = ldexp(sqrt(COUNT - 1) / COUNT, exponent - 52);
        assert_true(fabs(result.values[OP_STD].value.real / expected - 1) <= 1e-12);
    }
    test_free(values);
}

/* Every running sum must be exact in plain arithmetic. */
static void assert_sums_run_plainly(struct engine *engine, const double *values, size_t count, bool reverse)
{
    struct scan_request request = {
        .data = array_of(engine, values, count), .op = OP_SUM, .reverse = reverse, .deadline = INFINITY};
    struct scan_result result;
    struct error error;
    double total = 0, *actual = test_malloc(count * sizeof *actual);
    assert_ok(engine_scan(&request, &result, &error), &error);
    assert_ok(array_read(result.array, 0, count, actual, &error), &error);
    for (size_t turn = 0; turn < count; turn++) {
        size_t i = reverse ? count - 1 - turn : turn;
        total += values[i];
        assert_same_double(actual[i], total);
    }
    array_release(result.array);
    array_release(request.data);
    test_free(actual);
}

static void a_sum_scan_survives_huge_terms_that_cancel_in_turn(void **state)
{
    double values[301];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = i % 2 ? -0x1p1023 : 0x1p1023;
    assert_sums_run_plainly(*state, values, COUNT_OF(values), false);
    assert_sums_run_plainly(*state, values, COUNT_OF(values), true);
    values[150] = -INFINITY;
    assert_sums_run_plainly(*state, values, COUNT_OF(values), false);
    assert_sums_run_plainly(*state, values, COUNT_OF(values), true);
}

static void upkeep_gives_way_to_a_large_job(void **state)
{
    struct engine *engine = *state;
    struct error error;
    const rank_set middle = 2;
    assert_ok(communicator_claim(engine, middle, STREAM_BULK, INFINITY, &error), &error);
    assert_false(communicator_try_restart(engine, clock_now()));
    assert_false(communicator_try_park(engine, clock_now()));
    assert_int_equal(engine->state, COMMUNICATOR_AWAKE);
    communicator_yield(engine, middle, STREAM_BULK);
    assert_true(communicator_try_restart(engine, INFINITY));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rank_test(uploads_may_be_split_anywhere),
        rank_test(more_uploads_may_be_open_than_there_are_stages),
        rank_test(std_keeps_its_digits_where_the_variance_is_subnormal),
        rank_test(a_sum_scan_survives_huge_terms_that_cancel_in_turn),
        rank_test(upkeep_gives_way_to_a_large_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
