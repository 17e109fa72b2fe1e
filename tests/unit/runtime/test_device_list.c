/* The `devices` list. */
#include "tests/unit/fixture.h"

#include "kernels/runtime/device_list.h"

static void keywords_and_lists_are_accepted(void **state)
{
    (void)state;
    static const char *const lists[] = {
        "auto",
        "gpu",
        "cpu",
        "0",
        "0,0",
        " 3 , 1 ",
        "cpu, cpu",
        "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "GPU-5fd4a1c2-0b1e-4c5d-9a77-31c08e2f6b90",
        "0, GPU-5FD4",
        "MIG-5fd4",
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        assert_ok(engine_check_devices(lists[i], &error), &error);
}

static void a_bad_list_is_refused_with_its_fault(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "such as 0,1"},
        {"0,", "\"0,\""},
        {",0", "\",0\""},
        {"0 1", "\"0 1\""},
        {"-1", "\"-1\""},
        {"cpu0", "\"cpu0\""},
        {"gpu,gpu", "\"gpu,gpu\""},
        {"4294967296", "\"4294967296\""},
        {"GPU-", "UUID"},
        {"GPU-xyz", "UUID"},
        {"GPU-5fd4a1c2-0b1e-4c5d-9a77-31c08e2f6b90a", "UUID"},
        {"cpu,GPU-5f", "mixes"},
        {"cpu,0", "mixes"},
        {"0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0", "more than 16"},
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(engine_check_devices(cases[i][0], &error), &error, STATUS_INVALID, cases[i][1]);
}

static void each_cpu_entry_is_a_rank_that_shares_the_cores(void **state)
{
    (void)state;
    struct device_list device_list;
    struct error error;
    assert_ok(device_list_resolve("cpu,cpu,cpu", NULL, &device_list, &error), &error);
    assert_ptr_equal(device_list.backend, &cpu_backend);
    assert_int_equal(device_list.count, 3);
    assert_int_equal(device_list_sharers(&device_list, 0, device_list.count), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keywords_and_lists_are_accepted),
        cmocka_unit_test(a_bad_list_is_refused_with_its_fault),
        cmocka_unit_test(each_cpu_entry_is_a_rank_that_shares_the_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
