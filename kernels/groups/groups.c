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
    if (grouping_is_ok(&grouping))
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
