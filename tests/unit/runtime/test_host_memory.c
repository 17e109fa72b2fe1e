#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "kernels/cpu/host_memory.h"

#include <cmocka.h>

static char root[32];

static void file_write(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int root_make(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "/tmp/host-memory-XXXXXX");
    assert_non_null(mkdtemp(root));
    file_write("proc/meminfo", "MemTotal:   900 kB\nMemAvailable:   100 kB\n");
    return 0;
}

static int on_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    return remove(path);
}

static int root_remove(void **state)
{
    (void)state;
    return nftw(root, on_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void test_the_tightest_group_counts_and_its_cache_is_free(void **state)
{
    (void)state;
    file_write("proc/self/cgroup", "0::/system.slice/gpureduced.service\n");
    file_write("sys/fs/cgroup/system.slice/gpureduced.service/memory.max", "max\n");
    assert_int_equal(host_memory_available(root), 102400);
    file_write("sys/fs/cgroup/system.slice/gpureduced.service/memory.max", "9000\n");
    assert_int_equal(host_memory_available(root), 9000);
    file_write("sys/fs/cgroup/system.slice/memory.max", "10000\n");
    file_write("sys/fs/cgroup/system.slice/memory.current", "7000\n");
    file_write("sys/fs/cgroup/system.slice/memory.stat", "anon 4000\ninactive_file 2000\nactive_file 1000\n");
    assert_int_equal(host_memory_available(root), 6000);
}

static void test_a_container_of_version_one_sees_its_group_at_the_mount(void **state)
{
    (void)state;
    file_write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1f\n");
    file_write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
    file_write("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n");
    assert_int_equal(host_memory_available(root), 4000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_the_tightest_group_counts_and_its_cache_is_free, root_make, root_remove),
        cmocka_unit_test_setup_teardown(test_a_container_of_version_one_sees_its_group_at_the_mount, root_make,
                                        root_remove),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
