#include "tests/unit/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/formats/input/body_reader.h"

#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})
#define DICT(descr, order, shape) "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n"
#define FORM "application/x-www-form-urlencoded"

static const size_t chunk_sizes[] = {1, 3, 7, 255, 40001, SIZE_MAX};

static const struct body_options plain = {.array = {.name = "data", .lifetime = LIFETIME_STORED}, .max_body = 1 << 20};

static struct body_options raw(enum dtype dtype)
{
    struct body_options options = plain;
    options.content_type = "Application/Octet-Stream; x=y";
    options.array.has_dtype = true;
    options.array.dtype = dtype;
    return options;
}

/* Valid until the next call. */
static struct span npy(int version, const char *dict, const void *elements, size_t size)
{
    static char file[1 << 18];
    uint32_t length = (uint32_t)strlen(dict);
    char *at = stpcpy(file, "\x93NUMPY");
    *at++ = (char)version;
    *at++ = 0;
    at = stpcpy(mempcpy(at, &length, version == 1 ? 2 : 4), dict);
    return (struct span){file, (size_t)((char *)mempcpy(at, elements, size) - file)};
}

static enum status send_in_chunks(struct engine *engine, const struct body_options *options, struct span bytes,
                                  size_t chunk_size, struct body *body, struct error *error)
{
    struct body_reader *reader;
    enum status status = body_begin(engine, options, &reader, error);
    for (size_t done = 0; status == STATUS_OK && done < bytes.size;) {
        struct span chunk =
            span_alone(bytes.start + done, bytes.size - done < chunk_size ? bytes.size - done : chunk_size);
        status = body_feed(reader, chunk.start, chunk.size, error);
        done += chunk.size;
        span_free(chunk);
    }
    if (status == STATUS_OK)
        status = body_finish(reader, body, error);
    body_close(reader);
    return status;
}

/* Both of these hold however the body is split, and whether or not its length is declared. */
static void assert_reads(struct engine *engine, struct body_options options, struct span bytes, enum dtype dtype,
                         const char *shape, const void *values)
{
    for (size_t way = 0; way < 2 * COUNT_OF(chunk_sizes); way++) {
        options.length = way % 2 ? bytes.size : LENGTH_UNKNOWN;
        struct body body = {0};
        struct error error;
        assert_ok(send_in_chunks(engine, &options, bytes, chunk_sizes[way / 2], &body, &error), &error);
        assert_int_equal(body.kind, BODY_ARRAY);
        assert_array(&body.operand, dtype, shape, values);
    }
}

static void assert_refuses(struct engine *engine, struct body_options options, struct span bytes, enum status expected,
                           const char *mention)
{
    for (size_t way = 0; way < 2 * COUNT_OF(chunk_sizes); way++) {
        options.length = way % 2 ? bytes.size : LENGTH_UNKNOWN;
        struct body body;
        struct error error;
        enum status status = send_in_chunks(engine, &options, bytes, chunk_sizes[way / 2], &body, &error);
        assert_refused(status, &error, expected, mention);
    }
}

static void json_is_found_behind_a_mark_and_white_space(void **state)
{
    assert_reads(*state, plain, BYTES("[1]"), DTYPE_I64, "[1]", (int64_t[]){1});
    assert_reads(*state, plain, BYTES("\xef\xbb\xbf [1, 2]\r\n"), DTYPE_I64, "[2]", (int64_t[]){1, 2});
    char text[1024];
    int size = snprintf(text, sizeof text, "%1000s", "[0.5]");
    assert_reads(*state, plain, (struct span){text, (size_t)size}, DTYPE_F64, "[1]", (double[]){0.5});
}

static void an_object_is_handed_over_as_text(void **state)
{
    struct body_options options = plain;
    options.length = LENGTH_UNKNOWN;
    struct body_reader *reader;
    struct body body;
    struct error error;
    assert_ok(body_begin(*state, &options, &reader, &error), &error);
    assert_ok(body_feed(reader, "\xef\xbb\xbf{\"op\"", 8, &error), &error);
    assert_ok(body_feed(reader, ":1}", 3, &error), &error);
    assert_ok(body_finish(reader, &body, &error), &error);
    assert_int_equal(body.kind, BODY_ENVELOPE);
    assert_int_equal(body.text.size, 8);
    assert_memory_equal(body.text.start, "{\"op\":1}", 8);
    body_close(reader);
}

