#include "daemon/query/check/aggregates.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/query/check/comparison.h"
#include "daemon/query/check/expression.h"
#include "daemon/query/check/fractions.h"
#include "daemon/query/check/top.h"
#include "daemon/query/check/values/strings.h"

struct shape rows_used(const struct checker *checker)
{
    if (checker->passing != COUNT_UNKNOWN && checker->graph.condition)
        return shape_flat(checker->passing);
    return checker->rows.dimensions > 0 ? checker->rows : shape_flat(checker->names->rows);
}

static bool has_rows(const struct checker *checker)
{
    return checker->rows.dimensions > 0 || checker->names->has_rows;
}

static bool axis_check(const struct checker *checker, const struct syntax *syntax, unsigned dimensions, unsigned *axis)
{
    int64_t given, count = dimensions;
    if (!integer_check(checker, syntax, "an axis", &given))
        return false;
    *axis = (unsigned)(given < 0 ? given + count : given);
    return (given >= -count && given < count) ||
           checker_refuse(checker, syntax->place, "there is no axis %" PRId64 " in a %u-D value", given, dimensions)
               .term;
}

/* ---- Aggregates ---- */

static bool axes_check(const struct checker *checker, const struct syntax *syntax, struct term_reduction *reduction)
{
    bool is_list = syntax->kind == SYNTAX_SEQUENCE;
    unsigned dimensions = reduction->shape.dimensions;
    uint32_t axes = 0;
    for (const struct syntax *item = is_list ? syntax->first : syntax; item; item = is_list ? item->next : NULL) {
        unsigned axis;
        if (!axis_check(checker, item, dimensions, &axis))
            return false;
        if (axes >> axis & 1)
            return checker_refuse(checker, item->place, "axis %u is given twice", axis).term;
        axes |= UINT32_C(1) << axis;
    }
    reduction->axes = (unsigned)__builtin_popcount(axes) == dimensions ? ALL_AXES : axes;
    return axes != 0 || checker_refuse(checker, syntax->place, "axis is an empty list; give at least one").term;
}

bool ddof_check(const struct checker *checker, const struct syntax *syntax, uint64_t *ddof)
{
    int64_t given;
    if (!integer_check(checker, syntax, "ddof", &given))
        return false;
    *ddof = (uint64_t)given;
    return given >= 0 || checker_refuse(checker, syntax->place, "ddof cannot be negative").term;
}

/* As in SQL, a value that is written out stands at every row. */
bool reduction_check(struct checker *checker, const struct arguments *call, struct term *x, struct term *y,
                     bool is_written, struct term_reduction *reduction)
{
    struct place place = checker->graph.place;
    struct shape rows = rows_used(checker);
    *reduction = (struct term_reduction){&checker->graph, .axes = ALL_AXES, .per_group = checker->keys != NULL,
                                         .omit_nan = checker->omit_nan};
    if (!broadcast_require(checker, (struct term * *[]){&x, &y}, 2, &reduction->shape))
        return false;
    bool at_every_row = reduction->shape.dimensions == 0 && (checker->keys || (is_written && has_rows(checker)));
    if (at_every_row)
        reduction->shape = rows;
    if (checker->keys && !shape_equal(&reduction->shape, &rows))
        return checker_refuse(checker, place, "%.*s takes values of the shape %s, but the keys have %" PRIu64 " rows",
                              QUOTED(place.text), shape_quote(&reduction->shape).text, rows.extents[0])
            .term;
    reduction->filters =
        rows_need_filter(checker) && (at_every_row || x->rows == ROWS_IN_PLACE || y->rows == ROWS_IN_PLACE);
    return (!call->keywords[KEYWORD_AXIS] || axes_check(checker, call->keywords[KEYWORD_AXIS], reduction)) &&
           (!call->keywords[KEYWORD_DDOF] || ddof_check(checker, call->keywords[KEYWORD_DDOF], &reduction->ddof));
}

static struct term *every_row(struct graph *graph)
{
    return term_constant(graph, (struct scalar){DTYPE_BOOL, .value.integer = 1});
}

struct term *rows_count(struct checker *checker)
{
    struct term_reduction reduction = {&checker->graph, checker->rows, ALL_AXES, .filters = true};
    return term_aggregate(&reduction, OP_COUNT, every_row(&checker->graph), NULL);
}

