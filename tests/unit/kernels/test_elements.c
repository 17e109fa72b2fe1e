/* Loading, storing and ordering single elements. */
#include <float.h>

#include "tests/unit/numbers_fixture.h"

#include "kernels/ops/extreme.h"

static const struct short_float {
    enum dtype dtype;
    int fraction_bits, bias;
    unsigned sign, overflow; /* The latter follows the greatest finite value. */
    double overflow_value;
} SHORT_FLOATS[] = {
    {DTYPE_F16, 10, 15, 0x8000, 0x7c00, INFINITY},
    {DTYPE_BF16, 7, 127, 0x8000, 0x7f80, INFINITY},
    {DTYPE_F8E4M3, 3, 7, 0x80, 0x7f, NAN},
    {DTYPE_F8E5M2, 2, 15, 0x80, 0x7c, INFINITY},
};

/* The pattern of overflow reads as one step past the greatest finite value. */
static double magnitude_by_definition(const struct short_float *format, unsigned bits)
{
    int exponent = (int)(bits >> format->fraction_bits);
    double fraction = ldexp(bits % (1U << format->fraction_bits), -format->fraction_bits);
    return exponent == 0 ? ldexp(fraction, 1 - format->bias) : ldexp(1 + fraction, exponent - format->bias);
}

static void every_short_float_loads_as_defined(void **state)
{
    (void)state;
    for (const struct short_float *format = SHORT_FLOATS; format < SHORT_FLOATS + COUNT_OF(SHORT_FLOATS); format++)
        for (unsigned pattern = 0; pattern < 2 * format->sign; pattern++) {
            unsigned bits = pattern % format->sign;
            double special = bits == format->overflow ? format->overflow_value : NAN;
            double magnitude = bits < format->overflow ? magnitude_by_definition(format, bits) : special;
            double loaded = dtype_load(format->dtype, &(uint16_t){pattern}, 0).real;
            assert_same_double(loaded, pattern == bits ? magnitude : -magnitude);
        }
}

static unsigned stored(const struct short_float *format, double value)
{
    uint16_t bits = 0;
    dtype_store(format->dtype, &bits, 0, (union wide){.real = value});
    return bits;
}

static void assert_stores(const struct short_float *format, double magnitude, unsigned bits)
{
    assert_int_equal(stored(format, magnitude), bits);
    assert_int_equal(stored(format, -magnitude), bits | format->sign);
}

static void every_short_float_is_stored_to_nearest_even(void **state)
{
    (void)state;
    for (const struct short_float *format = SHORT_FLOATS; format < SHORT_FLOATS + COUNT_OF(SHORT_FLOATS); format++) {
        for (unsigned bits = 0; bits < format->overflow; bits++) {
            double value = magnitude_by_definition(format, bits);
            double midpoint = (value + magnitude_by_definition(format, bits + 1)) / 2;
            assert_stores(format, value, bits);
            assert_stores(format, nextafter(midpoint, 0), bits);
            assert_stores(format, midpoint, bits + bits % 2);
            assert_stores(format, nextafter(midpoint, INFINITY), bits + 1);
        }
        assert_stores(format, 0x1p-1074, 0);
        assert_stores(format, DBL_MAX, format->overflow);
        assert_stores(format, INFINITY, format->overflow);
        assert_true(isnan(dtype_load(format->dtype, &(uint16_t){stored(format, NAN)}, 0).real));
        double greatest =
            isnan(format->overflow_value) ? magnitude_by_definition(format, format->overflow - 1) : INFINITY;
        assert_same_double(dtype_limit(format->dtype, false).real, greatest);
        assert_same_double(dtype_limit(format->dtype, true).real, -greatest);
    }
}

static void assert_keys_follow(enum kind kind, const void *rising, size_t count)
{
    union wide before = {0}, value;
    for (size_t i = 0; i < count; i++, before = value) {
        memcpy(&value, (const char *)rising + i * sizeof value, sizeof value);
        assert_int_equal(key_value(kind, false, key_of(kind, false, value)).natural, value.natural);
        assert_int_equal(key_value(kind, true, key_of(kind, true, value)).natural, value.natural);
        assert_true(i == 0 || key_of(kind, false, before) < key_of(kind, false, value));
        assert_true(i == 0 || key_of(kind, true, before) > key_of(kind, true, value));
    }
}

static void keys_keep_the_order_and_the_value(void **state)
{
    (void)state;
    const double reals[] = {-INFINITY, -DBL_MAX, -1, -0x1p-1074, -0.0, 0, 0x1p-1074, 1, DBL_MAX, INFINITY};
    const int64_t integers[] = {INT64_MIN, -1, 0, 1, INT64_MAX};
    const uint64_t naturals[] = {0, 1, INT64_MAX, UINT64_C(1) << 63, UINT64_MAX};
    assert_keys_follow(KIND_FLOAT, reals, COUNT_OF(reals));
    assert_keys_follow(KIND_SIGNED, integers, COUNT_OF(integers));
    assert_keys_follow(KIND_UNSIGNED, naturals, COUNT_OF(naturals));
}

static void a_nan_of_either_sign_beats_the_infinities(void **state)
{
    (void)state;
    for (int greatest = 0; greatest < 2; greatest++) {
        uint64_t key = key_of(KIND_FLOAT, greatest, wide_of_real(NAN));
        assert_int_equal(key_of(KIND_FLOAT, greatest, wide_of_real(-NAN)), key);
        assert_true(key < key_of(KIND_FLOAT, greatest, wide_of_real(greatest ? INFINITY : -INFINITY)));
        assert_true(isnan(key_value(KIND_FLOAT, greatest, key).real));
    }
}

static void the_first_of_the_two_zeros_gives_the_index(void **state)
{
    (void)state;
    const struct mode mode = {KIND_FLOAT, false};
    struct arg_extreme earlier, later;
    arg_extreme_init(&earlier, mode);
    arg_extreme_init(&later, mode);
    arg_extreme_add(&earlier, (double[]){0}, &(struct run){.length = 1, .count = 1, .first = 3}, mode);
    arg_extreme_add(&later, (double[]){-0.0}, &(struct run){.length = 1, .count = 1, .first = 5}, mode);
    struct arg_extreme merged = earlier;
    arg_extreme_merge(&merged, &later, mode);
    assert_int_equal(merged.index, 3);
    arg_extreme_merge(&later, &earlier, mode);
    assert_int_equal(later.index, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_short_float_loads_as_defined),
        cmocka_unit_test(every_short_float_is_stored_to_nearest_even),
        cmocka_unit_test(keys_keep_the_order_and_the_value),
        cmocka_unit_test(a_nan_of_either_sign_beats_the_infinities),
        cmocka_unit_test(the_first_of_the_two_zeros_gives_the_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
