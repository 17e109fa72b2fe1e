/* What the tests of the engine's arithmetic share: repeatable random numbers, and a comparison of bits. */
#ifndef TESTS_UNIT_NUMBERS_FIXTURE_H
#define TESTS_UNIT_NUMBERS_FIXTURE_H

#include <math.h>
#include <string.h>

#include "tests/unit/fixture.h"

/* The upper halves of two steps of a linear congruence, whose lower bits have short periods. */
static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t bits = 0;
    for (int half = 0; half < 2; half++) {
        *seed = *seed * UINT64_C(6364136223846793005) + 1;
        bits = bits << 32 | *seed >> 32;
    }
    return bits;
}

/* Of either sign, and between 2^exponent and twice that. */
static inline double random_double(uint64_t *seed, int exponent)
{
    uint64_t bits = random_next(seed);
    return ldexp((1 + (double)(bits >> 12) * 0x1p-52) * (bits & 1 ? -1 : 1), exponent);
}

/* Tells the two zeros apart, and takes all NaNs as one. */
static inline void assert_same_double(double actual, double expected)
{
    if (isnan(expected) ? isnan(actual) : actual == expected && !signbit(actual) == !signbit(expected))
        return;
    print_error("%a is not %a\n", actual, expected);
    assert_true(false);
}

#endif
