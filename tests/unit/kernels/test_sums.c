/* The exact accumulators, against values worked out by hand and against the processor's own rounding. */
#include <float.h>

#include "tests/unit/numbers_fixture.h"

#include "kernels/ops/exact_sum.h"

#define DOUBLES long_format_of(false, false)

static double exact_total(const double *terms, size_t count)
{
    struct exact_sum sum;
    exact_sum_init(&sum, DOUBLES);
    for (size_t i = 0; i < count; i++)
        long_sum_add(sum.limbs, DOUBLES, term_of(terms[i]));
    return exact_sum_finish(&sum, DOUBLES, (struct finishing){.op = OP_SUM}).value.real;
}

static void a_long_sum_rounds_once_to_nearest_even(void **state)
{
    (void)state;
    static const struct {
        double terms[3], total;
    } cases[] = {
        {{1, 0x1p-53}, 1},
        {{1 + 0x1p-52, 0x1p-53}, 1 + 0x1p-51},
        {{1, 0x1p-53, 0x1p-1074}, 1 + 0x1p-52},
        {{1 + 0x1p-52, 0x1p-53, -0x1p-1074}, 1 + 0x1p-52},
        {{1, -0x1p-54}, 1},
        {{1, -0x1p-54, -0x1p-1074}, 1 - 0x1p-53},
        {{DBL_MAX, 0x1p-1074, -DBL_MAX}, 0x1p-1074},
        {{DBL_MIN, -0x1p-1074}, 0x0.fffffffffffffp-1022},
        {{DBL_MAX, DBL_MAX, -DBL_MAX}, DBL_MAX},
        {{DBL_MAX, 0x1p970, -0x1p-1074}, DBL_MAX},
        {{DBL_MAX, 0x1p970}, INFINITY},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const double *terms = cases[i].terms, negated[] = {-terms[0], -terms[1], -terms[2]};
        assert_same_double(exact_total(terms, 3), cases[i].total);
        assert_same_double(exact_total(negated, 3), -cases[i].total);
    }
}

static void an_exact_zero_is_positive(void **state)
{
    (void)state;
    assert_same_double(exact_total((double[]){-0.0, -3.5, 3.5}, 3), 0);
}

static void two_terms_add_as_the_processor_adds_them_at_every_exponent(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int exponent = -1074; exponent <= 1023; exponent++)
        for (int gap = 0; gap < 60; gap++) {
            const double terms[] = {random_double(&seed, exponent), random_double(&seed, exponent - gap)};
            assert_same_double(exact_total(terms, 2), terms[0] + terms[1] + 0.0);
        }
}

static void the_headroom_holds_the_fullest_terms_at_every_exponent(void **state)
{
    (void)state;
    for (int exponent = -1022; exponent <= 1023; exponent++) {
        double term = ldexp(exponent % 3 ? 2 - 0x1p-52 : 0x1p-52 - 2, exponent);
        struct exact_sum sum, merged;
        exact_sum_init(&sum, DOUBLES);
        exact_sum_init(&merged, DOUBLES);
        double run[1 << RUN_BITS];
        for (size_t i = 0; i < COUNT_OF(run); i++)
            run[i] = term;
        for (int runs = 0; runs < 21; runs++) {
            exact_sum_add(&sum, DOUBLES, run, &(struct run){COUNT_OF(run), .count = COUNT_OF(run)}, false, false);
            exact_sum_merge(&merged, &sum, DOUBLES);
        }
        struct finishing mean = {.op = OP_MEAN, .used = COUNT_OF(run) * 21 * 22 / 2};
        assert_same_double(exact_sum_finish(&merged, DOUBLES, mean).value.real, term);
    }
}

/* Whole numbers below 2^120, so that the compiler's 128-bit integers are the oracle. Sparse ones make ties. */
static double random_whole_term(uint64_t *seed)
{
    int exponent = (int)(random_next(seed) % 120);
    double term = random_double(seed, exponent);
    return random_next(seed) % 2 ? trunc(term) : copysign(ldexp(1, exponent), term);
}

static void a_certified_sum_is_never_wrong(void **state)
{
    (void)state;
    enum { TRIALS = 200000, TERMS = 8 };
    uint64_t seed = 2;
    unsigned certified = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        int scale = (int[]){0, -1074, 903}[trial % 3];
        struct certified_sum halves[2] = {{0}};
        double terms[TERMS], total;
        __int128 exact = 0;
        for (size_t i = 0; i < TERMS; i++) {
            bool cancels = i > 0 && random_next(&seed) % 2;
            terms[i] = cancels ? -terms[random_next(&seed) % i] : random_whole_term(&seed);
            exact += (__int128)terms[i];
            certified_sum_add(&halves[random_next(&seed) % 2], ldexp(terms[i], scale));
        }
        certified_sum_merge(halves, halves[1]);
        if (!certified_sum_round(halves[0], false, &total))
            continue;
        assert_same_double(total, ldexp((double)exact, scale));
        certified++;
    }
    assert_in_range(certified, TRIALS * 9 / 10, TRIALS - 1);
}

