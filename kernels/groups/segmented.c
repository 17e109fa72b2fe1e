#include "kernels/groups/segmented.h"

#include "kernels/array/transfer.h"
#include "kernels/groups/covariance.h"

struct array *offsets_from_starts(struct grouping *grouping, struct array *starts, uint64_t last)
{
    struct array *offsets = NULL, *end = NULL;
    struct error *error = grouping->job_context.error;
    if (!grouping_is_ok(grouping))
        return NULL;
    enum status status = array_from_values(starts->engine, DTYPE_I64, &last, 1, LIFETIME_REQUEST, &end, error);
    if (status == STATUS_OK)
        status = array_create(starts->engine, DTYPE_I64, starts->count + 1, LIFETIME_STORED, &offsets, error);
    if (status == STATUS_OK)
        status = transfer_between(offsets, 0, starts, 0, starts->count, error);
    if (status == STATUS_OK)
        status = transfer_between(offsets, starts->count, end, 0, 1, error);
    if (status == STATUS_OK) {
        offsets->last_offset = last;
        offsets->are_offsets = true;
    }
    array_release(end);
    grouping->status = status;
    return offsets;
}

struct segments_result segmented_reduce(struct grouping *grouping, struct array *offsets, struct array *data,
                                        struct array *other, uint32_t ops, uint64_t ddof)
{
    struct segments_result result = {0};
    if (!grouping_is_ok(grouping) || !data || ops == 0)
        return result;
    struct segments_request request = {data, other, {.offsets = offsets}, ops, .ddof = ddof, .marks_nulls = true};
    request.deadline = grouping->job_context.deadline;
    FOR_OPS (op, ops)
        request.fills[op] = null_fill(engine_result_dtype(op, data->dtype, (other ? other : data)->dtype));
    grouping->status = engine_reduce_segments(&request, &result, grouping->job_context.error);
    job_report_add(grouping->job_context.report, &result.report);
    return result;
}

node_id segment_bound(struct program *program, struct array *offsets, unsigned end)
{
    return program_input(program, &(struct strided_array){offsets, .first = end, .strides = {1}});
}

static void segmented_release(struct segmented *segmented)
{
    array_release(segmented->offsets);
    for (unsigned i = 0; i < SEGMENTED_COLUMNS; i++)
        nullable_array_release(&segmented->columns[i]);
}

/* The offsets of the same segments, with only the rows that are marked. */
static struct array *offsets_of_marked(struct grouping *grouping, struct array *offsets, struct array *marks,
                                       uint64_t marked)
{
    struct segments_result counts = segmented_reduce(grouping, offsets, marks, NULL, OP_BIT(OP_SUM), 0);
    struct scan_request request = {counts.ops[OP_SUM].values, OP_SUM, .exclusive = true, .lifetime = LIFETIME_STORED,
                                   .deadline = grouping->job_context.deadline};
    struct scan_result starts = {0};
    if (grouping_is_ok(grouping))
        grouping->status = engine_scan(&request, &starts, grouping->job_context.error);
    job_report_add(grouping->job_context.report, &starts.report);
    segments_result_release(&counts);
    struct array *made = offsets_from_starts(grouping, starts.array, marked);
    array_release(starts.array);
    return made;
}

static struct segmented drop_nulls(struct grouping *grouping, const struct segmented *all)
{
    struct segmented kept = {0};
    struct program *program = grouping_program(grouping, all->columns->values->count);
    if (!program)
        return kept;
    node_id nodes[SEGMENTED_COLUMNS], used = NO_NODE;
    struct nullable_array results[SEGMENTED_COLUMNS] = {0}, marks = {0};
    size_t count = 0;
    for (const struct nullable_array *column = all->columns; column < all->columns + SEGMENTED_COLUMNS; column++) {
        if (column->values)
            nodes[count++] = program_column(program, column->values, NULL);
        if (column->nulls) {
            node_id present = program_unary(program, OPERATION_NOT, program_column(program, column->nulls, NULL));
            used = node_and(program, used, present);
        }
    }
    grouping_evaluate(grouping, program, NO_NODE, &used, 1, &marks);
    uint64_t marked = grouping_evaluate(grouping, program, used, nodes, count, results);
    for (unsigned i = 0, next = 0; i < SEGMENTED_COLUMNS; i++)
        if (all->columns[i].values)
            kept.columns[i] = results[next++];
    kept.offsets = offsets_of_marked(grouping, all->offsets, marks.values, marked);
    nullable_array_release(&marks);
    program_destroy(program);
    return kept;
}

