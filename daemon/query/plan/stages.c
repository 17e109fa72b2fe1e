#include "daemon/query/plan/stages.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/query/plan/lowering.h"
#include "daemon/query/plan/view.h"
#include "kernels/sum_parts.h"
#include "kernels/window.h"

/* The terms that one call of the engine computes. */
struct job {
    struct stages *stages;
    struct term **terms;
    size_t count;
    struct shape shape; /* of the rows that it reads */
    struct lowering lowering;
    struct selection selection;
    struct program_fault fault;
    struct nullable_array *results;
};

static bool term_groups(const struct term *term)
{
    return term->is.per_group && term->is.kind >= TERM_AGGREGATE;
}

struct shape stages_shape(const struct stages *stages, const struct term *term)
{
    const struct shape *own = term->is.shape;
    if (term->is.per_group)
        return (struct shape){.dimensions = 1 + own->dimensions, .extents = {stages->groups, own->extents[0]}};
    return term->is.kind == TERM_COPY && term->is.filters ? shape_flat(array_count(term->array.values)) : *own;
}

/* An aggregate keeps the shape that it reduces in its bytes, since its operand may be a constant. */
static struct shape rows_read_by(const struct stages *stages, const struct term *term)
{
    if (term->is.kind < TERM_AGGREGATE)
        return term->is.per_group ? stages_shape(stages, term) : *term->is.operands[0]->is.shape;
    struct shape shape = {.dimensions = term->is.bytes.size / sizeof(uint64_t)};
    if (shape.dimensions > 0)
        memcpy(shape.extents, term->is.bytes.start, term->is.bytes.size);
    return shape;
}

/* ---- Jobs that run a program ---- */

static enum status copies_run(struct job *job, struct error *error)
{
    node_id *nodes = ARENA_NEW(job->stages->graph->arena, node_id, job->count, error);
    for (size_t i = 0; i < job->count; i++)
        if (!nodes || lowering_add(&job->lowering, job->terms[i]->is.operands[0], &nodes[i], error) != STATUS_OK)
            return error->status;
    return engine_evaluate(&job->selection, nodes, job->count, job->results, &job->stages->report, &job->fault, error);
}

/* Of the job's first terms. */
static struct aggregate *aggregates_lower(const struct job *job, size_t count, struct error *error)
{
    struct aggregate *aggregates = ARENA_NEW(job->stages->graph->arena, struct aggregate, count, error);
    for (size_t i = 0; aggregates && i < count; i++) {
        const struct definition *is = &job->terms[i]->is;
        aggregates[i] =
            (struct aggregate){is->code, .omit_nan = is->omit_nan,
                               .ddof = is->wraps && !term_is_float(job->terms[i]) ? DDOF_WRAPS : is->number.natural};
        if (is->code == OP_QUANTILE)
            aggregates[i].fractions = (const double *)is->operands[2]->is.bytes.start;
        if (lowering_add(&job->lowering, is->operands[0], &aggregates[i].node, error) != STATUS_OK ||
            lowering_add(&job->lowering, is->operands[1], &aggregates[i].other, error) != STATUS_OK)
            return NULL;
    }
    return aggregates;
}

static enum status aggregates_run(struct job *job, struct error *error)
{
    struct aggregate *aggregates = aggregates_lower(job, job->count, error);
    if (!aggregates)
        return error->status;
    return (op_is_order_statistic(aggregates->op) ? engine_order_aggregate : engine_aggregate)(
        &job->selection, job->terms[0]->is.axes, aggregates, job->count, job->results, &job->stages->report,
        &job->fault, error);
}

/* The aggregates come before the keys among the job's terms. */
static enum status groups_run(struct job *job, struct error *error)
{
    const struct graph *graph = job->stages->graph;
    struct group_key *keys = ARENA_NEW(graph->arena, struct group_key, graph->key_count, error);
    struct nullable_array *values = ARENA_NEW(graph->arena, struct nullable_array, graph->key_count, error);
    for (size_t i = 0; i < graph->key_count; i++) {
        if (!keys || !values || lowering_add(&job->lowering, graph->keys[i].term, &keys[i].node, error) != STATUS_OK)
            return error->status;
        keys[i].bound = graph->keys[i].bound;
    }
    struct groups_request request = {job->selection, keys, graph->key_count, NULL, 0};
    while (request.aggregate_count < job->count && job->terms[request.aggregate_count]->is.kind == TERM_AGGREGATE)
        request.aggregate_count++;
    request.aggregates = aggregates_lower(job, request.aggregate_count, error);
    if (!request.aggregates ||
        engine_group(&request, values, job->results, &job->stages->report, &job->fault, error) != STATUS_OK)
        return error->status;