/* Long division is the oracle of the proof in doubles. Small counts make ties. */
static void a_proved_mean_is_the_exact_quotient_rounded_once(void **state)
{
    (void)state;
    enum { TRIALS = 200000, TERMS = 3 };
    uint64_t seed = 3;
    unsigned proved = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        uint64_t count = 1 + (random_next(&seed) >> (trial % 2 ? 61 : 24));
        struct certified_sum sum = {0};
        struct integer_sum exact = {0};
        for (size_t i = 0; i < TERMS; i++) {
            double term = random_whole_term(&seed);
            certified_sum_add(&sum, term);
            integer_sum_add(&exact, (__int128)term);
        }
        double mean, expected = leading_bits_divide(integer_sum_leading_bits(exact), count);
        assert_same_double(integer_sum_divide(exact, count), expected);
        if (!certified_sum_divide(sum, (double)count, &mean))
            continue;
        assert_same_double(mean, expected);
        proved++;
    }
    assert_in_range(proved, TRIALS * 9 / 10, TRIALS);
}

static bool certify(const double *terms, size_t count, double *total)
{
    struct certified_sum sum = {0};
    for (size_t i = 0; i < count; i++) {
        certified_sum_add(&sum, terms[i]);
        certified_sum_note(&sum, terms[i]);
    }
    return certified_sum_round(sum, false, total);
}

static void a_hidden_tie_break_or_an_overflow_is_not_certified(void **state)
{
    (void)state;
    double total;
    assert_false(certify((double[]){1, 0x1p-53, 0x1p-200}, 3, &total));
    assert_false(certify((double[]){1, -0x1p-54, -0x1p-200}, 3, &total));
    assert_false(certify((double[]){DBL_MAX, DBL_MAX, -DBL_MAX}, 3, &total));
}

static void terms_that_are_not_finite_decide_alone(void **state)
{
    (void)state;
    double total;
    assert_true(certify((double[]){DBL_MAX, DBL_MAX, -INFINITY}, 3, &total));
    assert_same_double(total, -INFINITY);
    assert_true(certify((double[]){INFINITY, 1, -INFINITY}, 3, &total));
    assert_true(isnan(total));
}

static void an_integer_sum_fits_up_to_the_limits_of_its_kind(void **state)
{
    (void)state;
    const __int128 limits[] = {INT64_MIN, 0, INT64_MAX, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        for (int step = -1; step <= 1; step++) {
            struct integer_sum sum = {0};
            integer_sum_add(&sum, limits[i]);
            integer_sum_add(&sum, step);
            __int128 exact = limits[i] + step;
            assert_int_equal(sum.low, (uint64_t)exact);
            assert_int_equal(integer_sum_fits(sum, KIND_SIGNED), exact >= INT64_MIN && exact <= INT64_MAX);
            assert_int_equal(integer_sum_fits(sum, KIND_UNSIGNED), exact >= 0 && exact <= UINT64_MAX);
            assert_same_double(integer_sum_divide(sum, 1), (double)exact);
        }
}

static void an_integer_sum_passes_128_bits_and_comes_back(void **state)
{
    (void)state;
    const union wide least = {.integer = INT64_MIN}, top_bit = {.natural = UINT64_C(1) << 63};
    struct integer_sum sum = {0};
    integer_sum_add(&sum, 7);
    for (int i = 0; i < 16; i++)
        dot_add_integers(&sum, &least.real, &top_bit.real, 1, DTYPE_I64, DTYPE_U64);
    assert_false(integer_sum_fits(sum, KIND_SIGNED));
    assert_same_double(integer_sum_divide(sum, 1), -0x1p130);
    for (int i = 0; i < 16; i++)
        dot_add_integers(&sum, &least.real, &least.real, 1, DTYPE_I64, DTYPE_I64);
    assert_true(integer_sum_fits(sum, KIND_SIGNED));
    assert_int_equal(sum.low, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_sum_rounds_once_to_nearest_even),
        cmocka_unit_test(an_exact_zero_is_positive),
        cmocka_unit_test(two_terms_add_as_the_processor_adds_them_at_every_exponent),
        cmocka_unit_test(the_headroom_holds_the_fullest_terms_at_every_exponent),
        cmocka_unit_test(a_certified_sum_is_never_wrong),
        cmocka_unit_test(a_proved_mean_is_the_exact_quotient_rounded_once),
        cmocka_unit_test(a_hidden_tie_break_or_an_overflow_is_not_certified),
        cmocka_unit_test(terms_that_are_not_finite_decide_alone),
        cmocka_unit_test(an_integer_sum_fits_up_to_the_limits_of_its_kind),
        cmocka_unit_test(an_integer_sum_passes_128_bits_and_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
