#include "tests/unit/fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/formats/input/body_reader.h"
#include "daemon/formats/matrix.h"

#define BANNER(words) "%%MatrixMarket matrix " words "\n"
#define REAL BANNER("coordinate real general")
#define INTEGER BANNER("coordinate integer general")

/* Each body is sent once for each of these, in chunks of random sizes up to it. */
static const size_t chunk_limits[] = {1, 3, 40, 5000, SIZE_MAX};

static const struct body_options dense = {.array = {.name = "data"}, .max_body = 1 << 30};
static const struct body_options sparse = {.array = {.name = "matrix"}, .max_body = 1 << 30, .wants_matrix = true};

static uint64_t random_below(uint64_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 24) % limit;
}

static enum status text_send(struct engine *engine, struct body_options options, const char *text, size_t chunk_limit,
                             struct body *body, struct error *error)
{
    size_t left = strlen(text);
    options.length = options.length == LENGTH_UNKNOWN ? LENGTH_UNKNOWN : left;
    struct body_reader *reader;
    enum status status = body_begin(engine, &options, &reader, error);
    while (status == STATUS_OK && left > 0) {
        size_t size = 1 + random_below(chunk_limit);
        struct span chunk = span_alone(text, size < left ? size : left);
        status = body_feed(reader, chunk.start, chunk.size, error);
        text += chunk.size;
        left -= chunk.size;
        span_free(chunk);
    }
    if (status == STATUS_OK)
        status = body_finish(reader, body, error);
    body_close(reader);
    return status;
}

static void assert_dense(struct engine *engine, const char *text, enum dtype dtype, const char *shape,
                         const void *values)
{
    for (size_t way = 0; way < COUNT_OF(chunk_limits); way++) {
        struct body body = {0};
        struct error error;
        assert_ok(text_send(engine, dense, text, chunk_limits[way], &body, &error), &error);
        assert_int_equal(body.kind, BODY_ARRAY);
        assert_array(&body.operand, dtype, shape, values);
    }
}

static void assert_part(const struct array *part, uint64_t count, const void *expected)
{
    assert_int_equal(array_count(part), count);
    size_t size = count * dtype_table[array_dtype(part)].bytes;
    void *read = malloc(size + 1);
    struct error error;
    assert_ok(array_read(part, 0, count, read, &error), &error);
    assert_memory_equal(read, expected, size);
    free(read);
}

struct csr {
    uint64_t rows, columns;
    const uint64_t *indptr;
    const uint32_t *indices;
    const double *values;
};

/* Releases the parts. */
static void assert_parts(struct matrix_parts *parts, struct csr expected)
{
    assert_int_equal(parts->rows, expected.rows);
    assert_int_equal(parts->columns, expected.columns);
    assert_part(parts->indptr, expected.rows + 1, expected.indptr);
    assert_part(parts->indices, expected.indptr[expected.rows], expected.indices);
    assert_part(parts->values, expected.indptr[expected.rows], expected.values);
    matrix_parts_release(parts);
}

static void assert_sparse(struct engine *engine, const char *text, struct csr expected)
{
    for (size_t way = 0; way < COUNT_OF(chunk_limits); way++) {
        struct body body = {0};
        struct error error;
        assert_ok(text_send(engine, sparse, text, chunk_limits[way], &body, &error), &error);
        assert_int_equal(body.kind, BODY_MATRIX);
        assert_parts(&body.parts, expected);
    }
}

static void assert_refuses(struct engine *engine, struct body_options options, const char *text, enum status expected,
                           const char *mention)
{
    for (size_t way = 0; way < COUNT_OF(chunk_limits); way++) {
        struct body body;
        struct error error;
        assert_refused(text_send(engine, options, text, chunk_limits[way], &body, &error), &error, expected, mention);
    }
}

static void entries_are_sorted_and_merged_and_keep_their_zeros(void **state)
{
    assert_sparse(*state, REAL "4 3 6\n3 3 1\n1 2 0\n3 1 2\n3 3 4\n1 1 5\n1 1 -5\n",
                  (struct csr){4, 3, (uint64_t[]){0, 2, 2, 4, 4}, (uint32_t[]){0, 1, 0, 2}, (double[]){0, 0, 2, 5}});
    assert_sparse(*state, REAL "2 4294967295 3\n2 4294967295 1\n2 1 2\n1 4294967295 3\n",
                  (struct csr){2, UINT32_MAX, (uint64_t[]){0, 1, 3}, (uint32_t[]){UINT32_MAX - 1, 0, UINT32_MAX - 1},
                               (double[]){3, 2, 1}});
    assert_sparse(*state, REAL "2 3 0", (struct csr){2, 3, (uint64_t[]){0, 0, 0}, (uint32_t[]){0}, (double[]){0}});
}

