#include "kernels/groups.h"

#include "kernels/groups/counting.h"
#include "kernels/groups/sorting_parts.h"

static enum status check_request(const struct groups_request *request, struct error *error)
{
    for (size_t i = 0; i < request->aggregate_count; i++) {
        enum op op = request->aggregates[i].op;
        enum dtype dtype = program_dtype(request->selection.program, request->aggregates[i].node);
        if (op < OP_LIMIT && op_table[op].result == RESULT_BITS && dtype_kind(dtype) == KIND_FLOAT)
            return fail(error, STATUS_INVALID, "op %s needs integers, but data is %s", op_table[op].name,
                        dtype_table[dtype].name);
    }
    return graph_check(request->selection.program, error);
}

static bool is_complete(const struct grouping *grouping)
{
    bool complete = grouping->keys->values;
    for (size_t i = 0; i < grouping->request->aggregate_count; i++)
        complete &= grouping->results[i].values != NULL;
    return complete;
}

static bool is_sorted_anyway(const struct groups_request *request, node_id node)
{
    for (const struct aggregate *each = request->aggregates; each < request->aggregates + request->aggregate_count;
         each++)
        if (each->node == node && (op_is_order_statistic(each->op) || op_is_top(each->op)))
            return true;
    return false;
}

/* To reduce a column that is sorted takes less than to count it. */
static bool sorting_has_every_operand(const struct groups_request *request)
{
    bool sorts = false;
    for (const struct aggregate *each = request->aggregates; each < request->aggregates + request->aggregate_count;
         each++) {
        if (aggregate_counts_rows(request->selection.program, each))
            continue;
        if (aggregate_is_paired(each) || !is_sorted_anyway(request, each->node))
            return false;
        sorts = true;
    }
    return sorts;
}

enum status engine_group(const struct groups_request *request, struct nullable_array *keys,
                         struct nullable_array *results, struct job_report *report, struct program_fault *fault,
                         struct error *error)
{
    struct job_context job_context = {request->selection.program->engine, request->selection.deadline, report, error};
    struct grouping grouping = {request,      job_context,       fault, check_request(request, error),
                                .keys = keys, .results = results};
    for (size_t i = 0; i < request->key_count; i++)
        keys[i] = (struct nullable_array){0};
    for (size_t i = 0; i < request->aggregate_count; i++)
        results[i] = (struct nullable_array){0};
    if (grouping_is_ok(&grouping) && !sorting_has_every_operand(request))
        group_by_counting(&grouping);
    if (!is_complete(&grouping))
        group_by_sorting(&grouping);
    report->count = grouping.passed;
    for (size_t i = 0; i < request->key_count && !grouping_is_ok(&grouping); i++)
        nullable_array_release(&keys[i]);
    for (size_t i = 0; i < request->aggregate_count && !grouping_is_ok(&grouping); i++)
        nullable_array_release(&results[i]);
    return grouping.status;
}
