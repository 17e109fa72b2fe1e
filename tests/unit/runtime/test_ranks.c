/* Ranks that meet: a long checked rehearsal, a rank that never comes, and a barrier that fails its test. Each test
 * runs on CPU ranks and on ranks of GPU 0. BARRIER_ROUNDS sets the length of the GPU's rehearsal. */
#include "tests/unit/fixture.h"

#include <stdlib.h>

#include "kernels/runtime/barriers.h"
#include "kernels/runtime/communicator.h"
#include "kernels/runtime/health_monitor.h"

enum { COUNT = 300000, ABSENT_RANK = 1, ROUNDS_A_JOB = 500000 };

static struct error error;
static const struct backend *sound;
static const struct device *faulty_device;

static bool on_gpu(void **state)
{
    return strcmp(*state, "gpu") == 0;
}

static struct engine *open_three_ranks(void **state, enum barrier barrier)
{
    struct engine_options options = {
        .devices = on_gpu(state) ? "0,0,0" : "cpu,cpu,cpu",
        .park_after = INFINITY,
        .cpu_threads = 1,
        .barrier = barrier,
    };
    return engine_open_if_present(&options);
}

static void run_barrier_test(void **state, enum barrier barrier, uint64_t rounds)
{
    struct engine *engine = open_three_ranks(state, barrier);
    if (!engine) {
        skip();
        return;
    }
    for (uint64_t done = 0; done < rounds; done += ROUNDS_A_JOB) {
        enum stream stream = done / ROUNDS_A_JOB % STREAM_COUNT;
        assert_ok(barriers_self_test(engine, stream, smaller(rounds - done, ROUNDS_A_JOB), clock_now() + 60, &error),
                  &error);
    }
    print_message("%lu rounds under %s, none wrong\n", (unsigned long)rounds, barrier_name(barrier));
    engine_close(engine);
}

/* Rounds through host memory take several times as long, so there are a tenth as many. */
static void test_no_message_is_wrong(void **state)
{
    const char *wanted = getenv("BARRIER_ROUNDS");
    uint64_t rounds = !on_gpu(state) ? 2000 : wanted ? strtoull(wanted, NULL, 10) : 10000000;
    run_barrier_test(state, BARRIER_PEER, rounds);
    run_barrier_test(state, BARRIER_MAPPED, rounds / 10);
}

/* Launched blocks meet only if every start of the resident kernels leaves room for one on each SM. */
static void test_all_blocks_meet_after_every_restart(void **state)
{
    struct engine *engine = open_three_ranks(state, BARRIER_PEER);
    if (!engine) {
        skip();
        return;
    }
    for (int restart = 0; restart < (on_gpu(state) ? 2000 : 50); restart++) {
        communicator_park(engine);
        enum status status = barriers_self_test(engine, STREAM_BULK, 2, clock_now() + 10, &error);
        if (status != STATUS_OK)
            print_error("after %d restarts\n", restart);
        assert_ok(status, &error);
    }
    engine_close(engine);
}

/* The faulty rank works on its own shard, and reports a partial sum as if all were well. */
static enum status start_alone(struct device *device, enum stream stream, const struct job *job, struct error *failure)
{
    struct job alone = *job;
    if (device == faulty_device)
        alone.flags &= (uint8_t) ~(JOB_ALL_GATHER_BEFORE | JOB_ALL_GATHER_AFTER);
    return sound->start(device, stream, &alone, failure);
}

static enum status refuse_to_start(struct device *device, enum stream stream, const struct job *job,
                                   struct error *failure)
{
    if (device != faulty_device)
        return sound->start(device, stream, job, failure);
    error_set(failure, STATUS_DEVICE_FAILED, "it cannot start");
    return STATUS_DEVICE_FAILED;
}

/* The engine's own thread stops, so that it neither meets the faults nor reads the table while it changes. */
static struct backend *make_faulty(struct engine *engine)
{
    static struct backend faulty;
    health_monitor_stop(engine);
    sound = engine->backend;
    faulty = *sound;
    faulty_device = engine->ranks[ABSENT_RANK].device;
    engine->backend = &faulty;
    return &faulty;
}

static enum status total_of(struct array *ones, bool by_scan, double seconds, int64_t *total)
{
    if (!by_scan) {
        struct reduce_request request = {.data = ones, .ops = OP_BIT(OP_SUM), .deadline = clock_now() + seconds};
        struct reduce_result result = {0};
        enum status status = engine_reduce(&request, &result, &error);
        *total = result.values[OP_SUM].value.integer;
        return status;
    }
    struct scan_request request = {.data = ones, .op = OP_SUM, .deadline = clock_now() + seconds};
    struct scan_result result;
    enum status status = engine_scan(&request, &result, &error);
    if (status == STATUS_OK)
        status = array_read(result.array, COUNT - 1, 1, total, &error);
    array_release(result.array);
    return status;
}

