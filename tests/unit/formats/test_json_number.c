#include "tests/unit/fixture.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/formats/number/json_number.h"

static enum number_status number_read(const char *text, enum dtype dtype, union wide *value)
{
    struct span span = span_alone(text, strlen(text));
    struct cursor cursor = cursor_over(span);
    enum number_status verdict = json_number_take(&cursor, dtype, value);
    bool whole = cursor.at == cursor.end;
    span_free(span);
    return whole ? verdict : NUMBER_MALFORMED;
}

static void assert_verdict(const char *text, enum dtype dtype, enum number_status expected)
{
    union wide value;
    enum number_status verdict = number_read(text, dtype, &value);
    if (verdict != expected)
        print_error("%s as %s\n", text, dtype_table[dtype].name);
    assert_int_equal(verdict, expected);
}

static void assert_bits(const char *text, enum dtype dtype, uint64_t expected)
{
    union wide value = {0};
    bool right = number_read(text, dtype, &value) == NUMBER_READ && value.natural == expected;
    if (!right)
        print_error("%s as %s gave %a\n", text, dtype_table[dtype].name, value.real);
    assert_true(right);
}

static void assert_real(const char *text, enum dtype dtype, double expected)
{
    assert_bits(text, dtype, (union wide){.real = expected}.natural);
}

static void integers_fit_up_to_their_limits(void **state)
{
    (void)state;
    static const struct {
        enum dtype dtype;
        const char *below, *least, *greatest, *above;
        int64_t least_value;
        uint64_t greatest_value;
    } cases[] = {
        {DTYPE_BOOL, "-1", "0", "1", "2", 0, 1},
        {DTYPE_I8, "-129", "-128", "127", "128", INT8_MIN, INT8_MAX},
        {DTYPE_I16, "-32769", "-32768", "32767", "32768", INT16_MIN, INT16_MAX},
        {DTYPE_I32, "-2147483649", "-2147483648", "2147483647", "2147483648", INT32_MIN, INT32_MAX},
        {DTYPE_I64, "-9223372036854775809", "-9223372036854775808", "9223372036854775807", "9223372036854775808",
         INT64_MIN, INT64_MAX},
        {DTYPE_U8, "-1", "-0", "255", "256", 0, UINT8_MAX},
        {DTYPE_U16, "-1", "0", "65535", "65536", 0, UINT16_MAX},
        {DTYPE_U32, "-1", "0", "4294967295", "4294967296", 0, UINT32_MAX},
        {DTYPE_U64, "-1", "0", "18446744073709551615", "18446744073709551616", 0, UINT64_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_verdict(cases[i].below, cases[i].dtype, NUMBER_UNFIT);
        assert_bits(cases[i].least, cases[i].dtype, (uint64_t)cases[i].least_value);
        assert_bits(cases[i].greatest, cases[i].dtype, cases[i].greatest_value);
        assert_verdict(cases[i].above, cases[i].dtype, NUMBER_UNFIT);
    }
}

static void integers_of_every_length_are_read(void **state)
{
    (void)state;
    for (uint64_t value = 7, length = 1; length <= 19; value = value * 10 + length++ % 10) {
        char text[64];
        int size = snprintf(text, sizeof text, "-%llu, 12345678901234567890", (unsigned long long)value);
        struct cursor cursor = {text, text + size};
        union wide read;
        assert_int_equal(json_number_take(&cursor, DTYPE_I64, &read), NUMBER_READ);
        assert_int_equal(read.natural, -value);
        assert_int_equal(cursor.at - text, 1 + length);
    }
}

static void an_integer_may_be_written_as_a_float_if_it_is_exact(void **state)
{
    (void)state;
    assert_bits("3.0", DTYPE_I8, 3);
    assert_bits("-1.25E+2", DTYPE_I8, (uint64_t)-125);
    assert_bits("1200e-2", DTYPE_I8, 12);
    assert_bits("0.0012e4", DTYPE_I8, 12);
    assert_bits("0e99999999999999999999", DTYPE_I8, 0);
    assert_bits("9007199254740993.0", DTYPE_I64, 9007199254740993);
    assert_bits("true", DTYPE_U16, 1);
    static const char *const unfit[] = {
        "1.5", "0.05", "1.00000000000000000001", "1e-999", "1e19", "1e99999999999999999999", "null", "-Infinity",
    };
    for (size_t i = 0; i < COUNT_OF(unfit); i++)
        assert_verdict(unfit[i], DTYPE_I64, NUMBER_UNFIT);
}

static void too_small_is_zero_and_too_large_is_refused(void **state)
{
    (void)state;
    assert_real("-0", DTYPE_F64, -0.0);
    assert_real("1e-999", DTYPE_F64, 0.0);
    assert_real("-1000e-99999999999999999999", DTYPE_F64, -0.0);
    assert_real("5e-324", DTYPE_F64, DBL_TRUE_MIN);
    assert_real("1.7976931348623157e308", DTYPE_F64, DBL_MAX);
    assert_real("1e-45", DTYPE_F32, FLT_TRUE_MIN);
    assert_real("-1e-46", DTYPE_F32, -0.0);
    assert_real("3.4028235e38", DTYPE_F32, FLT_MAX);
    assert_real("65519.99999999999999999", DTYPE_F16, 65504);
    assert_verdict("1e999", DTYPE_F64, NUMBER_UNFIT);
    assert_verdict("-0.001e312", DTYPE_F64, NUMBER_UNFIT);
    assert_verdict("3.5e38", DTYPE_F32, NUMBER_UNFIT);
    assert_verdict("3.4e38", DTYPE_BF16, NUMBER_UNFIT);
    assert_verdict("65520", DTYPE_F16, NUMBER_UNFIT);
}

static uint64_t random_below(uint64_t limit)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (state >> 8) % limit;
}

