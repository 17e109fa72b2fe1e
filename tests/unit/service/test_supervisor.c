/* The watchdog goes hungry when the ranks stop answering, and a failed rank ends the wait. */
#include "tests/unit/fixture.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/service/supervisor.h"
#include "kernels/runtime/communicator.h"
#include "kernels/runtime/health_monitor.h"

static int manager_open(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path, sizeof address.sun_path, "@gpureduced-supervisor-%d", getpid());
    setenv("NOTIFY_SOCKET", address.sun_path, 1);
    setenv("WATCHDOG_USEC", "1000000", 1);
    unsetenv("WATCHDOG_PID");
    address.sun_path[0] = '\0';
    int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(manager, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + length), 0);
    return manager;
}

/* A signal that is already pending ends the wait after one look at the ranks. */
static const char *messages_of_one_look(struct engine *engine, int manager, enum event expected)
{
    static char messages[4096];
    raise(SIGHUP);
    assert_int_equal(supervisor_wait(engine), expected);
    size_t length = 0;
    for (ssize_t size; (size = recv(manager, messages + length, sizeof messages - 1 - length, 0)) > 0;)
        length += (size_t)size;
    messages[length] = '\0';
    return messages;
}

static bool always_failed(const struct device *device)
{
    (void)device;
    return true;
}

static void test_the_watchdog_is_fed_only_while_the_ranks_answer(void **state)
{
    struct engine *engine = *state;
    int manager = manager_open();
    health_monitor_stop(engine);
    assert_non_null(strstr(messages_of_one_look(engine, manager, EVENT_RELOAD), "WATCHDOG=1"));

    engine->ranks[0].self_tested_at = clock_now() - 60;
    const char *messages = messages_of_one_look(engine, manager, EVENT_RELOAD);
    assert_null(strstr(messages, "WATCHDOG=1"));
    assert_non_null(strstr(messages, "STATUS=Not ready: cpu0 has not computed a known answer"));

    engine->ranks[0].self_tested_at = clock_now();
    const struct backend *sound = engine->backend;
    struct backend broken = *sound;
    broken.has_failed = always_failed;
    engine->backend = &broken;
    messages = messages_of_one_look(engine, manager, EVENT_RANK_FAILED);
    engine->backend = sound;
    assert_null(strstr(messages, "WATCHDOG=1"));
    assert_non_null(strstr(messages, "STATUS=cpu0 has failed"));
    close(manager);
}

int main(void)
{
    supervisor_block_signals();
    const struct CMUnitTest tests[] = {engine_test(test_the_watchdog_is_fed_only_while_the_ranks_answer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