static void no_bytes_are_no_body_unless_they_are_raw(void **state)
{
    struct body body = {.kind = BODY_ARRAY};
    struct error error;
    assert_ok(send_in_chunks(*state, &plain, BYTES(""), 1, &body, &error), &error);
    assert_int_equal(body.kind, BODY_EMPTY);
    assert_reads(*state, raw(DTYPE_F32), BYTES(""), DTYPE_F32, "[0]", NULL);
    body.kind = BODY_ARRAY;
    struct body_options chunked = plain;
    chunked.length = LENGTH_UNKNOWN;
    assert_ok(send_in_chunks(*state, &chunked, BYTES(" \n"), 1, &body, &error), &error);
    assert_int_equal(body.kind, BODY_EMPTY);
}

static void other_formats_are_told_what_is_accepted(void **state)
{
    struct body_options form = plain;
    form.content_type = FORM;
    assert_refuses(*state, form, BYTES("123"), STATUS_INVALID, "-T");
    assert_refuses(*state, form, BYTES("1.5-2.53e2"), STATUS_INVALID, "-T");
    assert_reads(*state, form, BYTES("1\n2\n3\n"), DTYPE_I64, "[3]", ((int64_t[]){1, 2, 3}));
    assert_reads(*state, form, BYTES("\"a\r\nb\",c\r\n1,\"2\"\r3,4"), DTYPE_I64, "[2,2]", ((int64_t[]){1, 2, 3, 4}));
    assert_refuses(*state, plain, BYTES("%PDF-1.7"), STATUS_INVALID, "no numbers follow \"%PDF-1.7");
    assert_refuses(*state, plain, BYTES("\xff\xfe[\0001\0]\0"), STATUS_UNSUPPORTED, "UTF-8");
}

static void raw_is_taken_as_it_comes(void **state)
{
    assert_reads(*state, raw(DTYPE_BF16), BYTES("\x80\x3f\x00\x40"), DTYPE_BF16, "[2]", "\x80\x3f\x00\x40");
    assert_reads(*state, raw(DTYPE_U8), BYTES("[1]"), DTYPE_U8, "[3]", "[1]");
    assert_refuses(*state, raw(DTYPE_F32), BYTES("123456789"), STATUS_INVALID, "9 bytes are not a whole number of f32");

    struct body_options named = raw(DTYPE_U8);
    named.format = FORMAT_RAW;
    named.content_type = FORM;
    assert_reads(*state, named, BYTES("\x93NUMPY"), DTYPE_U8, "[6]", "\x93NUMPY");
    named.array.has_dtype = false;
    assert_refuses(*state, named, BYTES("1234"), STATUS_INVALID, "add dtype");
}

static void raw_must_fill_its_shape(void **state)
{
    struct body_options options = raw(DTYPE_U8);
    options.array.has_shape = true;
    options.array.shape = (struct shape){2, {2, 3}};
    assert_reads(*state, options, BYTES("123456"), DTYPE_U8, "[2,3]", "123456");
    assert_refuses(*state, options, BYTES("12345"), STATUS_INVALID, "needs 6 bytes, and there are 5");
    assert_refuses(*state, options, BYTES("1234567"), STATUS_INVALID, "trailing bytes");
}

static void a_bool_is_0_or_1(void **state)
{
    char bools[600] = {1, 0, 1};
    assert_reads(*state, raw(DTYPE_BOOL), (struct span){bools, sizeof bools}, DTYPE_BOOL, "[600]", bools);
    bools[523] = 2;
    assert_refuses(*state, raw(DTYPE_BOOL), (struct span){bools, sizeof bools}, STATUS_INVALID, "element 523 is 2");
}

static void npy_of_every_version_and_spelling_is_read(void **state)
{
    static const int32_t values[] = {7, -1, 20};
    static const char *const dicts[] = {
        DICT("'<i4'", "False", "(3,)"),
        DICT("'=i4'", "True", "(3L,)"),
        "{\"shape\":(3,),\"fortran_order\":False,\"descr\":\"<i4\"}",
    };
    for (int version = 1; version <= 3; version++)
        for (size_t i = 0; i < COUNT_OF(dicts); i++)
            assert_reads(*state, plain, npy(version, dicts[i], values, sizeof values), DTYPE_I32, "[3]", values);

    char long_dict[5000];
    (void)snprintf(long_dict, sizeof long_dict, "%-4000s", dicts[0]);
    assert_reads(*state, raw(DTYPE_I32), npy(1, long_dict, values, sizeof values), DTYPE_I32, "[3]", values);
}