static void symmetries_are_mirrored_from_either_triangle(void **state)
{
    assert_dense(*state, BANNER("coordinate pattern symmetric") "2 2 2\n1 1\n2 1\n", DTYPE_F64, "[2,2]",
                 (double[]){1, 1, 1, 0});
    assert_dense(*state, BANNER("coordinate real hermitian") "2 2 1\n1 2 7\n", DTYPE_F64, "[2,2]",
                 (double[]){0, 7, 7, 0});
    assert_dense(*state, BANNER("coordinate integer skew-symmetric") "2 2 2\n2 1 3\n1 1 0\n", DTYPE_I64, "[2,2]",
                 (int64_t[]){0, -3, 3, 0});
}

static void arrays_come_a_column_at_a_time(void **state)
{
    const char *general = BANNER("array real general") "2 3\n1\n0\n-0\n4\n5\n6\n";
    assert_dense(*state, general, DTYPE_F64, "[2,3]", (double[]){1, -0.0, 5, 0, 4, 6});
    assert_sparse(*state, general,
                  (struct csr){2, 3, (uint64_t[]){0, 2, 4}, (uint32_t[]){0, 2, 1, 2}, (double[]){1, 5, 4, 6}});
    assert_dense(*state, BANNER("array integer symmetric") "3 3\n1\n2\n3\n4\n5\n6\n", DTYPE_I64, "[3,3]",
                 (int64_t[]){1, 2, 3, 2, 4, 5, 3, 5, 6});
    assert_dense(*state, BANNER("array integer skew-symmetric") "3 3\n1\n2\n3\n", DTYPE_I64, "[3,3]",
                 (int64_t[]){0, -1, -2, 1, 0, -3, 2, 3, 0});
    assert_dense(*state, BANNER("array real skew-symmetric") "0 0\n", DTYPE_F64, "[0,0]", NULL);
}

static void numbers_are_read_as_c_and_fortran_write_them(void **state)
{
    assert_dense(*state, BANNER("array real general") "9 1\n.5\n-2.\n+2.5D+02\n5d-1\n007\n-Inf\nNaN\n1e-999\n5e-324\n",
                 DTYPE_F64, "[9,1]", (double[]){0.5, -2, 250, 0.5, 7, -INFINITY, NAN, 0, 5e-324});
    assert_dense(*state, INTEGER "1.0 3e0 3\n+1 1 -9223372036854775808\n1.000e+00 2 9007199254740993.0\n01 3 1D3\n",
                 DTYPE_I64, "[1,3]", (int64_t[]){INT64_MIN, 9007199254740993, 1000});
}

