/* What queries rely on and no reply shows: that a table's arrays lie alike, and how dictionaries share and sort. */
#include "tests/unit/fixture.h"

#include <math.h>
#include <stdio.h>

#include "daemon/formats/table/row_reader.h"
#include "daemon/formats/table/table_append.h"
#include "daemon/formats/table/table_builder.h"

static struct error error;

static struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

/* ---- Placement ---- */

static bool is_null(uint64_t row)
{
    return row % 5000 == 4999;
}

/* Row r has r % 100 as an i8, and r or a null as an f64. */
static struct table *rows_make(struct engine *engine, uint64_t first, uint64_t count, uint64_t expected)
{
    struct table_builder *builder;
    struct column_builder *narrow, *wide;
    struct column_type types[] = {column_type_number(DTYPE_I8), column_type_number(DTYPE_F64)};
    assert_ok(table_builder_open(engine, &(struct table_options){0}, &builder, &error), &error);
    assert_ok(table_builder_declare(builder, span_of("narrow"), &narrow, &error), &error);
    assert_ok(table_builder_declare(builder, span_of("wide"), &wide, &error), &error);
    assert_ok(column_builder_set_type(narrow, &types[0], &error), &error);
    assert_ok(column_builder_set_type(wide, &types[1], &error), &error);
    assert_ok(table_builder_check(builder, expected, &error), &error);
    for (uint64_t row = first; row < first + count; row++) {
        assert_ok(column_builder_add_value(narrow, (union wide){.natural = row % 100}, &error), &error);
        assert_ok(column_builder_add(wide, &(double){(double)row}, &(uint8_t){is_null(row)}, 1, &error), &error);
    }
    struct table *table;
    assert_ok(table_builder_finish(builder, count, &table, &error), &error);
    table_builder_close(builder);
    return table;
}

static void assert_rows(const struct table *table, uint64_t first)
{
    struct placement placement = array_placement(table->columns[0].values);
    assert_true(placement.ranks != 0 && array_lies_at(table->columns[1].values, &placement));
    assert_true(!table->columns[1].nulls || array_lies_at(table->columns[1].nulls, &placement));
    struct row_reader reader;
    uint64_t nulls = 0, wrong = 0;
    assert_ok(row_reader_open(&reader, table->columns, 2, table->rows, &error), &error);
    do {
        assert_ok(row_reader_next(&reader, &error), &error);
        const struct column_batch *narrow = &reader.batches[0], *wide = &reader.batches[1];
        for (uint64_t i = 0, row = first + reader.first; i < reader.count; i++, row++) {
            nulls += is_null(row);
            wrong += ((const uint8_t *)narrow->values)[i] != row % 100 ||
                     ((const double *)wide->values)[i] != (is_null(row) ? 0 : (double)row) ||
                     (wide->nulls && wide->nulls[i]) != is_null(row);
        }
    } while (reader.count > 0);
    assert_int_equal(reader.first, table->rows);
    assert_int_equal(wrong, 0);
    assert_int_equal(table->columns[1].null_count, nulls);
    row_reader_close(&reader);
}

static int ranks_open(void **state)
{
    struct engine_options options = {
        .devices = "cpu,cpu,cpu", .park_after = INFINITY, .shard_min = 16 << 10, .cpu_threads = 1};
    return engine_open(&options, (struct engine **)state, &error) != STATUS_OK;
}

static int ranks_close(void **state)
{
    engine_close_empty(*state);
    return 0;
}

static void columns_lie_alike_whatever_rows_were_expected(void **state)
{
    const uint64_t rows = 300000, expectations[] = {COUNT_UNKNOWN, rows, 10, 2 * rows};
    for (size_t i = 0; i < COUNT_OF(expectations); i++) {
        struct table *table = rows_make(*state, 0, rows, expectations[i]), *slice;
        assert_int_equal(table_ranks(table), 7);
        assert_rows(table, 0);
        assert_ok(table_slice(table, 99999, 7000, &slice, &error), &error);
        assert_rows(slice, 99999);
        table_release(slice);
        table_release(table);
    }
}

