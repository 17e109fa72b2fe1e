#include "daemon/query/query.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/formats/utf8.h"
#include "daemon/query/check/aggregates.h"
#include "daemon/query/check/values/strings.h"
#include "daemon/query/order.h"
#include "daemon/query/plan/view.h"
#include "daemon/query/thin.h"

struct query {
    struct engine *engine;
    struct arena text_arena;
    size_t text_size;
    struct syntax parts[PART_COUNT];
    bool has_limit;
    uint64_t limit;
    uint32_t thin; /* 0 for none */
    struct table *table;
    struct names names;
    /* Of the latest plan. */
    struct arena plan_arena;
    struct checker checker;
    struct stages stages;
    struct ordered_arrays ordered;
    struct array *thinned_rows;
};

enum status query_create(struct engine *engine, struct query **created, struct error *error)
{
    struct arena arena = {0};
    struct query *query = *created = ARENA_NEW(&arena, struct query, 1, error);
    if (!query)
        return error->status;
    query->engine = engine;
    query->text_arena = arena;
    query->limit = UINT64_MAX;
    query->stages.graph = &query->checker.graph;
    return STATUS_OK;
}

void query_clear(struct query *query)
{
    stages_release(&query->stages);
    ordered_arrays_release(&query->ordered);
    array_release(query->thinned_rows);
    query->thinned_rows = NULL;
    strings_release(&query->checker);
    arena_release(&query->plan_arena);
    query->checker = (struct checker){0};
}

void query_destroy(struct query *query)
{
    if (!query)
        return;
    query_clear(query);
    names_release(&query->names);
    table_release(query->table);
    struct arena holding_query = query->text_arena;
    arena_release(&holding_query);
}

enum status query_parse(struct query *query, enum query_part part, const char *label, struct span text,
                        struct error *error)
{
    query->text_size += text.size;
    if (query->text_size > MAX_QUERY_BYTES)
        return fail(error, STATUS_INVALID, "a query holds at most %zu KiB of expressions; send it in parts",
                    MAX_QUERY_BYTES >> 10);
    if (!utf8_is_valid(text))
        return fail(error, STATUS_INVALID, "%s is not UTF-8, from byte %zu on", label, utf8_prefix(text).size + 1);
    struct clause *clause = ARENA_NEW(&query->text_arena, struct clause, 1, error);
    char *copy = clause ? arena_take(&query->text_arena, text.size + 1, error) : NULL;
    if (!copy)
        return error->status;
    snprintf(clause->label, sizeof clause->label, "%s", label);
    clause->text = (struct span){memcpy(copy, text.start, text.size), text.size};
    enum status status = syntax_parse(clause, part == PART_ORDER, &query->parts[part], &query->text_arena, error);
    if (status == STATUS_OK && part != PART_WHERE && query->parts[part].count > MAX_RESULTS)
        return fail(error, STATUS_INVALID, "a query has at most %d results, and as many keys; send it in parts",
                    MAX_RESULTS);
    return status;
}

void query_limit(struct query *query, uint64_t limit)
{
    query->has_limit = true;
    query->limit = limit;
}

void query_thin(struct query *query, uint32_t most)
{
    query->thin = most;
}

enum status query_bind(struct query *query, struct table *table, struct store *store, struct row_slice slice,
                       struct error *error)
{
    query->table = table ? table_retain(table) : NULL;
    query->names = (struct names){table, store, .slice = slice};
    return names_resolve(&query->names, query->parts, PART_COUNT, &query->text_arena, error);
}

const char *query_array_name(const struct query *query, size_t index)
{
    return index < query->names.count ? query->names.sorted[index] : NULL;
}

/* ---- Running ---- */

static enum status passing_count(struct query *query, struct error *error)
{
    struct term *count = rows_count(&query->checker);
    return count ? stages_run(&query->stages, &count, 1, error) : error->status;
}

