/* The barrier among blocks and the meeting of ranks, on threads. tests/races checks their orderings. */
#include <pthread.h>

#include "tests/unit/fixture.h"

#include "kernels/sync/all_gather.h"
#include "tests/unit/runtime/barrier_fixture.h"

enum { ROUNDS = 200, RANKS = 4 };

static const uint64_t never_cancelled = 0;

static void assert_all_rounds_right(enum protocol protocol, unsigned ranks, unsigned blocks)
{
    assert_int_equal(barrier_fixture_run((struct barrier_fixture){protocol, ranks, blocks, ROUNDS}),
                     ranks * blocks * ROUNDS);
}

static void assert_right_for_any_ranks(enum protocol protocol, unsigned blocks)
{
    const unsigned sizes[] = {1, 2, 3, 8};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_all_rounds_right(protocol, sizes[i], blocks);
}

static void every_block_sees_what_the_others_wrote_before_the_barrier(void **state)
{
    (void)state;
    for (unsigned blocks = 1; blocks <= BARRIER_FIXTURE_MAX_BLOCKS; blocks++)
        assert_all_rounds_right(PROTOCOL_COUNTER, 1, blocks);
}

static void every_rank_collects_every_payload(void **state)
{
    (void)state;
    assert_right_for_any_ranks(PROTOCOL_EXCHANGE, 1);
}

static void blocks_meet_through_near_inboxes(void **state)
{
    (void)state;
    assert_right_for_any_ranks(PROTOCOL_NEAR, BARRIER_FIXTURE_MAX_BLOCKS);
}

static void blocks_meet_through_far_inboxes(void **state)
{
    (void)state;
    assert_right_for_any_ranks(PROTOCOL_FAR, BARRIER_FIXTURE_MAX_BLOCKS);
}

/* ---- Waits that must end without the others ---- */

static struct timeout brief(void)
{
    return timeout_of(1, &never_cancelled);
}

static struct peer_table seat_at(struct receive_buffer receive_buffers[RANKS], unsigned rank, bool near)
{
    struct peer_table peer_table = {.rank = rank, .ranks = RANKS, .near = near};
    for (unsigned other = 0; other < RANKS; other++)
        peer_table.receive_buffers[other] = &receive_buffers[other];
    return peer_table;
}

static void post_as(struct receive_buffer receive_buffers[RANKS], unsigned rank, uint64_t epoch)
{
    struct peer_table peer_table = seat_at(receive_buffers, rank, true);
    all_gather_post(&peer_table, epoch, NULL, 0);
}

static void a_missing_block_fails_the_barrier(void **state)
{
    (void)state;
    for (unsigned present = 0; present < 2; present++) {
        uint64_t counter = 0;
        assert_true(counter_barrier(&counter, 0, 1, brief()));
        assert_false(counter_barrier(&counter, present, 2, brief()));
    }
}

static void ranks_that_are_behind_are_named_and_one_ahead_is_not(void **state)
{
    (void)state;
    struct receive_buffer receive_buffers[RANKS] = {0};
    struct peer_table peer_table = seat_at(receive_buffers, 0, true);
    post_as(receive_buffers, 0, 2);
    post_as(receive_buffers, 1, 1);
    post_as(receive_buffers, 2, 3);
    assert_int_equal(all_gather_await(&peer_table, 2, brief()), 1 << 1 | 1 << 3);
}

static void the_last_block_names_an_absent_rank_and_keeps_the_gate_shut(void **state)
{
    (void)state;
    for (int near = 0; near < 2; near++) {
        struct receive_buffer receive_buffers[RANKS] = {0};
        struct grid_words grid = {0};
        struct peer_table peer_table = seat_at(receive_buffers, 1, near);
        post_as(receive_buffers, 0, 1);
        post_as(receive_buffers, 3, 1);
        assert_int_equal(all_gather_of_blocks(&peer_table, 1, &grid, 0, 1, NULL, 0, brief()), 1 << 2);
        assert_int_equal(grid.gate, 0);
    }
}

static void a_rank_that_lacks_a_block_is_absent_to_all(void **state)
{
    (void)state;
    for (int near = 0; near < 2; near++) {
        struct receive_buffer receive_buffers[RANKS] = {0};
        struct grid_words grid = {0};
        struct peer_table lacking = seat_at(receive_buffers, RANKS - 1, near),
                          whole = seat_at(receive_buffers, 0, near);
        for (unsigned rank = 0; rank < lacking.rank; rank++)
            post_as(receive_buffers, rank, 1);
        assert_int_equal(all_gather_of_blocks(&lacking, 1, &grid, 0, 2, NULL, 0, brief()), 1 << lacking.rank);
        assert_int_equal(all_gather_await(&whole, 1, brief()), 1 << lacking.rank);
    }
}

static void *cancel_soon(void *word)
{
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    store_release(word, 1, SCOPE_SYSTEM);
    return NULL;
}

/* The deadline is 49 days off. */
static void the_cancel_word_ends_a_wait(void **state)
{
    (void)state;
    struct receive_buffer receive_buffers[RANKS] = {0};
    struct peer_table peer_table = seat_at(receive_buffers, 0, true);
    uint64_t cancel = 0;
    pthread_t thread;
    post_as(receive_buffers, 0, 1);
    assert_int_equal(pthread_create(&thread, NULL, cancel_soon, &cancel), 0);
    uint32_t timed_out = all_gather_await(&peer_table, 1, timeout_of(UINT32_MAX, &cancel));
    uint64_t cancelled_by_then = load_acquire(&cancel, SCOPE_SYSTEM);
    pthread_join(thread, NULL);
    assert_int_equal(timed_out, 1 << 1 | 1 << 2 | 1 << 3);
    assert_true(cancelled_by_then);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_block_sees_what_the_others_wrote_before_the_barrier),
        cmocka_unit_test(every_rank_collects_every_payload),
        cmocka_unit_test(blocks_meet_through_near_inboxes),
        cmocka_unit_test(blocks_meet_through_far_inboxes),
        cmocka_unit_test(a_missing_block_fails_the_barrier),
        cmocka_unit_test(ranks_that_are_behind_are_named_and_one_ahead_is_not),
        cmocka_unit_test(the_last_block_names_an_absent_rank_and_keeps_the_gate_shut),
        cmocka_unit_test(a_rank_that_lacks_a_block_is_absent_to_all),
        cmocka_unit_test(the_cancel_word_ends_a_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