    job->stages->groups = array_count(values[0].values);
    for (size_t i = request.aggregate_count; i < job->count; i++) {
        struct nullable_array *key = &values[job->terms[i]->is.number.natural];
        job->results[i] = *key;
        *key = (struct nullable_array){0};
    }
    for (size_t i = 0; i < graph->key_count; i++)
        nullable_array_release(&values[i]);
    return STATUS_OK;
}

static enum status overflow_place(struct stages *stages, const struct term *term, struct error *error)
{
    struct error cause = *error;
    stages->faulted = term;
    place_refuse(term->place, error, "in %.*s, %s", QUOTED(term->place.text), cause.detail);
    return error->status = STATUS_OVERFLOW;
}

static enum status program_run(struct job *job, struct error *error)
{
    struct stages *stages = job->stages;
    const struct term *first = job->terms[0];
    job->lowering = (struct lowering){stages->graph, stages->engine, &job->shape, NULL};
    job->results = ARENA_NEW(stages->graph->arena, struct nullable_array, job->count, error);
    if (!job->results || lowering_begin(&job->lowering, error) != STATUS_OK)
        return error->status;
    job->selection = (struct selection){job->lowering.program, NO_NODE, stages->deadline};
    enum status status = lowering_add(&job->lowering, first->is.filters ? stages->graph->condition : NULL,
                                      &job->selection.condition, error);
    if (status == STATUS_OK)
        status = term_groups(first)            ? groups_run(job, error)
                 : first->is.kind == TERM_COPY ? copies_run(job, error)
                                               : aggregates_run(job, error);
    program_destroy(job->lowering.program);
    stages->faulted_row =
        job->fault.row /
        (first->is.per_group && job->shape.dimensions > 1 && job->fault.row > 0 ? job->shape.extents[1] : 1);
    if (status == STATUS_OVERFLOW)
        return overflow_place(stages, (job->fault.in_aggregate ? job->terms : stages->graph->terms)[job->fault.label],
                              error);
    for (size_t i = 0; status == STATUS_OK && i < job->count; i++)
        job->terms[i]->array = job->results[i];
    if (status == STATUS_OK && first->is.filters)
        stages->passing = stages->report.count;
    return status;
}

/* ---- The other jobs ---- */

static struct segments segments_along(const struct term *term)
{
    const struct shape *shape = term->is.shape;
    uint64_t along = term->is.number.natural;
    struct segments segments = {.outer = 1, .length = shape->extents[along], .inner = 1};
    for (unsigned axis = 0; axis < shape->dimensions; axis++)
        if (axis != along)
            *(axis < along ? &segments.outer : &segments.inner) *= shape->extents[axis];
    return segments;
}

static enum status window_run(struct stages *stages, struct term *term, struct error *error)
{
    struct window_request request = {term->is.operands[0]->array, segments_along(term), term->is.code,
                                     .omit_nan = term->is.omit_nan, .deadline = stages->deadline};
    memcpy(&request.size, term->is.bytes.start, sizeof request.size);
    if (term->is.wraps && request.op == OP_SUM)
        request.size.ddof = DDOF_WRAPS;
    enum status status = engine_window(&request, &term->array, &stages->report, error);
    return status == STATUS_OVERFLOW ? overflow_place(stages, term, error) : status;
}

static enum status scan_run(struct stages *stages, struct term *term, struct error *error)
{
    struct segments segments = segments_along(term);
    struct scan_request request = {
        .data = term->is.operands[0]->array.values,
        .op = term->is.code,
        .omit_nan = term->is.omit_nan,
        .wraps = term->is.wraps,
        .lifetime = LIFETIME_STORED,
        .deadline = stages->deadline,
        .segments = term_dimensions(term) > 1 ? &segments : NULL,
    };
    struct scan_result scanned;
    enum status status = engine_scan(&request, &scanned, error);
    if (status != STATUS_OK)
        return status == STATUS_OVERFLOW ? overflow_place(stages, term, error) : status;
    term->array.values = scanned.array;
    stages->report.ranks |= scanned.report.ranks;
    stages->report.dispatch = scanned.report.dispatch;
    stages->report.queue_seconds += scanned.report.queue_seconds;
    stages->report.compute_seconds += scanned.report.compute_seconds;
    return STATUS_OK;
}