static void npy_may_be_0_d_or_empty(void **state)
{
    double value = 6.5;
    assert_reads(*state, plain, npy(1, DICT("'<f8'", "False", "()"), &value, 8), DTYPE_F64, "[]", &value);
    assert_reads(*state, plain, npy(1, DICT("'|b1'", "True", "(2, 0)"), "", 0), DTYPE_BOOL, "[2,0]", NULL);
}

static void big_endian_npy_is_swapped(void **state)
{
    static const struct {
        const char *dict, *shape;
        enum dtype dtype;
    } cases[] = {
        {DICT("'>u2'", "False", "(40000,)"), "[40000]", DTYPE_U16},
        {DICT("'>i4'", "False", "(20000,)"), "[20000]", DTYPE_I32},
        {DICT("'>f8'", "False", "(10000,)"), "[10000]", DTYPE_F64},
    };
    static unsigned char big[80000], little[80000];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t at = 0; at < sizeof big; at++)
            big[at] = little[at ^ (dtype_table[cases[i].dtype].bytes - 1)] = (unsigned char)(at % 251);
        assert_reads(*state, plain, npy(1, cases[i].dict, big, sizeof big), cases[i].dtype, cases[i].shape, little);
    }
}

static void fortran_order_becomes_c_order(void **state)
{
    assert_reads(*state, plain, npy(1, DICT("'|u1'", "True", "(2, 3)"), "adbecf", 6), DTYPE_U8, "[2,3]", "abcdef");
}

static void npy_that_holds_no_plain_numbers_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {DICT("'|O'", "False", "(1,)"), "Python objects"},
        {DICT("[('a', '<f8')]", "False", "(1,)"), "records"},
        {DICT("'<c16'", "False", "(1,)"), "complex"},
        {DICT("'<U3'", "False", "(1,)"), "strings"},
        {DICT("'<M8[ns]'", "False", "(1,)"), "dates"},
        {DICT("'<f16'", "False", "(1,)"), "\"f16\" is not supported"},
        {DICT("''", "False", "(1,)"), "not supported"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refuses(*state, plain, npy(1, cases[i][0], "12345678", 8), STATUS_UNSUPPORTED, cases[i][1]);
}

static void damaged_npy_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {DICT("'<f8'", "False", "(2,)"), "truncated"},
        {DICT("'<f4'", "False", "(1,)"), "trailing bytes"},
        {DICT("'<f8'", "0", "(1,)"), "True or False"},
        {DICT("'<f8'", "False", "(-1,)"), "whole numbers"},
        {"{'descr': '<f8', 'shape': (1,)}", "once each"},
        {"{'descr': '<f8', 'descr': '<f8', 'shape': (1,)}", "once each"},
        {"{'descr': '<f8", "a dtype"},
        {DICT("'<f8'", "False", "(1,)") "x", "its end"},
        {"", "claims to be 0 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refuses(*state, plain, npy(1, cases[i][0], "12345678", 8), STATUS_INVALID, cases[i][1]);
    assert_refuses(*state, plain, npy(4, cases[0][0], "", 0), STATUS_INVALID, "version 4.0");
    assert_refuses(*state, plain, BYTES("\x93NUMPY\2\0\xff\xff\xff\xff"), STATUS_INVALID, "claims to be 4294967295");

    struct body_options named = plain;
    named.format = FORMAT_NPY;
    assert_refuses(*state, named, BYTES("[1, 2, 3, 4, 5]"), STATUS_INVALID, "magic bytes");
    struct span file = npy(1, DICT("'<f8'", "False", "(1,)"), "12345678", 8);
    for (size_t size = 1; size < file.size; size++)
        assert_refuses(*state, named, (struct span){file.start, size}, STATUS_INVALID, "truncated");
}