static void layout_makes_no_difference(void **state)
{
    static char long_comment[20000];
    snprintf(long_comment, sizeof long_comment, "%s%%%15000s\r\n1 2 2\n1 1 3\n1 2 4\n", REAL, "x");
    const char *const texts[] = {
        "\xef\xbb\xbf\r\n %%matrixmarket MATRIX Coordinate REAL General \r\n%\r\n\r\n 1 2 2\r\n1\t1  3 \r\n\r\n1 2 4",
        "%MatrixMarket matrix coordinate double general\r1 2 2\r1 1 3% note\r % note\r1 2 4\r% end",
        long_comment,
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_dense(*state, texts[i], DTYPE_F64, "[1,2]", (double[]){3, 4});
}

static void many_entries_in_any_order_add_up(void **state)
{
    enum { ROWS = 70, COLUMNS = 300, ENTRIES = 10000 };
    static char text[20 * ENTRIES];
    static double cells[ROWS][COLUMNS];
    char *at = text + sprintf(text, "%s%d %d %d\n", REAL, ROWS, COLUMNS, ENTRIES);
    for (int i = 0; i < ENTRIES; i++) {
        int row = (int)random_below(ROWS), column = (int)random_below(COLUMNS), tenths = (int)random_below(1000);
        at += sprintf(at, "%d %d %de-1\n", row + 1, column + 1, tenths);
        cells[row][column] += tenths / 10.0;
    }
    assert_dense(*state, text, DTYPE_F64, "[70,300]", cells);
}

static void a_fault_names_its_line(void **state)
{
    static const struct {
        const char *text, *mention;
    } faults[] = {
        {BANNER("coordinate real"), "line 1: the banner needs five words, and has 4"},
        {BANNER("coordinate real general x"), "line 1: the banner needs five words, and has 6"},
        {BANNER("sparse real general"), "line 1: the banner's format is \"sparse\""},
        {BANNER("array pattern general"), "line 1: an array cannot be a pattern"},
        {BANNER("coordinate real general1 1 11 1 1"), "curl -T"},
        {REAL "% note\n", "line 2: the file ends before its size line"},
        {REAL "2 2\n", "line 2: the size line has 2 fields"},
        {REAL "2 -2 0\n", "line 2: the number of columns is \"-2\""},
        {REAL "2 2 0.5\n", "line 2: the number of entries is \"0.5\""},
        {BANNER("array real symmetric") "2 3\n", "line 2: a matrix with a symmetry is square"},
        {REAL "2 2 1\r\n\r\n\r\r0 1 1\n", "line 6: row 0 is outside"},
        {REAL "2 2 1\n1 3 1\n", "line 3: column 3 is outside"},
        {REAL "2 2 1\n18446744073709551617 1 1\n", "line 3: row 18446744073709551617 is outside"},
        {REAL "2 2 1\n1.5 1 1\n", "line 3: the row is \"1.5\""},
        {REAL "2 2 1\n1 1\n", "line 3: an entry is a row, a column and a value, and this has 2"},
        {REAL "2 2 1\n1 1 1 1\n", "line 3: an entry is a row, a column and a value, and this has 4"},
        {BANNER("coordinate pattern general") "2 2 1\n1 1 1\n", "line 3: a pattern's entry"},
        {BANNER("array real general") "2 1\n1 2\n", "line 3: an array's entry"},
        {REAL "2 2 1\n1 1 1,5\n", "line 3: the value \"1,5\" is not a number"},
        {REAL "2 2 1\n1 1\u00a01\n", "line 3: byte 4 is 0xc2"},
        {BANNER("array real general\x1a"), "line 1: byte 41 is 0x1a"},
        {REAL "2 2 1\n1 1 +-1\n", "line 3: the value \"+-1\" is not a number"},
        {REAL "2 2 1\n1 1 1D", "line 3: the value \"1D\" is not a number"},
        {REAL "2 2 1\n1 1 -", "line 3: the value \"-\" is not a number"},
        {REAL "2 2 1\n1 1 1D999\n", "line 3: the value 1D999 does not fit f64"},
        {INTEGER "2 2 1\n1 1 1.5\n", "line 3: the value 1.5 is not a whole number"},
        {INTEGER "2 2 1\n1 1 nan\n", "line 3: the value nan is not a whole number"},
        {INTEGER "2 2 1\n1 1 9223372036854775808\n", "line 3: the value 9223372036854775808 does not fit i64"},
        {BANNER("coordinate real skew-symmetric") "2 2 1\n2 2 1\n", "line 3: the diagonal"},
        {REAL "2 2 3\n1 1 1\n", "line 3: the file ends after 1 of the 3 entries that line 2"},
        {REAL "2 2 1\n1 1 1\n2 2 2", "line 4: there are more entries than the 1 that line 2"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        assert_refuses(*state, sparse, faults[i].text, STATUS_INVALID, faults[i].mention);
        assert_refuses(*state, dense, faults[i].text, STATUS_INVALID, faults[i].mention);
    }
    assert_refuses(*state, sparse, BANNER("array complex hermitian"), STATUS_UNSUPPORTED, "line 1: complex");
}

static void a_line_has_a_limit(void **state)
{
    static char text[5000];
    snprintf(text, sizeof text, "%s1 1 1\n1 1 %04092d\n", REAL, 7);
    assert_dense(*state, text, DTYPE_F64, "[1,1]", (double[]){7});
    snprintf(text, sizeof text, "%s1 1 1\n1 1 %04093d\n", REAL, 7);
    assert_refuses(*state, sparse, text, STATUS_INVALID, "line 3: the line is longer than 4096");
}

static void dense_integers_never_wrap(void **state)
{
    assert_refuses(*state, dense, INTEGER "1 2 2\n1 2 9223372036854775807\n1 2 1\n", STATUS_INVALID, "row 1, column 2");
    assert_refuses(*state, dense, BANNER("array integer skew-symmetric") "2 2\n-9223372036854775808\n", STATUS_INVALID,
                   "line 3");
}

static void a_header_is_held_to_the_limits(void **state)
{
    struct body_options chunked = sparse;
    chunked.length = LENGTH_UNKNOWN;
    assert_refuses(*state, sparse, REAL "1 4294967296 0\n", STATUS_TOO_LARGE, "line 2: 4294967296 columns");
    assert_refuses(*state, sparse, REAL "1 1 1e30\n", STATUS_TOO_LARGE, "line 2: 1e30 entries");
    assert_refuses(*state, sparse, BANNER("array real general") "4294967295 4294967295\n", STATUS_TOO_LARGE,
                   "max-body");
    assert_refuses(*state, sparse, REAL "9 9 1000\n", STATUS_INVALID, "line 2: 1000 entries are declared");
    assert_refuses(*state, chunked, REAL "9 9 100000000\n", STATUS_OUT_OF_MEMORY, "line 2");
    assert_refuses(*state, sparse, REAL "4000000000 1 0\n", STATUS_OUT_OF_MEMORY, "line 2");
    assert_refuses(*state, dense, REAL "10000 10000 0\n", STATUS_OUT_OF_MEMORY, "line 2: a dense array");
}

static void options_must_agree_with_the_file(void **state)
{
    struct body_options options = dense;
    options.content_type = "application/octet-stream";
    options.array.has_dtype = true;
    options.array.dtype = DTYPE_F64;
    assert_refuses(*state, options, INTEGER "1 1 0\n", STATUS_INVALID, "dtype is f64 but data holds i64");
    options.array.has_shape = true;
    options.array.shape = shape_flat(1);
    assert_refuses(*state, options, REAL "1 1 0\n", STATUS_INVALID, "the shape [1,1]");
    options.format = FORMAT_MTX;
    assert_refuses(*state, options, "\n1 1 0\n", STATUS_INVALID, "line 2: a Matrix Market file starts with a banner");
}

static enum status dense_convert(struct engine *engine, enum dtype dtype, struct shape shape, const void *values,
                                 struct matrix_parts *parts, struct error *error)
{
    struct shaped_array array = {.shape = shape};
    assert_ok(array_from_values(engine, dtype, values, shape_count(&shape), LIFETIME_STORED, &array.array, error),
              error);
    enum status status = matrix_parts_from_dense(engine, &array, "matrix", parts, error);
    array_release(array.array);
    return status;
}

static void a_dense_array_loses_only_its_zeros(void **state)
{
    struct matrix_parts parts;
    struct error error;
    const float values[] = {0, NAN, -0.0F, 0, 3, -4};
    assert_ok(dense_convert(*state, DTYPE_F32, (struct shape){2, {3, 2}}, values, &parts, &error), &error);
    assert_parts(&parts, (struct csr){3, 2, (uint64_t[]){0, 1, 1, 3}, (uint32_t[]){1, 0, 1}, (double[]){NAN, 3, -4}});
    assert_ok(dense_convert(*state, DTYPE_F32, (struct shape){2, {2, 0}}, values, &parts, &error), &error);
    assert_parts(&parts, (struct csr){2, 0, (uint64_t[]){0, 0, 0}, (uint32_t[]){0}, (double[]){0}});
    assert_refused(dense_convert(*state, DTYPE_F32, shape_flat(6), values, &parts, &error), &error, STATUS_INVALID,
                   "matrix has the shape [6]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        engine_test(entries_are_sorted_and_merged_and_keep_their_zeros),
        engine_test(symmetries_are_mirrored_from_either_triangle),
        engine_test(arrays_come_a_column_at_a_time),
        engine_test(numbers_are_read_as_c_and_fortran_write_them),
        engine_test(layout_makes_no_difference),
        engine_test(many_entries_in_any_order_add_up),
        engine_test(a_fault_names_its_line),
        engine_test(a_line_has_a_limit),
        engine_test(dense_integers_never_wrap),
        engine_test(a_header_is_held_to_the_limits),
        engine_test(options_must_agree_with_the_file),
        engine_test(a_dense_array_loses_only_its_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
