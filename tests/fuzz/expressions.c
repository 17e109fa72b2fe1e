/* A query's expressions, parsed, checked and run. An input's lines are `select`, `where` and `by`. */
#include <stdlib.h>

#include "daemon/formats/table/table.h"
#include "daemon/jobs/operands/table_operand.h"
#include "daemon/query/query.h"
#include "tests/fuzz/request.h"
#include "tests/fuzz/targets.h"

#define PATIENCE_SECONDS 0.05

static const char columns[] = "{\"i\": [1, null, -9223372036854775808, 4], \"u\": [0, 1, 18446744073709551615, 1],"
                              " \"x\": [0.5, \"NaN\", null, 1e300], \"b\": [true, false, null, true],"
                              " \"s\": [\"a\", \"\", null, \"ab\"], \"r\": [\"b\", \"a\", \"c\", null],"
                              " \"d\": [\"2031-01-14\", null, \"0001-01-01\", \"9999-12-31\"],"
                              " \"t\": [\"2031-01-14T00:00:00.5\", \"1969-12-31T23:59:59\", null, null]}";

static void array_put(const struct resources *resources, const char *name, enum dtype dtype, struct shape shape)
{
    static const union wide zeros[24];
    struct stored stored = {.shaped.shape = shape};
    struct error error;
    if (array_from_values(resources->engine, dtype, zeros, shape_count(&shape), LIFETIME_STORED, &stored.shaped.array,
                          &error) != STATUS_OK)
        abort();
    store_stamp(resources->store, &stored, 0);
    if (store_put(resources->store, name, &stored, NULL, &(struct change){.precondition = &(struct precondition){0}},
                  &error) != STATUS_OK)
        abort();
    stored_release(&stored);
}

/* It has a column `z` too, which is `t` in a zone. Arrays of the same names are stored beside it. */
static struct table *table_get(const struct resources *resources)
{
    static struct table *table;
    if (table)
        return table;
    struct operand operand = {FORM_OBJECT, {columns, sizeof columns - 1}};
    struct table *plain;
    struct error error;
    if (table_operand_load(resources, &operand, &(struct table_options){0}, &plain, &error) != STATUS_OK)
        abort();
    struct column all[16];
    memcpy(all, plain->columns, plain->column_count * sizeof *all);
    struct column *zoned = &all[plain->column_count];
    *zoned = zoned[-1];
    zoned->name = "z";
    zoned->type = column_type_timestamp(zoned->type.unit, "Europe/Oslo");
    struct table_parts parts = {plain->rows, plain->column_count + 1, .columns = all};
    if (table_create(resources->engine, &parts, &table, &error) != STATUS_OK)
        abort();
    table_release(plain);

    array_put(resources, "i", DTYPE_I16, (struct shape){1, {4}});
    array_put(resources, "x", DTYPE_F32, (struct shape){3, {3, 2, 4}});
    array_put(resources, "u", DTYPE_U64, (struct shape){2, {2, 1}});
    array_put(resources, "b", DTYPE_BOOL, (struct shape){2, {0, 4}});
    array_put(resources, "s", DTYPE_F64, (struct shape){0});
    return table;
}

static enum status lines_parse(struct query *query, struct span input, struct error *error)
{
    static const char *const labels[PART_COUNT] = {"select", "where", "by", "order"};
    for (enum query_part part = 0; part < PART_COUNT; part++) {
        const char *end = memchr(input.start, '\n', input.size);
        struct span line = {input.start, end ? (size_t)(end - input.start) : input.size};
        input = span_after(input, line.size + (end != NULL));
        if ((line.size > 0 || part == PART_SELECT) && query_parse(query, part, labels[part], line, error) != STATUS_OK)
            return error->status;
    }
    return STATUS_OK;
}

/* What the checker foretold is what the engine made. */
static void results_check(const struct query_results *results)
{
    for (const struct query_result *result = results->items; result < results->items + results->count; result++) {
        const struct column *column = &result->column;
        assert(array_dtype(column->values) == column->type.dtype);
        assert(array_count(column->values) == shape_count(&result->shape));
        assert(results->rows == COUNT_UNKNOWN || result->shape.dimensions == 0 ||
               result->shape.extents[0] == results->rows);
        assert((column->type.kind == COLUMN_STRING) == (column->dictionary != NULL));
        assert(column->type.kind == COLUMN_NUMBER ||
               column->type.dtype == (column->type.kind == COLUMN_TIMESTAMP ? DTYPE_I64 : DTYPE_I32));
    }
}

static void query_try(const struct resources *resources, struct table *table, struct span input)
{
    uint64_t memory_before = engine_describe_rank(resources->engine, 0).memory_used;
    struct query *query;
    struct query_results results;
    struct table *tabulated = NULL;
    struct error error;
    enum status status = query_create(resources->engine, &query, &error);
    if (status == STATUS_OK)
        status = lines_parse(query, input, &error);
    if (status == STATUS_OK && input.size % 3 == 0)
        query_limit(query, input.size % 5);
    if (status == STATUS_OK)
        status = query_bind(query, table, resources->store, (struct row_slice){.stop = INT64_MAX}, &error);
    if (status == STATUS_OK)
        status = query_run(query, input.size % 2, clock_now() + PATIENCE_SECONDS, &results, &error);
    if (status == STATUS_OK) {
        results_check(&results);
        status = query_tabulate(query, &results, &tabulated, &error);
    }
    refusal_check(status, &error);
    table_release(tabulated);
    query_destroy(query);
    assert(engine_describe_rank(resources->engine, 0).memory_used == memory_before);
}

void expression_fuzz(struct span input)
{
    const struct resources *resources = resources_get();
    query_try(resources, table_get(resources), input);
    query_try(resources, NULL, input);
}