static void lose_a_rank(void **state, enum barrier barrier, bool refuses)
{
    static int8_t values[COUNT];
    struct engine *engine = open_three_ranks(state, barrier);
    if (!engine) {
        skip();
        return;
    }
    struct array *ones = NULL;
    assert_int_equal(
        array_from_values(engine, DTYPE_I8, memset(values, 1, COUNT), COUNT, LIFETIME_STORED, &ones, &error),
        STATUS_OK);
    struct backend *faulty = make_faulty(engine);
    for (int by_scan = 0; by_scan < 2; by_scan++) {
        int64_t total = 0;
        faulty->start = refuses ? refuse_to_start : start_alone;
        assert_int_equal(total_of(ones, by_scan, refuses ? INFINITY : 0.5, &total),
                         refuses ? STATUS_DEVICE_FAILED : STATUS_TIMEOUT);
        assert_ptr_equal(strstr(error.detail, engine->ranks[ABSENT_RANK].name), error.detail);
        assert_null(strstr(error.detail, engine->ranks[ABSENT_RANK + 1].name));

        faulty->start = sound->start;
        assert_int_equal(total_of(ones, by_scan, 60, &total), STATUS_OK);
        assert_int_equal(total, COUNT);
        assert_int_equal(engine_check_ready(engine, &error), STATUS_OK);
    }
    struct engine_counts counts = engine_count(engine);
    assert_int_equal(counts.barrier_timeouts[BARRIER_TIMEOUT_DEADLINE], refuses ? 0 : 2);
    assert_int_equal(counts.barrier_timeouts[BARRIER_TIMEOUT_STALL], 0);
    assert_int_equal(counts.restarts[RESTART_FAILURE], 2);
    assert_int_equal(counts.all_gathers, 2);
    array_release(ones);
    engine_close(engine);
}

static void test_a_rank_that_never_comes_is_named_and_the_next_job_works(void **state)
{
    lose_a_rank(state, BARRIER_PEER, false);
    lose_a_rank(state, BARRIER_MAPPED, false);
}

static void test_a_rank_that_fails_cancels_the_others_waits(void **state)
{
    lose_a_rank(state, BARRIER_PEER, true);
}

/* As if the rank's patience had run out, which really takes many seconds. */
static enum status wait_in_vain(struct device *device, enum stream stream, double deadline, union outcome *outcome,
                                rank_set *timed_out, struct error *failure)
{
    enum status status = sound->wait(device, stream, deadline, outcome, timed_out, failure);
    if (device == faulty_device)
        return status;
    *timed_out |= RANK_BIT(ABSENT_RANK);
    error_set(failure, STATUS_TIMEOUT, "it gave up");
    return STATUS_TIMEOUT;
}

static void test_a_stall_is_counted_once(void **state)
{
    struct engine *engine = open_three_ranks(state, BARRIER_MAPPED);
    if (!engine) {
        skip();
        return;
    }
    make_faulty(engine)->wait = wait_in_vain;
    assert_int_equal(barriers_self_test(engine, STREAM_SMALL, 1, INFINITY, &error), STATUS_DEVICE_FAILED);
    struct engine_counts counts = engine_count(engine);
    assert_int_equal(counts.barrier_timeouts[BARRIER_TIMEOUT_STALL], 1);
    assert_int_equal(counts.barrier_timeouts[BARRIER_TIMEOUT_DEADLINE], 0);
    engine_close(engine);
}

static enum status refuse_to_reach(struct device *device, struct device *other, struct error *failure)
{
    (void)device, (void)other;
    error_set(failure, STATUS_DEVICE_FAILED, "there is no link");
    return STATUS_DEVICE_FAILED;
}

static void test_auto_falls_back_and_says_why(void **state)
{
    struct engine *engine = open_three_ranks(state, BARRIER_AUTO);
    if (!engine) {
        skip();
        return;
    }
    assert_int_equal(engine_barrier(engine), BARRIER_PEER);
    assert_null(engine_barrier_reason(engine));

    struct backend *faulty = make_faulty(engine);
    faulty->reach = refuse_to_reach;
    assert_int_equal(barriers_choose(engine, BARRIER_PEER, &error), STATUS_DEVICE_FAILED);
    assert_int_equal(barriers_choose(engine, BARRIER_AUTO, &error), STATUS_OK);
    assert_int_equal(engine_barrier(engine), BARRIER_MAPPED);
    assert_string_equal(engine_barrier_reason(engine), "peer failed: there is no link");

    faulty->start = refuse_to_start;
    assert_int_equal(barriers_choose(engine, BARRIER_AUTO, &error), STATUS_OK);
    assert_int_equal(engine_barrier(engine), BARRIER_HOST);
    assert_non_null(strstr(engine_barrier_reason(engine), "; mapped failed: "));
    engine_close(engine);
}

#define ON_BOTH(test)                               \
    {#test " on the CPU", test, NULL, NULL, "cpu"}, \
    {                                               \
#test " on a GPU", test, NULL, NULL, "gpu"  \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(test_no_message_is_wrong),
        ON_BOTH(test_all_blocks_meet_after_every_restart),
        ON_BOTH(test_a_rank_that_never_comes_is_named_and_the_next_job_works),
        ON_BOTH(test_a_rank_that_fails_cancels_the_others_waits),
        ON_BOTH(test_a_stall_is_counted_once),
        ON_BOTH(test_auto_falls_back_and_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
