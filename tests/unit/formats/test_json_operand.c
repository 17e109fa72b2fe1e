#include "tests/unit/fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/formats/builder.h"
#include "daemon/formats/json/operand.h"

static const struct array_options inferred = {.name = "data", .lifetime = LIFETIME_STORED};

static struct array_options as(enum dtype dtype)
{
    return (struct array_options){.name = "data", .lifetime = LIFETIME_STORED, .has_dtype = true, .dtype = dtype};
}

static enum status text_read(struct engine *engine, const char *text, struct array_options options,
                             struct shaped_array *operand, struct error *error)
{
    struct span span = span_alone(text, strlen(text));
    enum status status = json_operand_read(engine, span, &options, operand, error);
    span_free(span);
    return status;
}

static void assert_infers(struct engine *engine, const char *text, enum dtype dtype, const char *shape,
                          const void *values)
{
    struct shaped_array operand;
    struct error error;
    assert_ok(text_read(engine, text, inferred, &operand, &error), &error);
    assert_array(&operand, dtype, shape, values);
}

static void assert_invalid(struct engine *engine, const char *text, struct array_options options, const char *mention)
{
    struct shaped_array operand;
    struct error error;
    assert_refused(text_read(engine, text, options, &operand, &error), &error, STATUS_INVALID, mention);
}

/* "[0,1,2,...", to `count` values, and then `ending`. */
static char *counting_text(size_t count, const char *ending)
{
    char *text = malloc(count * 12 + strlen(ending) + 1), *at = text;
    assert_non_null(text);
    for (size_t i = 0; i < count; i++)
        at += snprintf(at, 12, "%c%u", i == 0 ? '[' : ',', (unsigned)i);
    stpcpy(at, ending);
    return text;
}

static void the_writing_decides_the_dtype(void **state)
{
    assert_infers(*state, "[1,-0,-9007199254740993]", DTYPE_I64, "[3]", (int64_t[]){1, 0, -9007199254740993});
    assert_infers(*state, "[3,18446744073709551614]", DTYPE_U64, "[2]", (uint64_t[]){3, UINT64_MAX - 1});
    assert_infers(*state, "[true,false]", DTYPE_BOOL, "[2]", (uint8_t[]){1, 0});
    assert_infers(*state, "[-0,1.0]", DTYPE_F64, "[2]", (double[]){-0.0, 1});
    assert_infers(*state, "[1,1E2]", DTYPE_F64, "[2]", (double[]){1, 100});
    assert_infers(*state, "[true,2]", DTYPE_F64, "[2]", (double[]){1, 2});
    assert_infers(*state, "[true,null]", DTYPE_F64, "[2]", (double[]){1, NAN});
    assert_infers(*state, "[\"-Infinity\"]", DTYPE_F64, "[1]", (double[]){-INFINITY});
    assert_infers(*state, "[100000000000000000000000,0.5]", DTYPE_F64, "[2]", (double[]){1e23, 0.5});
}

static void nesting_gives_the_shape(void **state)
{
    assert_infers(*state, " [\r\n\t[1, 2 ,3 ] ,\n [4,5,6]\n]\n", DTYPE_I64, "[2,3]", (int64_t[]){1, 2, 3, 4, 5, 6});
    assert_infers(*state, "[[[1]],[[2]]]", DTYPE_I64, "[2,1,1]", (int64_t[]){1, 2});
    assert_infers(*state, "[]", DTYPE_F64, "[0]", NULL);
    assert_infers(*state, "[[],[ ],[]]", DTYPE_F64, "[3,0]", NULL);
}

static void nesting_stops_at_32(void **state)
{
    const char *text = "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[7]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]";
    assert_infers(*state, text, DTYPE_I64, "[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]",
                  (int64_t[]){7});
    assert_invalid(*state, "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", inferred, "more than 32 deep");
}