/* The table grows past shard-min, gains and loses its nulls, and shrinks again. */
static void columns_stay_alike_through_appends(void **state)
{
    struct table *table = rows_make(*state, 0, 1, 1);
    for (uint64_t step = 0, end = 1; step < 120; step++) {
        uint64_t added = step % 7 * 70, most = step < 60 ? UINT64_MAX : step < 100 ? 3000 : 100;
        uint64_t kept = table->rows + added < most ? table->rows + added : most;
        struct table *more = rows_make(*state, end, added, added), *longer;
        bool recoded;
        assert_ok(table_append(table, more, kept, &longer, &recoded, &error), &error);
        assert_rows(longer, end + added - kept);
        assert_rows(table, end - table->rows);
        end += added;
        table_release(more);
        table_release(table);
        table = longer;
    }
    table_release(table);
}

/* ---- Dictionaries ---- */

static int32_t add(struct dictionary *dictionary, const char *text)
{
    int32_t code;
    assert_ok(dictionary_add(dictionary, span_of(text), &code, &error), &error);
    return code;
}

static void two_extensions_of_a_dictionary_do_not_see_each_other(void **state)
{
    (void)state;
    struct dictionary *base, *left, *right;
    assert_ok(dictionary_create(&base, &error), &error);
    add(base, "shared");
    assert_ok(dictionary_extend(base, &left, &error), &error);
    assert_ok(dictionary_extend(base, &right, &error), &error);
    assert_int_equal(add(left, "left"), 1);
    assert_ptr_equal(dictionary_texts(left).bytes, dictionary_texts(base).bytes);
    assert_int_equal(add(right, "right"), 1);
    assert_int_equal(add(right, "left"), 2);
    assert_int_equal(dictionary_find(base, span_of("left")), -1);
    int32_t codes[3];
    dictionary_find_many(left, (struct span[]){span_of("left"), span_of("right"), span_of("shared")}, 3, codes);
    assert_memory_equal(codes, ((int32_t[]){1, -1, 0}), sizeof codes);
    dictionary_release(base);
    dictionary_release(left);
    dictionary_release(right);
}

static void each_extension_sorts_by_bytes(void **state)
{
    (void)state;
    static const char *const starts[] = {"", "\xc3\xa5", "a start that is longer than a sort key "};
    struct dictionary *dictionary, *longer;
    assert_ok(dictionary_create(&dictionary, &error), &error);
    for (unsigned round = 0, n = 0; round < 6; round++) {
        char text[64], previous[64] = "";
        for (unsigned i = 0; i < round * 100; i++, n++) {
            snprintf(text, sizeof text, "%s%u", starts[n % 3], n * 7919 % 1000);
            add(dictionary, text);
        }
        struct dictionary_order order;
        assert_ok(dictionary_sort(dictionary, &order, &error), &error);
        for (uint32_t rank = 0; rank < dictionary_count(dictionary); rank++) {
            struct span known = dictionary_text(dictionary, order.codes[rank]);
            snprintf(text, sizeof text, "%.*s", (int)known.size, known.start);
            assert_true(strcmp(previous, text) < 0);
            assert_int_equal(order.ranks[order.codes[rank]], rank);
            assert_int_equal(dictionary_count_below(dictionary, order, known), rank);
            memcpy(previous, text, sizeof text);
        }
        assert_ok(dictionary_extend(dictionary, &longer, &error), &error);
        dictionary_release(dictionary);
        dictionary = longer;
    }
    dictionary_release(dictionary);
}

static void only_utf8_is_taken(void **state)
{
    (void)state;
    static const char *const wrong[] = {"\x80",      "\xc0\xaf",         "\xe0\x9f\xbf",    "\xed\xa0\x80",
                                        "a\xe2\x82", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80"};
    struct dictionary *dictionary;
    int32_t code;
    assert_ok(dictionary_create(&dictionary, &error), &error);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_refused(dictionary_add(dictionary, span_of(wrong[i]), &code, &error), &error, STATUS_INVALID, "UTF-8");
    assert_int_equal(add(dictionary, "\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\xf0\x90\x80\x80\xf4\x8f\xbf\xbf"), 0);
    dictionary_release(dictionary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(columns_lie_alike_whatever_rows_were_expected, ranks_open, ranks_close),
        cmocka_unit_test_setup_teardown(columns_stay_alike_through_appends, ranks_open, ranks_close),
        cmocka_unit_test(two_extensions_of_a_dictionary_do_not_see_each_other),
        cmocka_unit_test(each_extension_sorts_by_bytes),
        cmocka_unit_test(only_utf8_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