static enum status outputs_run(struct query *query, const struct named_values *outputs, struct error *error)
{
    const size_t count = outputs->count + outputs->order_count;
    struct term **terms = ARENA_NEW(&query->plan_arena, struct term *, count, error);
    if (!terms)
        return error->status;
    for (size_t i = 0; i < count; i++)
        terms[i] = outputs->items[i].value.term;
    return stages_run(&query->stages, terms, count, error);
}

/* False unless another plan may not meet the fault. */
static bool fault_avoid(const struct query *query, struct checker *start)
{
    const struct term *faulted = query->stages.faulted;
    for (enum shortcut shortcut = 0; faulted && shortcut < SHORTCUT_COUNT; shortcut++)
        if (faulted == query->checker.faults[shortcut])
            return start->avoids[shortcut] = true;
    if (start->defers || !query->checker.may_defer)
        return false;
    return start->defers = true;
}

/* A plan may find that it needs the passing rows together, that a shortcut fails, or that it must defer. Each happens
 * once. */
static enum status plans_run(struct query *query, struct checker start, struct named_values *outputs,
                             struct error *error)
{
    struct checker *checker = &query->checker;
    struct stages *stages = &query->stages;
    for (;;) {
        query_clear(query);
        *checker = start;
        stages->faulted = NULL;
        enum status status = clauses_check(checker, query->parts, outputs);
        if (status == STATUS_OK)
            status = outputs_run(query, outputs, error);
        if (checker->needs_passing ||
            (status == STATUS_OK && checker->graph.condition && stages->passing == COUNT_UNKNOWN))
            status = passing_count(query, error);
        if (status == STATUS_OK && checker->needs_passing)
            start.passing = stages->passing;
        else if (status != STATUS_OVERFLOW || !fault_avoid(query, &start))
            return status;
    }
}

static struct query_result result_of(const struct query *query, const struct named_value *output)
{
    const struct value *value = &output->value;
    const struct term *term = value->term;
    struct query_result result = {
        {(char *)output->name, value->type, term->array.values, term->array.nulls, .dictionary = value->dictionary},
        stages_shape(&query->stages, term),
        term->is.kind == TERM_WINDOW && term_is_float(term),
    };
    result.column.type.dtype = term->is.dtype;
    return result;
}

/* Runs the keys alone, and adds those of the group that overflowed to the error. */
static void group_name(struct query *query, const struct named_values *outputs, struct error *error)
{
    struct named_values keys = {query->checker.graph.key_count, outputs->items, 0};
    uint64_t group = query->stages.faulted_row;
    struct error ignored;
    if (outputs_run(query, &keys, &ignored) != STATUS_OK)
        return;
    for (size_t i = 0; i < keys.count; i++) {
        struct column key = result_of(query, &keys.items[i]).column;
        union wide element;
        bool null = false;
        char room[TIME_TEXT_SIZE];
        if (array_read(key.values, group, 1, &element, &ignored) != STATUS_OK ||
            (key.nulls && array_read(key.nulls, group, 1, &null, &ignored) != STATUS_OK))
            return;
        struct span text = null ? (struct span){"null", 4} : column_format(&key, &element, 0, room);
        const char *quote = null || key.type.kind == COLUMN_NUMBER ? "" : "'";
        struct error cause = *error;
        error_set(error, cause.status, "%s%s %.80s = %s%.*s%s", cause.detail, i == 0 ? ". That group has" : ",",
                  key.name, quote, QUOTED(text), quote);
    }
}

/* The engine gives an index into what its job read, which may be the groups or the rows that passed. */
static enum status overflow_locate(struct query *query, const struct named_values *outputs, struct error *error)
{
    const struct term *term = query->stages.faulted;
    struct error cause = *error;
    if (term && term->is.per_group)
        group_name(query, outputs, error);
    else if (term && term_dimensions(term) > 0 && query->checker.passing != COUNT_UNKNOWN)
        error_set(error, cause.status, "%s. The index counts only the rows that pass where", cause.detail);
    return cause.status;
}

