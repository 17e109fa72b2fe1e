#include "daemon/query/check/deferral.h"

#include "daemon/query/check/aggregates.h"
#include "daemon/query/check/windows.h"
#include "kernels/window.h"

struct term *deferral_take_operand(struct checker *checker, const struct syntax *syntax, struct term *term)
{
    struct graph *graph = &checker->graph;
    struct deferral *deferral = checker->deferral;
    const struct arguments *call = deferral ? deferral->call : NULL;
    if (!term || !call ||
        (syntax != call->first && syntax != call->keywords[KEYWORD_WEIGHTS] &&
         (call->count < 2 || syntax != call->first->next)))
        return term;
    struct term *faults = term_unary(graph, OPERATION_FAULTS, term);
    struct shape both;
    /* The call itself refuses operands that do not broadcast. */
    if (faults && deferral->faults && !shape_broadcast(deferral->faults->is.shape, faults->is.shape, &both))
        return term;
    deferral->faults = deferral->faults ? term_binary(graph, OPERATION_OR, deferral->faults, faults) : faults;
    return deferral->faults ? term_where(graph, faults, term_null(graph, term->is.dtype), term) : NULL;
}

/* The term, with a fault wherever the test is true. */
static struct term *fault_where(struct graph *graph, struct term *test, struct term *term)
{
    if (!term)
        return NULL;
    struct term *size = term_where(graph, test, term_real(graph, 0x1p64), term_real(graph, 0));
    return term_where(graph, term_cast(graph, size, term->is.dtype == DTYPE_U64 ? DTYPE_U64 : DTYPE_I64), term, term);
}

/* ---- Totals of integers ---- */

static struct term *estimate_of(struct graph *graph, struct definition is)
{
    if (is.code == OP_DOT) {
        struct term_reduction reduction = {
            graph, {.dimensions = is.bytes.size / sizeof(uint64_t)}, is.axes, is.filters, .per_group = is.per_group};
        if (is.bytes.size > 0)
            memcpy(reduction.shape.extents, is.bytes.start, is.bytes.size);
        return real_dot(&reduction, is.operands[0], is.operands[1]);
    }
    is.dtype = DTYPE_F64;
    is.operands[0] = term_cast(graph, is.operands[0], DTYPE_F64);
    if (is.kind != TERM_AGGREGATE)
        is.operands[0] = term_hold(graph, is.operands[0]);
    return is.operands[0] ? term_make(graph, is) : NULL;
}

/* A total that has wrapped is a multiple of 2^64 from the true one, and the estimate is far nearer than that. */
static struct term *overflows_of(struct graph *graph, struct term *total)
{
    struct term *error = term_binary(graph, OPERATION_SUBTRACT, estimate_of(graph, total->is), total);
    return term_with_real(graph, OPERATION_GT, term_unary(graph, OPERATION_ABS, error), 0x1p63);
}

/* ---- Faults of operands ---- */

/* The rows of a scan or a window that some fault has a part in. */
static struct term *faults_along(struct graph *graph, struct definition is, struct term *faults)
{
    struct window_size size = {0};
    if (is.kind == TERM_SCAN || is.code == OP_EWMA) {
        is = (struct definition){TERM_SCAN, .code = OP_MAX, .wraps = true, .number = is.number, .shape = is.shape};
    } else if (is.code != OP_SHIFT) {
        memcpy(&size, is.bytes.start, sizeof size);
        size = (struct window_size){size.rows, .min_count = 1};
        is.code = OP_MAX;
        is.bytes.start = (const char *)&size;
    }
    is.dtype = DTYPE_BOOL;
    is.operands[0] = term_hold(graph, faults);
    return is.operands[0] ? term_make(graph, is) : NULL;
}

/* A result with an axis of its own, such as a top's, faults as a whole. */
static struct term *faults_of_results(const struct deferral *deferral, const struct term *result)
{
    struct term_reduction reduction;
    struct term *faults = deferral->faults;
    if (!reduction_check(deferral->checker, deferral->call, faults, faults, false, &reduction))
        return NULL;
    struct term *each = term_aggregate(&reduction, OP_ANY, faults, NULL);
    if (!each || shape_equal(each->is.shape, result->is.shape))
        return each;
    reduction.axes = ALL_AXES;
    return term_aggregate(&reduction, OP_ANY, faults, NULL);
}

/* ---- A call ---- */

/* The jobs of calls within this one already wrap. */
static struct term *job_defer(struct graph *graph, struct term *term, struct term *rebuilt, void *context)
{
    struct deferral *deferral = context;
    struct definition is = term->is;
    const bool along_rows = is.kind == TERM_SCAN || is.kind == TERM_WINDOW;
    const bool may_overflow = !term_is_float(term) && (is.code == OP_SUM || is.code == OP_PROD || is.code == OP_DOT);
    if (is.wraps || !(along_rows || (is.kind == TERM_AGGREGATE && may_overflow)))
        return rebuilt;
    is.wraps = true;
    struct term *job = term_make(graph, is), *result = job;
    if (job && may_overflow)
        result = fault_where(graph, overflows_of(graph, job), job);
    deferral->along_rows |= along_rows;
    return along_rows && deferral->faults ? fault_where(graph, faults_along(graph, is, deferral->faults), result)
                                          : result;
}

struct value deferral_check(struct checker *checker, const struct arguments *call,
                            struct value (*check)(struct checker *checker, const struct arguments *call))
{
    struct deferral deferral = {checker, call, .faults = NULL}, *outer = checker->deferral;
    checker->deferral = &deferral;
    struct value value = check(checker, call);
    checker->deferral = outer;
    value.term = term_rewrite(&checker->graph, value.term, job_defer, &deferral);
    /* A shift alone makes no use of the operand at its own row. */
    if (value.term && deferral.faults && check != shift_check)
        value.term =
            fault_where(&checker->graph,
                        deferral.along_rows ? deferral.faults : faults_of_results(&deferral, value.term), value.term);
    return value;
}
