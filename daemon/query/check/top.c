#include "daemon/query/check/top.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/query/check/aggregates.h"
#include "daemon/query/check/comparison.h"
#include "daemon/query/check/expression.h"
#include "daemon/query/plan/view.h"

/* Up to here, k may be more than there are values. */
#define MAX_PADDED_K (INT64_C(1) << 20)

/* Gives the shape of the axes that are not reduced, and the length of each sequence. */
static struct shape axes_split(const struct term_reduction *reduction, uint64_t *length)
{
    struct shape kept = {0};
    *length = 1;
    for (unsigned axis = 0; axis < reduction->shape.dimensions; axis++)
        if (reduction->axes >> axis & 1)
            *length *= reduction->shape.extents[axis];
        else
            kept.extents[kept.dimensions++] = reduction->shape.extents[axis];
    return kept;
}

static bool k_check(const struct checker *checker, const struct syntax *syntax, uint64_t length, uint64_t *k)
{
    int64_t given, most = checker->keys ? MAX_GROUP_K : MAX((int64_t)length, MAX_PADDED_K);
    if (!integer_check(checker, syntax, "k", &given))
        return false;
    *k = (uint64_t)given;
    return (given >= 1 && given <= most) ||
           checker_refuse(checker, syntax->place, "%sk must be from 1 to %" PRId64 ", not %" PRId64,
                          checker->keys ? "with by, " : "", most, given)
               .term;
}

/* A row that does not pass becomes a null, so the others keep their places. */
static struct term *sequences_hold(const struct term_reduction *reduction, struct term *term)
{
    struct graph *graph = reduction->graph;
    if (reduction->filters)
        term = term_where(graph, graph->condition, term, term_null(graph, term->is.dtype));
    if (term && term_dimensions(term) < reduction->shape.dimensions)
        term = view_index(graph, term, &(struct indexing){.shape = reduction->shape});
    return term_hold(graph, term);
}

static struct term *top_make(struct checker *checker, const struct arguments *call,
                             const struct term_reduction *reduction, struct term *term)
{
    struct graph *graph = &checker->graph;
    uint64_t length, k;
    struct shape shape = axes_split(reduction, &length);
    if (!term || !k_check(checker, call->first->next, length, &k))
        return NULL;
    shape.extents[shape.dimensions++] = k;
    if (!shape_is_countable(&shape))
        return checker_refuse(checker, graph->place,
                              "%.*s has the shape %s, which is more elements than can be counted",
                              QUOTED(graph->place.text), shape_quote(&shape).text)
            .term;
    struct definition is = {TERM_TOP,
                            op_gives_index(call->code) ? DTYPE_I64 : term->is.dtype,
                            call->code,
                            .omit_nan = reduction->omit_nan,
                            .number.natural = k,
                            .operands = {term},
                            &shape};
    if (reduction->per_group) {
        is.kind = TERM_AGGREGATE;
        is.filters = reduction->filters;
        is.per_group = true;
        is.bytes = (struct span){(const char *)reduction->shape.extents, sizeof *reduction->shape.extents};
        return term_make(graph, is);
    }
    if (shape_count(&shape) == 0)
        return view_index(graph, term_null(graph, is.dtype), &(struct indexing){.shape = shape});
    is.axes = reduction->axes;
    is.operands[0] = sequences_hold(reduction, term);
    return is.operands[0] ? term_make(graph, is) : NULL;
}

struct value top_check(struct checker *checker, const struct arguments *call)
{
    size_t reads = checker->reads;
    struct value x = expression_check(checker, call->first);
    struct term_reduction reduction;
    if (!x.term || !reduction_check(checker, call, x.term, x.term, checker->reads == reads, &reduction))
        return FAILED;
    struct term *top = top_make(checker, call, &reduction, value_rank(checker, &x));
    struct value result = op_gives_index(call->code) ? value_numeric(checker, index_restore(checker, x.term, top))
                                                     : value_from_rank(checker, x, top);
    if (checker->graph.condition && !reduction.per_group)
        result.term = term_mark(&checker->graph, result.term, ROWS_REARRANGED);
    return result;
}
