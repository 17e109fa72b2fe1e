/* NAS CG on CPU ranks, against the benchmark's published answers. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "tests/bench/solvers/nas_run.h"

#undef fail
#include <cmocka.h>

static struct error error;

static void must(enum status status)
{
    if (status != STATUS_OK)
        fail_msg("%s", error.detail);
}

static struct nas_outcome verify(const char *name, const char *devices, enum barrier barrier, struct rank_grid grid)
{
    const struct nas_class *size = nas_class_find(name);
    struct engine_options options = {.devices = devices, .park_after = INFINITY, .cpu_threads = 1, .barrier = barrier};
    struct engine *engine;
    struct host_matrix generated;
    struct matrix *matrix;
    struct nas_outcome outcome;
    must(engine_open(&options, &engine, &error));
    must(nas_matrix_generate(size, &generated, &error));
    must(host_matrix_store(&generated, engine, grid, &matrix, &error));
    must(nas_run(size, engine, matrix, &outcome, &error));
    matrix_release(matrix);
    host_matrix_free(&generated);
    engine_close(engine);
    if (!nas_is_verified(size, outcome.zeta))
        fail_msg("zeta is %.13f, and not %.13f", outcome.zeta, size->zeta);
    return outcome;
}

static bool has_entry(const struct host_matrix *matrix, int32_t row, int32_t column)
{
    for (int32_t i = matrix->indptr[row]; i < matrix->indptr[row + 1]; i++)
        if (matrix->indices[i] == column)
            return true;
    return false;
}

static void test_class_s_holds_the_outer_product_of_its_first_vector(void **state)
{
    (void)state;
    static const int32_t positions[] = {1326, 36, 1032, 42, 886, 657, 494, 0};
    struct host_matrix matrix;
    must(nas_matrix_generate(nas_class_find("S"), &matrix, &error));
    for (size_t i = 0; i < sizeof positions / sizeof *positions; i++)
        for (size_t j = 0; j < sizeof positions / sizeof *positions; j++)
            assert_true(has_entry(&matrix, positions[i], positions[j]));
    host_matrix_free(&matrix);
}

static int32_t count_nonzeros(const char *name)
{
    struct host_matrix matrix;
    must(nas_matrix_generate(nas_class_find(name), &matrix, &error));
    int32_t nonzeros = matrix.indptr[matrix.rows];
    host_matrix_free(&matrix);
    return nonzeros;
}

static void test_a_zeta_that_is_off_or_nan_is_not_verified(void **state)
{
    (void)state;
    assert_false(nas_is_verified(nas_class_find("S"), 8.597177509));
    assert_false(nas_is_verified(nas_class_find("S"), NAN));
}

static void test_class_s_verifies(void **state)
{
    (void)state;
    assert_int_equal(count_nonzeros("S"), 78148);
    struct nas_outcome outcome = verify("S", "cpu", BARRIER_AUTO, (struct rank_grid){0, 0});
    assert_true(fabs(outcome.first_zeta - 9.9986441579140) <= 1e-11);
}

static void test_class_w_verifies(void **state)
{
    (void)state;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip();
#endif
    assert_int_equal(count_nonzeros("W"), 508402);
    verify("W", "cpu", BARRIER_AUTO, (struct rank_grid){0, 0});
}

static void test_class_s_verifies_on_a_grid_of_peers(void **state)
{
    (void)state;
    assert_true(verify("S", "cpu,cpu,cpu,cpu", BARRIER_PEER, (struct rank_grid){2, 2}).exchanged_bytes > 0);
}

static void test_class_s_verifies_on_a_grid_through_the_host(void **state)
{
    (void)state;
    assert_true(verify("S", "cpu,cpu,cpu,cpu", BARRIER_HOST, (struct rank_grid){2, 2}).exchanged_bytes > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_class_s_holds_the_outer_product_of_its_first_vector),
        cmocka_unit_test(test_a_zeta_that_is_off_or_nan_is_not_verified),
        cmocka_unit_test(test_class_s_verifies),
        cmocka_unit_test(test_class_w_verifies),
        cmocka_unit_test(test_class_s_verifies_on_a_grid_of_peers),
        cmocka_unit_test(test_class_s_verifies_on_a_grid_through_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