/* Each segment's element with this index from its start, or else its first or last. */
static struct nullable_array pick(struct grouping *grouping, struct array *offsets, struct nullable_array from,
                                  struct array *indices, bool last)
{
    struct nullable_array places = {0}, picked = {0};
    struct program *program = grouping_program(grouping, offsets->count - 1);
    if (!program)
        return picked;
    node_id start = segment_bound(program, offsets, 0), end = segment_bound(program, offsets, 1);
    node_id place = indices ? program_binary(program, OPERATION_ADD, start, program_column(program, indices, NULL))
                    : last  ? node_with_integer(program, OPERATION_SUBTRACT, end, 1)
                            : start;
    place = program_where(program, program_binary(program, OPERATION_LT, start, end), place,
                          constant_null(program, DTYPE_I64));
    grouping_evaluate(grouping, program, NO_NODE, &place, 1, &places);
    if (grouping_is_ok(grouping))
        grouping->status = engine_gather(from, places, grouping->job_context.deadline, &picked,
                                         grouping->job_context.report, grouping->job_context.error);
    nullable_array_release(&places);
    program_destroy(program);
    return picked;
}

static struct nullable_array segmented_top(struct grouping *grouping, const struct segmented *segmented,
                                           const struct aggregate *aggregate)
{
    const struct top_request request = {
        {segmented->columns[COLUMN_DATA].values, .indices = segmented->columns[COLUMN_ROWS].values},
        segmented->offsets->count - 1,
        segmented->offsets,
        aggregate->ddof,
        op_wants_smallest(aggregate->op),
        .deadline = grouping->job_context.deadline,
        .output = op_top_output(aggregate->op),
    };
    struct indexed_values best;
    grouping->status = engine_top(&request, &best, grouping->job_context.report, grouping->job_context.error);
    if (!grouping_is_ok(grouping))
        return (struct nullable_array){0};
    struct nullable_array result = indexed_values_take(&best, op_gives_index(aggregate->op));
    indexed_values_release(&best);
    return result;
}

static struct nullable_array result_of(struct grouping *grouping, const struct segmented *segmented,
                                       const struct aggregate *aggregate, const struct segments_result *reduced)
{
    enum op op = aggregate->op;
    if (op == OP_COVARIANCE || op == OP_CORRELATION)
        return segmented_covariance(grouping, segmented, aggregate);
    if (op_is_top(op))
        return segmented_top(grouping, segmented, aggregate);
    if (op == OP_FIRST || op == OP_LAST)
        return pick(grouping, segmented->offsets, segmented->columns[COLUMN_DATA], NULL, op == OP_LAST);
    const struct segment_values *values = &reduced->ops[op];
    if (op == OP_ARGMIN || op == OP_ARGMAX)
        return pick(grouping, segmented->offsets, segmented->columns[COLUMN_ROWS], values->values, false);
    return (struct nullable_array){array_retain(values->values), values->nulls ? array_retain(values->nulls) : NULL};
}

static void aggregate_without_nulls(struct grouping *grouping, const struct segmented *segmented,
                                    const size_t *aggregates, size_t count)
{
    const struct aggregate *all = grouping->request->aggregates;
    uint32_t ops = 0;
    for (size_t i = 0; i < count; i++)
        ops |= all[aggregates[i]].op < OP_LIMIT ? OP_BIT(all[aggregates[i]].op) : 0;
    struct segments_result reduced =
        segmented_reduce(grouping, segmented->offsets, segmented->columns[COLUMN_DATA].values,
                         segmented->columns[COLUMN_OTHER].values, ops, all[*aggregates].ddof);
    for (size_t i = count; i-- > 0 && grouping->status == STATUS_OVERFLOW;)
        if (all[aggregates[i]].op == reduced.overflowed_op)
            grouping_fail_overflow(grouping, aggregates[i], reduced.overflowed_segment);
    for (size_t i = 0; i < count && grouping_is_ok(grouping); i++) {
        if (op_is_order_statistic(all[aggregates[i]].op))
            continue;
        grouping->results[aggregates[i]] = result_of(grouping, segmented, &all[aggregates[i]], &reduced);
        if (grouping->status == STATUS_OVERFLOW)
            *grouping->fault = (struct program_fault){.in_aggregate = true, .label = (uint32_t)aggregates[i]};
    }
    segments_result_release(&reduced);
    const struct order_request model = {.data.values = segmented->columns[COLUMN_DATA].values,
                                        .segments.offsets = segmented->offsets,
                                        .deadline = grouping->job_context.deadline,
                                        .is_scratch = true};
    if (grouping_is_ok(grouping))
        grouping->status = engine_order_statistics(&model, all, aggregates, count, grouping->results,
                                                   grouping->job_context.report, grouping->job_context.error);
}

void segmented_aggregate(struct grouping *grouping, const struct segmented *segmented, const size_t *aggregates,
                         size_t count)
{
    if (!segmented->columns[COLUMN_DATA].nulls && !segmented->columns[COLUMN_OTHER].nulls) {
        aggregate_without_nulls(grouping, segmented, aggregates, count);
        return;
    }
    struct segmented kept = drop_nulls(grouping, segmented);
    if (grouping_is_ok(grouping) && kept.offsets)
        aggregate_without_nulls(grouping, &kept, aggregates, count);
    segmented_release(&kept);
}
