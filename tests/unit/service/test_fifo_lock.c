#include "tests/unit/fixture.h"

#include "daemon/jobs/fifo_lock.h"

static void only_those_that_share_a_rank_wait_and_none_is_overtaken(void **state)
{
    (void)state;
    struct fifo_lock fifo = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct fifo_ticket left, right, both, late;
    fifo_lock_join(&fifo, &left, 1);
    fifo_lock_join(&fifo, &right, 2);
    fifo_lock_join(&fifo, &both, 3);
    fifo_lock_join(&fifo, &late, 1);
    assert_true(fifo_lock_await(&fifo, &left, 0) && fifo_lock_await(&fifo, &right, 0));

    fifo_lock_leave(&fifo, &left);
    assert_false(fifo_lock_await(&fifo, &both, 0) || fifo_lock_await(&fifo, &late, 0));
    fifo_lock_leave(&fifo, &both);
    assert_true(fifo_lock_await(&fifo, &late, 0));
    fifo_lock_leave(&fifo, &late);
    fifo_lock_leave(&fifo, &right);
    assert_null(fifo.queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_those_that_share_a_rank_wait_and_none_is_overtaken)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
