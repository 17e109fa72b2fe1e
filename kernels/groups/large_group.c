#include "kernels/groups/large_group.h"

/* The other rows become nulls, so that the group's keep their places. */
static void top_indices_find(struct grouping *grouping, const struct aggregate *aggregate,
                             struct nullable_array *result)
{
    const struct job_context *job_context = &grouping->job_context;
    const struct selection *selection = &grouping->request->selection;
    struct program *program = selection->program;
    const node_id operand = program_where(program, selection->condition, aggregate->node,
                                          constant_null(program, program_dtype(program, aggregate->node)));
    struct nullable_array data = {0};
    struct indexed_values best = {0};
    grouping_evaluate(grouping, program, NO_NODE, &operand, 1, &data);
    const struct top_request request = {{data.values, .nulls = data.nulls},
                                        .sequences = 1,
                                        .k = aggregate->ddof,
                                        .smallest = op_wants_smallest(aggregate->op),
                                        .omit_nan = aggregate->omit_nan,
                                        .deadline = job_context->deadline,
                                        .output = TOP_GIVES_INDICES};
    if (grouping_is_ok(grouping))
        grouping->status = engine_top(&request, &best, job_context->report, job_context->error);
    *result = (struct nullable_array){best.indices, best.nulls};
    nullable_array_release(&data);
}

static void aggregate_find(struct grouping *grouping, size_t index)
{
    const struct groups_request *request = grouping->request;
    grouping->status =
        engine_aggregate(&request->selection, ALL_AXES, &request->aggregates[index], 1, &grouping->results[index],
                         grouping->job_context.report, grouping->fault, grouping->job_context.error);
    if (grouping->status == STATUS_OVERFLOW && grouping->fault->in_aggregate)
        grouping_fail_overflow(grouping, index, 0);
}

void large_group_reduce(struct grouping *grouping)
{
    const struct groups_request *request = grouping->request;
    for (size_t i = 0; i < request->aggregate_count && grouping_is_ok(grouping); i++) {
        const enum op op = request->aggregates[i].op;
        if (grouping->results[i].values)
            continue;
        if (op < OP_LIMIT || op == OP_FIRST || op == OP_LAST)
            aggregate_find(grouping, i);
        else if (op_gives_index(op))
            top_indices_find(grouping, &request->aggregates[i], &grouping->results[i]);
    }
}