enum status query_run(struct query *query, bool omit_nan, double deadline, struct query_results *results,
                      struct error *error)
{
    struct stages *stages = &query->stages;
    *stages =
        (struct stages){stages->graph, query->engine, deadline, .passing = COUNT_UNKNOWN, .groups = COUNT_UNKNOWN};
    /* A result that is stored as it stands takes no job. */
    stages->report.dispatch = engine_describe_rank(query->engine, 0).uuid ? DISPATCH_LAUNCH : DISPATCH_CPU;
    struct checker start = {
        {&query->plan_arena, .error = error}, &query->names, deadline, omit_nan, .passing = COUNT_UNKNOWN};
    struct named_values outputs;
    enum status status = plans_run(query, start, &outputs, error);
    if (status != STATUS_OK)
        return status == STATUS_OVERFLOW ? overflow_locate(query, &outputs, error) : status;
    const size_t computed = outputs.count + outputs.order_count;
    *results = (struct query_results){
        outputs.count, ARENA_NEW(&query->plan_arena, struct query_result, computed, error),
        query->checker.graph.key_count, outputs.count == 1 && stages->groups == COUNT_UNKNOWN, .rows = stages->groups};
    if (!results->items)
        return error->status;
    for (size_t i = 0; i < computed; i++)
        results->items[i] = result_of(query, &outputs.items[i]);
    if ((outputs.order_count > 0 || query->has_limit) &&
        results_order(stages, &outputs, query->limit, results, &query->ordered, error) != STATUS_OK)
        return error->status;
    if (query->thin > 0 && results_thin(query, stages, query->thin, results, &query->thinned_rows, error) != STATUS_OK)
        return error->status;
    results->report = stages->report;
    for (size_t i = 0; i < results->count; i++)
        results->report.ranks |= array_ranks(results->items[i].column.values);
    results->report.count = query->checker.graph.condition ? stages->passing : rows_used(&query->checker).extents[0];
    return STATUS_OK;
}

/* ---- Results in other forms ---- */

/* The term borrows the result's arrays, so the one that made them must stay. */
static struct term *result_term(struct query *query, const struct query_result *result, struct error *error)
{
    query->checker.graph.error = error;
    return term_stored(&query->checker.graph, (struct nullable_array){result->column.values, result->column.nulls},
                       &result->shape);
}

enum status query_fill(struct query *query, struct query_result *result, struct scalar fill, struct error *error)
{
    if (result->nulls_are_nan && isnan(fill.value.real)) {
        result->column.nulls = NULL;
        return STATUS_OK;
    }
    struct graph *graph = &query->checker.graph;
    struct term *term = result_term(query, result, error);
    term = term_hold(graph, term_binary(graph, OPERATION_COALESCE, term, term_constant(graph, fill)));
    if (!term || stages_run(&query->stages, &term, 1, error) != STATUS_OK)
        return error->status;
    result->column.values = term->array.values;
    result->column.nulls = NULL;
    return STATUS_OK;
}

enum status query_numbers(struct query *query, const struct query_result *result, struct array **numbers,
                          struct error *error)
{
    struct query_result filled = *result;
    enum dtype dtype = result->column.type.dtype;
    struct scalar nan = {dtype_table[dtype].kind == KIND_FLOAT ? dtype : DTYPE_F64, .value.real = NAN};
    enum status status = result->column.nulls ? query_fill(query, &filled, nan, error) : STATUS_OK;
    *numbers = filled.column.values;
    return status;
}

enum status query_keep(struct query *query, const struct query_result *result, struct array **kept, struct error *error)
{
    struct array *values = result->column.values;
    union wide element;
    if (array_count(values) > 1)
        return array_share(values, kept, error);
    /* It may be on the host. */
    if (array_count(values) == 1 && array_read(values, 0, 1, &element, error) != STATUS_OK)
        return error->status;
    return array_from_values(query->engine, array_dtype(values), &element, array_count(values), LIFETIME_STORED, kept,
                             error);
}