static enum status bits_run(const struct stages *stages, struct term *term, struct error *error)
{
    const struct array *from = term->is.operands[0]->array.values;
    struct placement placement = placement_choose(stages->engine, array_count(from), sizeof(int64_t));
    enum status status = array_allocate(stages->engine, DTYPE_I64, &placement, &term->array.values, error);
    return status == STATUS_OK ? array_copy(term->array.values, 0, from, 0, array_count(from), error) : status;
}

static enum status sum_parts_run(struct stages *stages, struct term *term, struct error *error)
{
    const struct shape *shape = term->is.operands[0]->is.shape;
    struct strided_array layout;
    struct array *whole = view_layout(term->is.operands[0], shape, &layout)->array.values;
    struct sum_parts_request request = {NULL, {NULL, 1, 1, 1}, term->is.omit_nan, stages->deadline};
    struct segments *segments = &request.segments;
    for (unsigned axis = 0; axis < shape->dimensions; axis++)
        *(term->is.axes >> axis & 1 ? &segments->length
          : term->is.axes >> axis   ? &segments->outer
                                    : &segments->inner) *= shape->extents[axis];
    enum status status = array_slice(whole, layout.first, shape_count(shape), &request.data, error);
    if (status == STATUS_OK)
        status = engine_sum_parts(&request, &term->array.values, &stages->report, error);
    array_release(request.data);
    return status;
}

/* Moves the reduced axes last. A view that did so would take a task for each sequence on each rank. */
static enum status sequences_arrange(struct stages *stages, const struct definition *top, struct array *data,
                                     struct array **arranged, struct error *error)
{
    const struct shape *shape = top->operands[0]->is.shape;
    unsigned order[MAX_DIMENSIONS], count = 0;
    for (unsigned reduced = 0; reduced <= 1; reduced++)
        for (unsigned axis = 0; axis < shape->dimensions; axis++)
            if ((top->axes >> axis & 1) == reduced)
                order[count++] = axis;
    const struct permute_request request = {data, shape->dimensions, shape->extents, order, stages->deadline};
    return data ? engine_permute(&request, arranged, &stages->report, error) : STATUS_OK;
}

/* Values and their indices come of one job. */
static enum status top_run(const struct job *job, struct error *error)
{
    const struct definition *is = &job->terms[0]->is;
    struct top_request request = {
        {0},
        shape_count(is->shape) / is->number.natural,
        NULL,
        is->number.natural,
        op_wants_smallest(is->code),
        is->omit_nan,
        job->stages->deadline,
        .output = job->count > 1 ? TOP_GIVES_BOTH : op_top_output(is->code),
    };
    const struct nullable_array *operand = &is->operands[0]->array;
    struct indexed_values best = {0};
    enum status status = sequences_arrange(job->stages, is, operand->values, &request.data.values, error);
    if (status == STATUS_OK)
        status = sequences_arrange(job->stages, is, operand->nulls, &request.data.nulls, error);
    if (status == STATUS_OK)
        status = engine_top(&request, &best, &job->stages->report, error);
    indexed_values_release(&request.data);
    for (size_t i = 0; i < job->count && status == STATUS_OK; i++)
        job->terms[i]->array = indexed_values_take(&best, op_gives_index(job->terms[i]->is.code));
    indexed_values_release(&best);
    return status;
}

static enum status job_run(struct job *job, struct error *error)
{
    struct stages *stages = job->stages;
    struct term *term = job->terms[0];
    switch (term->is.kind) {
    case TERM_TABLE:
        return array_from_values(stages->engine, term->is.dtype, term->is.bytes.start, shape_count(term->is.shape),
                                 LIFETIME_REQUEST, &term->array.values, error);
    case TERM_SCAN:
        return scan_run(stages, term, error);
    case TERM_WINDOW:
        return window_run(stages, term, error);
    case TERM_BITS:
        return bits_run(stages, term, error);
    case TERM_SUM_PARTS:
        return sum_parts_run(stages, term, error);
    case TERM_TOP:
        return top_run(job, error);
    case TERM_GATHER:
        return engine_gather(term->is.operands[0]->array, term->is.operands[1]->array, stages->deadline, &term->array,
                             &stages->report, error);
    default:
        job->shape = rows_read_by(stages, term);
        return program_run(job, error);
    }
}

/* ---- The schedule ---- */

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

