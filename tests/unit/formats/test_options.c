#include "tests/unit/fixture.h"

static void a_shape_is_read_as_people_write_it(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"2,3", "[2,3]"}, {"(2, 3)", "[2,3]"}, {"[2, 3]", "[2,3]"}, {"(5,)", "[5]"}, {"0", "[0]"}, {"()", "[]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shape shape;
        struct error error;
        char text[SHAPE_TEXT_SIZE];
        assert_ok(shape_parse(cases[i][0], &shape, &error), &error);
        shape_format(&shape, text);
        assert_string_equal(text, cases[i][1]);
    }
}

static void a_bad_shape_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "such as 2,3"},
        {"2x3", "2x3"},
        {"-1", "whole numbers"},
        {"2.5", "whole numbers"},
        {"2,,3", "whole numbers"},
        {"(2,3]", "whole numbers"},
        {"4294967296,4294967296", "too many"},
        {"0,4294967296,4294967296", "too many"},
        {"99999999999999999999999", "too many"},
        {"1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", "32 dimensions"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shape shape;
        struct error error;
        assert_refused(shape_parse(cases[i][0], &shape, &error), &error, STATUS_INVALID, cases[i][1]);
    }
}

static void a_dtype_goes_by_either_name(void **state)
{
    (void)state;
    enum dtype dtype;
    struct error error;
    assert_ok(dtype_parse("bf16", &dtype, &error), &error);
    assert_int_equal(dtype, DTYPE_BF16);
    assert_ok(dtype_parse("uint8", &dtype, &error), &error);
    assert_int_equal(dtype, DTYPE_U8);
    assert_refused(dtype_parse("f8", &dtype, &error), &error, STATUS_INVALID, "bf16 f32 f64");
}

static void formats_and_outputs_are_named(void **state)
{
    (void)state;
    enum format format;
    enum output output;
    struct error error;
    assert_ok(format_parse("npy", &format, &error), &error);
    assert_int_equal(format, FORMAT_NPY);
    assert_refused(format_parse("csv", &format, &error), &error, STATUS_INVALID, "text, safetensors");
    assert_refused(format_parse("xml", &format, &error), &error, STATUS_INVALID, "xml");
    assert_ok(output_parse("npy", &output, &error), &error);
    assert_string_equal(output_content_type(output), "application/x-npy");
    assert_refused(output_parse("xlsx", &output, &error), &error, STATUS_INVALID, "json, npy, raw or text");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shape_is_read_as_people_write_it),
        cmocka_unit_test(a_bad_shape_is_refused),
        cmocka_unit_test(a_dtype_goes_by_either_name),
        cmocka_unit_test(formats_and_outputs_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
