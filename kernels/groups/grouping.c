#include "kernels/groups/grouping.h"

#include <inttypes.h>
#include <stdlib.h>

void *grouping_allocate(struct grouping *grouping, size_t count, size_t size)
{
    void *memory = grouping_is_ok(grouping) ? calloc(count + 1, size) : NULL;
    if (grouping_is_ok(grouping) && !memory)
        grouping->status =
            fail(grouping->job_context.error, STATUS_OUT_OF_MEMORY, "the host has no memory for a group-by");
    return memory;
}

/* ---- Keys ---- */

enum dtype key_dtype(const struct grouping *grouping, size_t key)
{
    return program_dtype(grouping->request->selection.program, grouping->request->keys[key].node);
}

struct key_range key_range_given(const struct grouping *grouping, size_t key)
{
    enum dtype dtype = key_dtype(grouping, key);
    uint64_t bound = grouping->request->keys[key].bound;
    if (dtype_kind(dtype) == KIND_FLOAT)
        return (struct key_range){0, ordinal_of(dtype, wide_of_real(NAN))};
    return (struct key_range){ordinal_of(dtype, bound ? wide_of_bits(0) : dtype_limit(dtype, true)),
                              ordinal_of(dtype, bound ? wide_of_bits(bound - 1) : dtype_limit(dtype, false))};
}

bool key_range_is_open(const struct grouping *grouping, size_t key)
{
    enum dtype dtype = key_dtype(grouping, key);
    return !grouping->request->keys[key].bound && dtype != DTYPE_BOOL && dtype_kind(dtype) != KIND_FLOAT;
}

/* An extreme of nothing is 0. */
static uint64_t read_ordinal(struct grouping *grouping, struct nullable_array *extreme)
{
    union wide stored = {0};
    if (!grouping_is_ok(grouping) || !extreme->values)
        return 0;
    grouping->status = array_read(extreme->values, 0, 1, &stored, grouping->job_context.error);
    return ordinal_of(extreme->values->dtype, dtype_load(extreme->values->dtype, &stored, 0));
}

void grouping_find_ranges(struct grouping *grouping, struct key_range *ranges)
{
    const struct groups_request *request = grouping->request;
    struct aggregate *aggregates = grouping_allocate(grouping, 2 * request->key_count, sizeof *aggregates);
    struct nullable_array *extremes = grouping_allocate(grouping, 2 * request->key_count, sizeof *extremes);
    size_t count = 0;
    for (size_t key = 0; key < request->key_count && grouping_is_ok(grouping); key++)
        if (key_range_is_open(grouping, key)) {
            aggregates[count++] = (struct aggregate){OP_MIN, .node = request->keys[key].node};
            aggregates[count++] = (struct aggregate){OP_MAX, .node = request->keys[key].node};
        }
    if (count > 0)
        grouping->status = engine_aggregate(&request->selection, ALL_AXES, aggregates, count, extremes,
                                            grouping->job_context.report, grouping->fault, grouping->job_context.error);
    for (size_t key = 0, next = 0; key < request->key_count && grouping_is_ok(grouping); key++) {
        ranges[key] = key_range_given(grouping, key);
        if (key_range_is_open(grouping, key)) {
            ranges[key].least = read_ordinal(grouping, &extremes[next++]);
            ranges[key].greatest = read_ordinal(grouping, &extremes[next++]);
        }
    }
    for (size_t i = 0; i < count; i++)
        nullable_array_release(&extremes[i]);
    free(aggregates);
    free(extremes);
}

/* ---- Aggregates ---- */

enum dtype aggregate_dtype(const struct program *program, const struct aggregate *aggregate)
{
    enum dtype dtype = program_dtype(program, aggregate->node);
    if (op_gives_index(aggregate->op))
        return DTYPE_I64;
    if (op_is_order_statistic(aggregate->op))
        return order_statistic_dtype(aggregate->op);
    if (aggregate->op >= OP_LIMIT)
        return aggregate_is_paired(aggregate) ? DTYPE_F64 : dtype;
    return engine_result_dtype(aggregate->op, dtype,
                               aggregate->op == OP_DOT ? program_dtype(program, aggregate->other) : dtype);
}

node_id aggregate_operand(struct program *program, const struct aggregate *aggregate, node_id node)
{
    return aggregate->omit_nan ? node_without_nan(program, node) : node;
}

bool aggregate_counts_rows(const struct program *program, const struct aggregate *aggregate)
{
    bool omits = aggregate->omit_nan && dtype_kind(program_dtype(program, aggregate->node)) == KIND_FLOAT;
    bool may_fault = program->nodes[graph_origin(program, aggregate->node)].key.source == FROM_NOWHERE;
    return aggregate->op == OP_COUNT && !omits && !may_fault && !program_may_be_null(program, aggregate->node);
}

void grouping_fail_overflow(struct grouping *grouping, size_t aggregate, uint64_t group)
{
    const struct aggregate *failed = &grouping->request->aggregates[aggregate];
    group += grouping->first_group;
    *grouping->fault = (struct program_fault){true, (uint32_t)aggregate, group};
    grouping->status =
        fail(grouping->job_context.error, STATUS_OVERFLOW,
             "the exact %s does not fit in %s for the group at index %" PRIu64 "; cast to f64 for a rounded one",
             op_table[failed->op].name, dtype_table[aggregate_dtype(grouping->request->selection.program, failed)].name,
             group);
}

/* ---- Programs ---- */

struct program *grouping_program(struct grouping *grouping, uint64_t rows)
{
    struct program *program = NULL;
    if (grouping_is_ok(grouping))
        grouping->status =
            program_create(grouping->job_context.engine, 1, &rows, &program, grouping->job_context.error);
    return program;
}

uint64_t grouping_evaluate(struct grouping *grouping, struct program *program, node_id condition, const node_id *nodes,
                           size_t count, struct nullable_array *results)
{
    const struct job_context *job_context = &grouping->job_context;
    if (grouping_is_ok(grouping))
        grouping->status = engine_evaluate(&(struct selection){program, condition, job_context->deadline}, nodes, count,
                                           results, job_context->report, grouping->fault, job_context->error);
    return grouping_is_ok(grouping) ? job_context->report->count : 0;
}

node_id constant_real(struct program *program, double value)
{
    return program_constant(program, (struct scalar){DTYPE_F64, .value.real = value});
}

node_id constant_integer(struct program *program, int64_t value)
{
    return program_constant(program, (struct scalar){DTYPE_I64, .value.integer = value});
}

node_id constant_null(struct program *program, enum dtype dtype)
{
    return program_constant(program, (struct scalar){dtype, .null = true});
}
