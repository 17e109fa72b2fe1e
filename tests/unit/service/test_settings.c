#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* The product has its own. */

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/count_of.h"
#include "daemon/service/config/settings.h"

#define FLAGS(...) ((char *[]){__VA_ARGS__, NULL})

static struct settings settings;
static struct error error;

static enum status load(char *const *flags)
{
    enum command command;
    return settings_load(flags, &settings, &command, &error);
}

static enum status load_file(const char *text, char *flag)
{
    char config[] = "--config=/tmp/gpureduced-test-XXXXXX";
    char *path = strchr(config, '=') + 1;
    int file = mkstemp(path);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
    enum status status = load(FLAGS(config, flag));
    unlink(path);
    return status;
}

static void assert_refused(enum status status, const char *mention)
{
    assert_int_equal(status, STATUS_INVALID);
    if (!strstr(error.detail, mention))
        assert_string_equal(error.detail, mention);
}

static void defaults_are_the_documented_ones(void **state)
{
    (void)state;
    char address[ADDRESS_TEXT_MAX];
    assert_int_equal(load(FLAGS("--check-config")), STATUS_OK);
    address_format(&settings.listen, address);
    assert_string_equal(address, "127.0.0.1:7733");
    assert_string_equal(settings.devices.text, "auto");
    assert_int_equal(settings.max_body, UINT64_C(16) << 30);
    assert_int_equal(settings.shard_min, 16 << 20);
    assert_int_equal(settings.memory_limit, 0);
    assert_int_equal(settings.barrier, BARRIER_AUTO);
    assert_true(settings.park_after == PARK_AUTO);
}

static void a_flag_wins_over_the_file(void **state)
{
    (void)state;
    assert_int_equal(load_file("max-body = 1K\n  shard-min = 2M # indented\n", "--max-body=3g"), STATUS_OK);
    assert_int_equal(settings.max_body, UINT64_C(3) << 30);
    assert_int_equal(settings.shard_min, 2 << 20);
}

static void a_fault_in_the_file_gives_its_line(void **state)
{
    (void)state;
    assert_refused(load_file("# comment\nmax-body = lots\n", NULL), "line 2: max-body");
    assert_refused(load_file("nonsense\nmax-body = lots\n", NULL), "line 1: expected");
    assert_refused(load_file("dispatch = launch\ndispatch = launch\n", NULL), "line 2: dispatch is set twice");
    assert_refused(load_file("[main]\ndispatch = launch\n", NULL), "no sections");
    assert_refused(load(FLAGS("--config=/")), "cannot read");
}

static void a_long_line_is_read_whole(void **state)
{
    (void)state;
    char line[1000] = "allow-origin = ";
    char *end = line + strlen(line);
    for (int i = 0; i < 40; i++)
        end = stpcpy(end, "https://example.org, ");
    stpcpy(end, "http://last:3000\n");
    assert_int_equal(load_file(line, NULL), STATUS_OK);
    assert_true(settings_allow_origin(&settings, "http://last:3000"));
}

static void wrong_values_are_quoted(void **state)
{
    (void)state;
    char *const flags[] = {
        "--max-body=-1",      "--max-body=0",
        "--max-body=1KB",     "--max-body=99999999999G",
        "--max-queue=0",      "--max-queue=1K",
        "--max-body=1.5G",    "--park-after=nan",
        "--park-after=-1",    "--cpu-threads=100000",
        "--dispatch=cpu",     "--allow-anonymous=yes",
        "--allow-origin=*",   "--allow-origin=https://a.org/",
        "--listen=127.0.0.1", "--listen=127.0.0.1:+80",
        "--listen=::1:80",    "--listen=127.0.0.1:65536",
        "--listen=[::1",      "--listen=example.org:1",
        "--barrier=nccl",     "--barrier=peer,host",
    };
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        assert_refused(load(FLAGS(flags[i])), strchr(flags[i], '=') + 1);
}

static void a_refusal_names_its_setting_once(void **state)
{
    (void)state;
    char *const flags[] = {"--devices=tpu", "--devices=cpu,0", "--devices=0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        assert_refused(load(FLAGS(flags[i])), "devices");
        assert_null(strstr(strstr(error.detail, "devices") + 1, "devices"));
    }
}

static void each_barrier_is_read_by_its_name(void **state)
{
    (void)state;
    char *const flags[BARRIER_COUNT] = {
        [BARRIER_AUTO] = "--barrier=auto",
        [BARRIER_PEER] = "--barrier=peer",
        [BARRIER_MAPPED] = "--barrier=mapped",
        [BARRIER_HOST] = "--barrier=host",
    };
    for (enum barrier barrier = 0; barrier < BARRIER_COUNT; barrier++) {
        assert_int_equal(load(FLAGS(flags[barrier])), STATUS_OK);
        assert_int_equal(settings.barrier, barrier);
    }
}

static void a_public_address_needs_consent(void **state)
{
    (void)state;
    assert_refused(load(FLAGS("--listen=0.0.0.0:80")), "allow-anonymous");
    assert_refused(load(FLAGS("--listen=[::]:80")), "allow-anonymous");
    assert_int_equal(load(FLAGS("--listen=0.0.0.0:80", "--allow-anonymous=true")), STATUS_OK);
    assert_int_equal(load(FLAGS("--listen=[::1]:80")), STATUS_OK);
    assert_int_equal(load(FLAGS("--listen=unix:socket")), STATUS_OK);
}

static void an_origin_must_match_whole(void **state)
{
    (void)state;
    assert_int_equal(load(FLAGS("--allow-origin=https://a.org,http://b.org:81")), STATUS_OK);
    assert_true(settings_allow_origin(&settings, "https://a.org"));
    assert_true(settings_allow_origin(&settings, "http://b.org:81"));
    const char *const others[] = {"", "null", "http://a.org", "https://a.org.example", "http://b.org", "https://a"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(settings_allow_origin(&settings, others[i]));
}

static void only_literal_hosts_count_as_loopback(void **state)
{
    (void)state;
    const char *const ours[] = {"localhost", "LOCALHOST:7733", "127.0.0.1", "127.9.9.9:1", "[::1]", "[::1]:7733"};
    const char *const others[] = {"", "localhost.example", "127.0.0.1.example", "128.0.0.1", "[::2]", "localhost:1@x"};
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        assert_true(address_names_loopback(ours[i]));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(address_names_loopback(others[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_the_documented_ones),
        cmocka_unit_test(a_flag_wins_over_the_file),
        cmocka_unit_test(a_fault_in_the_file_gives_its_line),
        cmocka_unit_test(a_long_line_is_read_whole),
        cmocka_unit_test(wrong_values_are_quoted),
        cmocka_unit_test(a_refusal_names_its_setting_once),
        cmocka_unit_test(each_barrier_is_read_by_its_name),
        cmocka_unit_test(a_public_address_needs_consent),
        cmocka_unit_test(an_origin_must_match_whole),
        cmocka_unit_test(only_literal_hosts_count_as_loopback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