static struct value row_count_check(struct checker *checker, const struct arguments *call)
{
    struct graph *graph = &checker->graph;
    struct term *each = every_row(graph);
    struct term_reduction reduction;
    if (!has_rows(checker))
        return checker_refuse(checker, graph->place,
                              "count() needs a table, or arrays with the same number of rows; write count(NAME)");
    if (!reduction_check(checker, call, each, each, true, &reduction))
        return FAILED;
    return value_numeric(checker, reduction.filters || reduction.per_group
                                      ? term_aggregate(&reduction, OP_COUNT, each, NULL)
                                      : term_integer(graph, (int64_t)reduction.shape.extents[0]));
}

struct term *index_restore(struct checker *checker, const struct term *operand, struct term *index)
{
    struct graph *graph = &checker->graph;
    if (!index || operand->rows != ROWS_IN_PLACE || rows_need_filter(checker) || term_dimensions(operand) != 1)
        return index;
    struct term *row = term_make(graph, (struct definition){TERM_ROW, DTYPE_I64, .shape = &checker->rows});
    return term_gather(graph, term_filter(graph, row, checker->passing), index);
}

static struct value single_reduce(struct checker *checker, const struct term_reduction *reduction, unsigned op,
                                  struct value value)
{
    if (op == OP_MIN || op == OP_MAX) {
        struct term *rank = value_rank(checker, &value);
        return value_from_rank(checker, value, term_aggregate(reduction, op, rank, NULL));
    }
    if (op == OP_ARGMIN || op == OP_ARGMAX) {
        struct term *index = term_aggregate(reduction, op, value_rank(checker, &value), NULL);
        return value_numeric(checker, index_restore(checker, value.term, index));
    }
    if (op == OP_NUNIQUE)
        return value_numeric(checker, term_aggregate(reduction, op, value_rank(checker, &value), NULL));
    if (op == OP_FIRST || op == OP_LAST) {
        bool ready = value.type.kind != COLUMN_STRING || string_dictionary(checker, &value);
        return ready ? value_like(checker, value, term_aggregate(reduction, op, value.term, NULL)) : FAILED;
    }
    struct term *term = op == OP_COUNT ? value.term : number_require(checker, value);
    if (term && op_table[op].result == RESULT_BITS && term_is_float(term))
        return checker_refuse(checker, value.place, "%.*s is %s, and %.*s needs integers", QUOTED(value.place.text),
                              dtype_table[term->is.dtype].name, QUOTED(checker->graph.place.text));
    return value_numeric(checker, term_aggregate(reduction, op, term, NULL));
}

static struct term *pair_reduce(struct checker *checker, const struct term_reduction *reduction, unsigned op,
                                struct term *x, struct term *y)
{
    if (op == OP_DOT)
        return term_aggregate(reduction, op, x, y);
    struct term **faults = checker->faults;
    for (enum shortcut shortcut = 0; shortcut < SHORTCUT_COUNT; shortcut++)
        if (!checker->defers && !checker->avoids[shortcut] &&
            !(faults[shortcut] = term_fault(&checker->graph, shortcut)))
            return NULL;
    return op == OP_MEAN ? weighted_mean(reduction, x, y, faults[SHORTCUT_UNSCALED], faults[SHORTCUT_FACTORED])
                         : pair_moment(reduction, op, x, y, faults[SHORTCUT_UNSCALED]);
}

static struct value quantiles_reduce(struct checker *checker, const struct term_reduction *reduction,
                                     const struct arguments *call, struct value value)
{
    static const double half = 0.5;
    const struct syntax *q = call->code == OP_QUANTILE ? call->first->next : NULL;
    struct term *term = number_require(checker, value);
    if (!term)
        return FAILED;
    struct term *fractions = q ? fractions_check(checker, q) : term_table(&checker->graph, DTYPE_F64, &half, 1);
    return value_numeric(checker, term_quantiles(reduction, term, fractions, q && q->kind == SYNTAX_SEQUENCE));
}

static struct value operands_reduce(struct checker *checker, const struct arguments *call)
{
    const bool takes_quantiles = call->code == OP_QUANTILE || call->code == OP_MEDIAN;
    const struct syntax *second =
        call->count > 1 && !takes_quantiles ? call->first->next : call->keywords[KEYWORD_WEIGHTS];
    size_t reads = checker->reads;
    struct value x = expression_check(checker, call->first);
    struct value y = x.term && second ? expression_check(checker, second) : x;
    struct term_reduction reduction;
    if (!x.term || !y.term || !reduction_check(checker, call, x.term, y.term, checker->reads == reads, &reduction))
        return FAILED;
    if (second && (!number_require(checker, x) || !number_require(checker, y)))
        return FAILED;
    struct value result = second ? value_numeric(checker, pair_reduce(checker, &reduction, call->code, x.term, y.term))
                          : takes_quantiles ? quantiles_reduce(checker, &reduction, call, x)
                                            : single_reduce(checker, &reduction, call->code, x);
    if (x.term->rows != ROWS_UNRELATED || y.term->rows != ROWS_UNRELATED)
        result.term = term_mark(&checker->graph, result.term, ROWS_REARRANGED);
    return result;
}