static void assert_agrees_with_the_c_library(const char *text)
{
    double real = strtod(text, NULL), single = strtof(text, NULL);
    isinf(real) ? assert_verdict(text, DTYPE_F64, NUMBER_UNFIT) : assert_real(text, DTYPE_F64, real);
    isinf(single) ? assert_verdict(text, DTYPE_F32, NUMBER_UNFIT) : assert_real(text, DTYPE_F32, single);
}

static void random_floats_are_correctly_rounded(void **state)
{
    (void)state;
    for (int i = 0; i < 200000; i++) {
        char text[64];
        (void)snprintf(text, sizeof text, "%s%d.%0*llue%d", i % 2 ? "-" : "", (int)random_below(120),
                       (int)random_below(20), (unsigned long long)random_below(UINT64_C(2) << random_below(56)),
                       i % 3 ? (int)random_below(100) - 50 : (int)random_below(680) - 340);
        assert_agrees_with_the_c_library(text);
    }
}

/* A long double holds a tie between doubles, and cutting its text short lands just beside it.
 * Subnormal f32 is left to the next test, since glibc 2.36 misrounds some of those. */
static void floats_beside_a_tie_are_correctly_rounded(void **state)
{
    (void)state;
    for (int i = 0; i < 50000; i++) {
        int bits = i % 2 ? 53 : 24, scale = i % 2 ? (int)random_below(2000) - 1050 : (int)random_below(260) - 150;
        uint64_t odd = UINT64_C(1) << bits | random_below(UINT64_C(1) << bits) | 1;
        char text[256];
        (void)snprintf(text, sizeof text, "%.*Le", i % 5 ? 15 + (int)random_below(5) : 130, ldexpl(odd, scale));
        assert_agrees_with_the_c_library(text);
    }
    assert_real("9007199254740993", DTYPE_F64, 9007199254740992.0);
    assert_real("9007199254740995", DTYPE_F64, 9007199254740996.0);
}

/* Tries the tie between `units` and `units` + 1 steps of 2^`scale`, and texts that a double cannot tell from it. */
static void assert_tie(enum dtype dtype, int units, int scale)
{
    double below = ldexp(units, scale), above = ldexp(units + 1, scale);
    char text[256];
    int last = snprintf(text, sizeof text, "%.170f", (below + above) / 2) - 1;
    assert_real(text, dtype, units % 2 ? above : below);
    text[last] = '1';
    assert_real(text, dtype, above);
    text[last] = '0';
    for (; text[last] == '0' || text[last] == '.'; last--)
        text[last] = text[last] == '.' ? '.' : '9';
    text[last]--;
    assert_real(text + (text[0] == '0' && text[1] != '.'), dtype, below);
}

static void f32_is_rounded_once(void **state)
{
    (void)state;
    assert_real("16777217", DTYPE_F32, 16777216);
    assert_real("16777217.000000000000000001", DTYPE_F32, 16777218);
    for (int units = 1; units < 1 << 24; units += 4099)
        assert_tie(DTYPE_F32, units, -149);
}

static void f16_and_bf16_are_rounded_once_at_every_tie(void **state)
{
    (void)state;
    for (int scale = -24; scale <= 5; scale++)
        for (int units = scale == -24 ? 0 : 1024; units < (scale == 5 ? 2047 : 2048); units++)
            assert_tie(DTYPE_F16, units, scale);
    for (int scale = -133; scale <= 120; scale++)
        for (int units = scale == -133 ? 0 : 128; units < (scale == 120 ? 255 : 256); units++)
            assert_tie(DTYPE_BF16, units, scale);
}

static void words_stand_for_values(void **state)
{
    (void)state;
    assert_real("null", DTYPE_F64, NAN);
    assert_real("NaN", DTYPE_F16, NAN);
    assert_real("\"NaN\"", DTYPE_F32, NAN);
    assert_real("Infinity", DTYPE_F64, INFINITY);
    assert_real("\"-Infinity\"", DTYPE_BF16, -INFINITY);
    assert_real("true", DTYPE_F64, 1);
    assert_bits("false", DTYPE_BOOL, 0);
}

static void only_json_numbers_are_numbers(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",    "-",   "+1",   "007", "-01",   "1.",  "1.e3",  ".5",    "1e",    "1e+",
        "--1", "- 1", "0x10", "inf", "1.5.2", "tru", "\"1\"", "\"NaN", "1_000", "-NaN",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_verdict(cases[i], DTYPE_F64, NUMBER_MALFORMED);
        assert_verdict(cases[i], DTYPE_I64, NUMBER_MALFORMED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_fit_up_to_their_limits),
        cmocka_unit_test(integers_of_every_length_are_read),
        cmocka_unit_test(an_integer_may_be_written_as_a_float_if_it_is_exact),
        cmocka_unit_test(too_small_is_zero_and_too_large_is_refused),
        cmocka_unit_test(random_floats_are_correctly_rounded),
        cmocka_unit_test(floats_beside_a_tie_are_correctly_rounded),
        cmocka_unit_test(f32_is_rounded_once),
        cmocka_unit_test(f16_and_bf16_are_rounded_once_at_every_tie),
        cmocka_unit_test(words_stand_for_values),
        cmocka_unit_test(only_json_numbers_are_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