static void npy_must_agree_with_the_named_dtype(void **state)
{
    assert_refuses(*state, raw(DTYPE_F32), npy(1, DICT("'<f8'", "False", "(1,)"), "12345678", 8), STATUS_INVALID,
                   "dtype is f32 but data holds f64");
}

static void too_much_is_refused_whether_sent_or_declared(void **state)
{
    assert_refuses(*state, plain, npy(1, DICT("'<f8'", "False", "(131072,)"), "", 0), STATUS_TOO_LARGE, "max-body");
    assert_refuses(*state, plain, npy(1, DICT("'<f8'", "False", "(4294967296, 4294967296)"), "", 0), STATUS_TOO_LARGE,
                   "too many elements");
    struct body_options options = plain;
    options.max_body = 7;
    assert_reads(*state, options, BYTES("[1,2,3]"), DTYPE_I64, "[3]", (int64_t[]){1, 2, 3});
    assert_refuses(*state, options, BYTES("[1,2,34]"), STATUS_TOO_LARGE, "max-body, 7 bytes");
}

static void a_header_is_checked_against_the_length_before_room_is_sought(void **state)
{
    struct span header = npy(1, DICT("'<f8'", "False", "(1000000000,)"), "", 0);
    struct body_options options = plain;
    options.max_body = UINT64_C(16) << 30;
    options.length = header.size + 8;
    struct body body;
    struct error error;
    assert_refused(send_in_chunks(*state, &options, header, 9, &body, &error), &error, STATUS_INVALID, "truncated");
    options.length = header.size + UINT64_C(8000000000);
    assert_refused(send_in_chunks(*state, &options, header, 9, &body, &error), &error, STATUS_OUT_OF_MEMORY, "");
}

static void a_body_must_be_as_long_as_it_said(void **state)
{
    struct body_options options = raw(DTYPE_U8);
    struct body body;
    struct error error;
    options.length = 100000;
    assert_refused(send_in_chunks(*state, &options, BYTES("12345678"), 8, &body, &error), &error, STATUS_INVALID,
                   "ended after 8 of its 100000 bytes");
    options.length = 7;
    assert_refused(send_in_chunks(*state, &options, BYTES("12345678"), 1, &body, &error), &error, STATUS_INVALID,
                   "longer than its Content-Length");
}

static struct span data_file(const char *name)
{
    static char bytes[4096];
    char path[4096];
    const char *folder = getenv("TEST_DATA");
    (void)snprintf(path, sizeof path, "%s/%s", folder ? folder : "", name);
    FILE *file = folder ? fopen(path, "rb") : NULL;
    if (!file)
        return BYTES("");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    assert_int_equal(fclose(file), 0);
    return (struct span){bytes, size};
}

static void files_from_other_writers_are_read(void **state)
{
    if (data_file("win64python2.npy").size == 0)
        skip();
    assert_reads(*state, plain, data_file("win64python2.npy"), DTYPE_F64, "[2]", (double[]){1, 1});
    double counting[24];
    for (size_t i = 0; i < COUNT_OF(counting); i++)
        counting[i] = (double)i;
    assert_reads(*state, plain, data_file("example_f64_big_endian_fortran.npy"), DTYPE_F64, "[2,3,4]", counting);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        engine_test(json_is_found_behind_a_mark_and_white_space),
        engine_test(an_object_is_handed_over_as_text),
        engine_test(no_bytes_are_no_body_unless_they_are_raw),
        engine_test(other_formats_are_told_what_is_accepted),
        engine_test(raw_is_taken_as_it_comes),
        engine_test(raw_must_fill_its_shape),
        engine_test(a_bool_is_0_or_1),
        engine_test(npy_of_every_version_and_spelling_is_read),
        engine_test(npy_may_be_0_d_or_empty),
        engine_test(big_endian_npy_is_swapped),
        engine_test(fortran_order_becomes_c_order),
        engine_test(npy_that_holds_no_plain_numbers_is_refused),
        engine_test(damaged_npy_is_refused),
        engine_test(npy_must_agree_with_the_named_dtype),
        engine_test(too_much_is_refused_whether_sent_or_declared),
        engine_test(a_header_is_checked_against_the_length_before_room_is_sought),
        engine_test(a_body_must_be_as_long_as_it_said),
        engine_test(files_from_other_writers_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