struct value aggregate_check(struct checker *checker, const struct arguments *call)
{
    struct place place = checker->graph.place;
    checker->reads++;
    if (checker->in_key)
        return checker_refuse(checker, place, "a key cannot hold an aggregate, such as %s", call->name);
    if (checker->keys && checker->in_aggregate)
        return checker_refuse(checker, place, "with by, an aggregate cannot stand inside another, as %.*s does",
                              QUOTED(place.text));
    if (call->code == OP_COUNT && (call->count == 0 || syntax_is(call->first, TOKEN_STAR)))
        return row_count_check(checker, call);
    bool in_aggregate = checker->in_aggregate, in_indexed = checker->in_indexed;
    checker->in_aggregate = true;
    checker->in_indexed = false;
    struct value result = op_is_top(call->code) ? top_check(checker, call) : operands_reduce(checker, call);
    checker->in_aggregate = in_aggregate;
    checker->in_indexed = in_indexed;
    return result;
}

/* ---- Scans ---- */

/* What stands for a null, so that the scan passes over it. */
static struct scalar scan_identity(enum op op, enum dtype dtype)
{
    const struct dtype_entry *entry = &dtype_table[dtype];
    union wide value = {.integer = op == OP_PROD};
    if (entry->kind == KIND_FLOAT) {
        double greatest = dtype == DTYPE_F8E4M3 ? 448 : INFINITY;
        value.real = op == OP_MIN ? greatest : op == OP_MAX ? -greatest : op == OP_PROD;
    } else if (op == OP_MIN || op == OP_MAX) {
        uint64_t greatest =
            dtype == DTYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * entry->bytes + (entry->kind == KIND_SIGNED));
        value.natural = op == OP_MIN ? greatest : entry->kind == KIND_SIGNED && dtype != DTYPE_BOOL ? ~greatest : 0;
    }
    return (struct scalar){dtype, .value = value};
}

static struct term *scan_make(struct checker *checker, enum op op, struct term *term, unsigned axis)
{
    struct graph *graph = &checker->graph;
    if (!term)
        return NULL;
    bool has_nulls = term->may_be_null;
    struct term *data = term;
    if (has_nulls)
        data = term_binary(graph, OPERATION_COALESCE, term, term_constant(graph, scan_identity(op, term->is.dtype)));
    data = term_hold(graph, data);
    if (!data)
        return NULL;
    enum dtype dtype = engine_result_dtype(op, data->is.dtype, data->is.dtype);
    struct term *scanned =
        term_make(graph, (struct definition){TERM_SCAN, dtype, op, .omit_nan = checker->omit_nan,
                                             .number.natural = axis, .operands = {data}, data->is.shape});
    if (has_nulls)
        scanned = term_where(graph, term_unary(graph, OPERATION_IS_NULL, term), term_null(graph, dtype), scanned);
    return term_mark(graph, scanned, term->rows);
}

struct value along_rows_check(struct checker *checker, const struct arguments *call, unsigned *axis)
{
    *axis = 0;
    if (checker->keys || checker->in_key)
        return checker_refuse(checker, checker->graph.place,
                              "with by, %s%s may stand only in where, since it runs along the rows", call->name,
                              call->keywords[KEYWORD_WINDOW] ? " with a window" : "");
    struct value value = expression_check(checker, call->first);
    if (!value.term || !order_require(checker, value.term))
        return FAILED;
    if (term_dimensions(value.term) == 0)
        return checker_refuse(checker, value.place, "%.*s is a single value, and %s runs along an axis",
                              QUOTED(value.place.text), call->name);
    const struct syntax *given = call->keywords[KEYWORD_AXIS];
    return !given || axis_check(checker, given, term_dimensions(value.term), axis) ? value : FAILED;
}

struct value scan_check(struct checker *checker, const struct arguments *call)
{
    struct graph *graph = &checker->graph;
    unsigned axis;
    struct value value = along_rows_check(checker, call, &axis);
    if (!value.term)
        return FAILED;
    if (call->code == OP_MIN || call->code == OP_MAX) {
        struct term *rank = value_rank(checker, &value);
        return value_from_rank(checker, value, scan_make(checker, call->code, rank, axis));
    }
    struct term *term = number_require(checker, value);
    if (term && term_is_float(term))
        term = term_cast(graph, term, DTYPE_F64);
    return value_numeric(checker, scan_make(checker, call->code, term, axis));
}