static int top_compare(const struct definition *left, const struct definition *right)
{
    int order = ORDER(left->operands[0]->id, right->operands[0]->id);
    order = order ? order : ORDER(op_wants_smallest(left->code), op_wants_smallest(right->code));
    order = order ? order : ORDER(left->number.natural, right->number.natural);
    return order ? order : ORDER(left->axes, right->axes);
}

/* 0 for two that may share a job. */
static int job_compare(const struct term *a, const struct term *b)
{
    const struct definition *left = &a->is, *right = &b->is;
    int order = ORDER(a->stage, b->stage);
    order = order ? order : ORDER(term_groups(a), term_groups(b));
    if (order || term_groups(a))
        return order;
    order = ORDER(left->kind, right->kind);
    if (!order && left->kind == TERM_TOP)
        return top_compare(left, right);
    if (order || (left->kind != TERM_COPY && left->kind != TERM_AGGREGATE))
        return order ? order : ORDER(a->id, b->id);
    order = ORDER(2 * left->filters + left->per_group, 2 * right->filters + right->per_group);
    order = order ? order : ORDER(op_is_order_statistic(left->code), op_is_order_statistic(right->code));
    order = order ? order : ORDER(left->axes, right->axes);
    order = order ? order : ORDER(left->bytes.size, right->bytes.size);
    order = order || left->bytes.size == 0 ? order : memcmp(left->bytes.start, right->bytes.start, left->bytes.size);
    order = order ? order : ORDER(left->shape->dimensions, right->shape->dimensions);
    return order ? order
                 : memcmp(left->shape->extents, right->shape->extents, left->shape->dimensions * sizeof(uint64_t));
}

static int term_compare(const void *left, const void *right)
{
    const struct term *a = *(struct term *const *)left, *b = *(struct term *const *)right;
    int order = job_compare(a, b);
    order = order ? order : ORDER(a->is.kind, b->is.kind);
    return order ? order : ORDER(a->id, b->id);
}

static void term_need(struct term *term, unsigned stage)
{
    if (term)
        term->last_stage = MAX(term->last_stage, stage);
}

static bool term_is_computed(const struct term *term)
{
    return term->is.kind > TERM_STORED;
}

/* Sets each term's last stage, which is 0 for one that is not needed, and lists those that jobs must compute. */
static size_t schedule_make(struct graph *graph, struct term *const *wanted, size_t count, struct term **schedule)
{
    for (uint32_t id = 0; id < graph->count; id++)
        graph->terms[id]->last_stage = 0;
    for (size_t i = 0; i < count; i++)
        term_need(wanted[i], UINT_MAX);
    size_t length = 0;
    for (uint32_t id = graph->count; id-- > 0;) {
        struct term *term = graph->terms[id];
        if (term->last_stage == 0 || term->array.values)
            continue;
        unsigned stage = term_is_computed(term) ? term->stage : term->last_stage;
        for (size_t i = 0; i < MAX_OPERANDS; i++)
            term_need(term->is.operands[i], stage);
        term_need(term->is.filters ? graph->condition : NULL, stage);
        for (size_t i = 0; term_groups(term) && i < graph->key_count; i++)
            term_need(graph->keys[i].term, stage);
        if (term_is_computed(term))
            schedule[length++] = term;
    }
    qsort(schedule, length, sizeof(struct term *), term_compare);
    return length;
}

enum status stages_run(struct stages *stages, struct term *const *wanted, size_t count, struct error *error)
{
    struct term **schedule = ARENA_NEW(stages->graph->arena, struct term *, stages->graph->count, error);
    if (!schedule)
        return error->status;
    size_t length = schedule_make(stages->graph, wanted, count, schedule);
    for (size_t done = 0; done < length;) {
        struct job job = {stages, schedule + done, .count = 1};
        while (done + job.count < length && job_compare(job.terms[0], job.terms[job.count]) == 0)
            job.count++;
        if (job_run(&job, error) != STATUS_OK)
            return error->status;
        done += job.count;
        if (done < length && schedule[done]->stage == job.terms[0]->stage)
            continue;
        for (size_t i = 0; i < done; i++)
            if (schedule[i]->last_stage == job.terms[0]->stage)
                nullable_array_release(&schedule[i]->array);
    }
    return STATUS_OK;
}

void stages_release(struct stages *stages)
{
    for (uint32_t id = 0; id < stages->graph->count; id++)
        if (term_is_computed(stages->graph->terms[id]))
            nullable_array_release(&stages->graph->terms[id]->array);
}