static void errors_give_their_place(void **state)
{
    static const char *const cases[][2] = {
        {"[[1,2],[3]]", "data[1] has length 1 but those before it have 2"},
        {"[[[1]],[[2,3]]]", "data[1][0] has length 2"},
        {"[[],[1]]", "data[1] has length 1"},
        {"[[1],2]", "data[1] is 2 where arrays came before"},
        {"[1,[2]]", "data[1] is an array"},
        {"[1, oops]", "data[1] is oops, which is not a JSON number"},
        {"[1,12px]", "data[1] is 12px"},
        {"[1,000]", "data[1] is 000"},
        {"[\"1.5\"]", "data[0] is \"1.5\""},
        {"[1,2,]", "data[2] is missing"},
        {"[1 2]", "data[0] is followed by 2"},
        {"[1]\n[2]", "followed by [2 after its closing ]"},
        {"[[1,2],[3,4", "cut off at data[1][1]"},
        {"[", "cut off at data[0]"},
        {"5", "not a JSON array"},
        {"[0.5,1e999]", "data[1] is 1e999, which is too large for f64"},
        {"[-1,9223372036854775808]", "neither i64 nor u64"},
        {"[1,-9223372036854775809]", "data[1] is -9223372036854775809"},
        {"[18446744073709551616]", "dtype=f64"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_invalid(*state, cases[i][0], inferred, cases[i][1]);
    assert_invalid(*state, "[1,2, 300]", as(DTYPE_U8), "data[2] is 300, which does not fit dtype u8");
    assert_invalid(*state, "[9223372036854775808]", as(DTYPE_I64), "does not fit dtype i64");
}

static void every_cut_is_refused(void **state)
{
    const char *whole = "[[-1.5e+10, \"NaN\"], [true, -Infinity]]";
    for (size_t size = 0; size < strlen(whole); size++) {
        char *cut = strndup(whole, size);
        assert_invalid(*state, cut, inferred, "data");
        free(cut);
    }
}

static void a_named_shape_must_agree(void **state)
{
    struct array_options options = inferred;
    options.has_shape = true;
    options.shape = shape_flat(4);
    assert_invalid(*state, "[[1,2],[3,4]]", options, "shape is [4] but data has the shape [2,2]");
}

static void arrays_span_batches(void **state)
{
    static int16_t expected[2 * BUILDER_CAPACITY + 1];
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        expected[i] = (int16_t)i;
    static const size_t counts[] = {BUILDER_CAPACITY - 1, BUILDER_CAPACITY, BUILDER_CAPACITY + 1, COUNT_OF(expected)};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        char *text = counting_text(counts[i], "]"), shape[32];
        (void)snprintf(shape, sizeof shape, "[%zu]", counts[i]);
        struct shaped_array operand;
        struct error error;
        assert_ok(text_read(*state, text, as(DTYPE_I16), &operand, &error), &error);
        assert_array(&operand, DTYPE_I16, shape, expected);
        free(text);
    }
}

static void the_last_value_can_change_everything(void **state)
{
    static uint64_t naturals[5001];
    static double reals[5001];
    for (size_t i = 0; i < 5000; i++)
        reals[i] = (double)(naturals[i] = i);
    naturals[5000] = UINT64_MAX;
    reals[5000] = 0.5;
    char *texts[] = {counting_text(5000, ",18446744073709551615]"), counting_text(5000, ",0.5]"),
                     counting_text(5000, ",oops]")};
    assert_infers(*state, texts[0], DTYPE_U64, "[5001]", naturals);
    assert_infers(*state, texts[1], DTYPE_F64, "[5001]", reals);
    assert_invalid(*state, texts[2], inferred, "data[5000] is oops");
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        engine_test(the_writing_decides_the_dtype), engine_test(nesting_gives_the_shape),
        engine_test(nesting_stops_at_32),           engine_test(errors_give_their_place),
        engine_test(every_cut_is_refused),          engine_test(a_named_shape_must_agree),
        engine_test(arrays_span_batches),           engine_test(the_last_value_can_change_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