static uint64_t result_width(const struct query_result *result)
{
    return result->shape.dimensions == 2 ? result->shape.extents[1] : 1;
}

/* For a result that no table can hold. */
static const char *layout_advice(const struct query_results *results, const struct query_result *result)
{
    if (result->column.type.kind != COLUMN_NUMBER)
        return "reshape it, or ask for JSON";
    if (results->is_single)
        return "reshape it, ask for JSON or npy, or store it as an array, with fill for any nulls";
    return results->count == 1 ? "give select as a string, for an array" : "ask for it alone, as an array";
}

static enum status layout_check(const struct query_results *results, struct table_parts *parts, struct error *error)
{
    const struct query_result *first = &results->items[0];
    *parts = (struct table_parts){.rows = first->shape.dimensions > 0 ? first->shape.extents[0] : 1};
    for (const struct query_result *result = first; result < first + results->count; result++) {
        const struct shape *shape = &result->shape;
        if (shape->dimensions > 2)
            return fail(error, STATUS_INVALID, "a table has no place for \"%.80s\", whose shape is %s; %s",
                        result->column.name, shape_quote(shape).text, layout_advice(results, result));
        if ((shape->dimensions == 0) != (first->shape.dimensions == 0) ||
            (shape->dimensions > 0 && shape->extents[0] != parts->rows))
            return fail(error, STATUS_INVALID,
                        "a table takes columns of one length, or scalars alone, but \"%.80s\" has the shape %s and "
                        "\"%.80s\" has %s; ask for JSON, or for each alone",
                        first->column.name, shape_quote(&first->shape).text, result->column.name,
                        shape_quote(shape).text);
        parts->column_count += result_width(result);
        if (parts->column_count > MAX_COLUMNS)
            return fail(error, STATUS_INVALID, "a table has at most %d columns, too few for \"%.80s\"; %s", MAX_COLUMNS,
                        result->column.name, layout_advice(results, result));
    }
    return STATUS_OK;
}

/* Sets the column's name, and gives the term of its values. */
static struct term *column_take(struct query *query, const struct query_result *result, uint64_t index,
                                struct column *column, struct error *error)
{
    struct graph *graph = &query->checker.graph;
    struct term *term = result_term(query, result, error);
    *column = result->column;
    if (result->shape.dimensions < 2)
        return term;
    size_t size = strlen(result->column.name) + sizeof ".18446744073709551615";
    if (!(column->name = arena_take(graph->arena, size, error)))
        return NULL;
    snprintf(column->name, size, "%s.%" PRIu64, result->column.name, index);
    struct indexing indexing = {shape_flat(result->shape.extents[0]), .axes = {{0, 1}}, .origin = {0, index}};
    return term_hold(graph, view_index(graph, term, &indexing));
}

enum status query_tabulate(struct query *query, const struct query_results *results, struct table **table,
                           struct error *error)
{
    struct table_parts parts;
    enum status status = layout_check(results, &parts, error);
    if (status != STATUS_OK)
        return status;
    struct column *columns = ARENA_NEW(&query->plan_arena, struct column, parts.column_count, error);
    struct term **terms = ARENA_NEW(&query->plan_arena, struct term *, parts.column_count, error);
    if (!columns || !terms)
        return error->status;
    for (size_t i = 0, made = 0; i < results->count; i++)
        for (uint64_t index = 0; index < result_width(&results->items[i]); index++, made++)
            if (!(terms[made] = column_take(query, &results->items[i], index, &columns[made], error)))
                return error->status;
    status = stages_run(&query->stages, terms, parts.column_count, error);
    for (size_t i = 0; i < parts.column_count; i++) {
        columns[i].values = terms[i]->array.values;
        columns[i].nulls = terms[i]->array.nulls;
    }
    parts.columns = columns;
    return status == STATUS_OK ? table_create(query->engine, &parts, table, error) : status;
}
