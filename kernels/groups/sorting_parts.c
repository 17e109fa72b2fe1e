#include "kernels/groups/sorting_parts.h"

#include <stdlib.h>
#include <sys/param.h>

#include "kernels/groups/large_group.h"
#include "kernels/groups/sorting.h"
#include "kernels/program/concatenation.h"
#include "kernels/sort/sort.h"

enum { GROUP_BYTES = 4 * sizeof(uint64_t) }; /* for its offset, in the forms that passes take, and its counts */

/* What a part has found: its keys, and then its results. */
struct found_part {
    struct found_part *next;
    struct nullable_array columns[];
};

/* ---- The size of a part ---- */

static uint64_t input_row_bytes(const struct program *program)
{
    uint64_t bytes = 0;
    for (const struct program_view *view = program->views; view < program->views + program->view_count; view++)
        bytes += view->is_table ? 0 : dtype_bytes(view->array->dtype);
    return bytes;
}

/* The most that one aggregate takes for a row, to leave out its nulls and to sort its values. */
static uint64_t aggregate_row_bytes(const struct groups_request *request)
{
    const struct program *program = request->selection.program;
    uint64_t most = 0;
    for (const struct aggregate *each = request->aggregates; each < request->aggregates + request->aggregate_count;
         each++) {
        const uint64_t size = dtype_bytes(program_dtype(program, each->node));
        const uint64_t kept = each->omit_nan || program_may_be_null(program, each->node) ? size + sizeof(bool) : 0;
        most = MAX(most, kept + (op_is_order_statistic(each->op) ? (SCRATCH_TIMES - 1) * size : 0));
    }
    return most;
}

/* Memory peaks as the keys are packed, in the sort, or afterwards if the groups are small. */
static uint64_t most_rows(struct grouping *grouping, const struct key_range *ranges)
{
    const struct groups_request *request = grouping->request;
    const struct program *program = request->selection.program;
    const struct operand_sizes operands = operands_measure(grouping);
    uint64_t bits = 0, key_bytes = 0;
    for (size_t key = 0; key < request->key_count; key++) {
        const bool nullable = program_may_be_null(program, request->keys[key].node);
        bits += key_range_bits(ranges[key]) + nullable;
        key_bytes += dtype_bytes(key_dtype(grouping, key)) + nullable;
    }
    const uint64_t words = divide_up(bits, WORD_BITS), word_bytes = words * sizeof(uint32_t);
    const uint64_t scratch = SCRATCH_TIMES * input_row_bytes(program) * program->rows;
    const uint64_t sorting = rows_sort_bytes(words, operands.arrays, operands.bytes);
    const double rows_at_least =
        (double)MIN(program->rows, sort_parts_most_rows(program->engine, scratch, sorting + GROUP_BYTES + word_bytes));
    const double groups = fmin(exp2((double)bits) / rows_at_least, 1) * (double)(word_bytes + GROUP_BYTES);
    const uint64_t after =
        operands.bytes + sizeof(bool) + MAX(word_bytes, aggregate_row_bytes(request)) + (uint64_t)ceil(groups);
    const uint64_t otherwise = MAX(key_bytes + word_bytes + operands.bytes, after);
    const bool copies = request->selection.condition || program->engine->rank_count > 1;
    const uint64_t whole =
        sort_parts_most_rows(program->engine, scratch, MAX(sorting - (copies ? 0 : operands.stored_bytes), otherwise));
    return whole >= program->rows ? whole : sort_parts_most_rows(program->engine, scratch, MAX(sorting, otherwise));
}

/* ---- Parts ---- */

static size_t column_count(const struct grouping *grouping)
{
    return grouping->request->key_count + grouping->request->aggregate_count;
}

static struct nullable_array *column_at(const struct grouping *grouping, size_t index)
{
    const size_t keys = grouping->request->key_count;
    return index < keys ? &grouping->keys[index] : &grouping->results[index - keys];
}

/* What the whole has already, the part need not find. */
static struct found_part *part_run(struct grouping *grouping, const struct key_range *ranges,
                                   const struct sort_part *rows)
{
    const size_t count = column_count(grouping);
    struct found_part *found = grouping_allocate(grouping, 1, sizeof *found + count * sizeof *found->columns);
    if (!found)
        return NULL;
    struct groups_request request = *grouping->request;
    struct grouping part = *grouping;
    request.selection = rows->selection;
    part.request = &request;
    part.keys = found->columns;
    part.results = found->columns + request.key_count;
    for (size_t i = 0; i < count; i++)
        found->columns[i].values = column_at(grouping, i)->values;
    if (rows->keys)
        large_group_reduce(&part);
    const uint64_t groups = part_group(&part, ranges, rows->keys);
    for (size_t i = 0; i < count; i++)
        found->columns[i].values = column_at(grouping, i)->values ? NULL : found->columns[i].values;
    grouping->status = part.status;
    grouping->passed += part.passed;
    grouping->first_group += groups;
    return found;
}

static struct found_part *parts_run(struct grouping *grouping, const struct key_range *ranges, struct sort_key *keys)
{
    const struct groups_request *request = grouping->request;
    struct sort_parts parts = {&grouping->job_context, request->selection, keys, request->key_count,
                               .most_rows = most_rows(grouping, ranges)};
    struct found_part *first = NULL, **next = &first;
    for (size_t key = 0; key < request->key_count; key++)
        keys[key].node = request->keys[key].node;
    while (grouping_is_ok(grouping) && !parts.is_done) {
        struct sort_part rows;
        grouping->status = sort_parts_next(&parts, UINT64_MAX, &rows);
        if ((*next = part_run(grouping, ranges, &rows)))
            next = &(*next)->next;
    }
    sort_parts_release(&parts);
    return first;
}

/* Releases the parts' pieces of a key or a result. A part with no group has none. */
static void column_join(struct grouping *grouping, struct found_part *parts, size_t index)
{
    struct concatenation joined = {0};
    for (const struct found_part *part = parts; part; part = part->next)
        joined.length += part->columns[index].values ? part->columns[index].values->count : 0;
    for (struct found_part *part = parts; part; part = part->next)
        if (part->columns[index].values)
            grouping->status =
                concatenation_add(&grouping->job_context, &joined, grouping->status, &part->columns[index]);
    const size_t keys = grouping->request->key_count;
    const enum dtype dtype = index < keys ? key_dtype(grouping, index)
                                          : aggregate_dtype(grouping->request->selection.program,
                                                            &grouping->request->aggregates[index - keys]);
    if (grouping_is_ok(grouping) && joined.length == 0)
        grouping->status = array_create(grouping->job_context.engine, dtype, 0, LIFETIME_STORED, &joined.whole.values,
                                        grouping->job_context.error);
    *column_at(grouping, index) = joined.whole;
}

void group_by_sorting(struct grouping *grouping)
{
    struct key_range *ranges = grouping_allocate(grouping, grouping->request->key_count, sizeof *ranges);
    struct sort_key *keys = grouping_allocate(grouping, grouping->request->key_count, sizeof *keys);
    grouping_find_ranges(grouping, ranges);
    grouping->passed = 0;
    struct found_part *parts = grouping_is_ok(grouping) ? parts_run(grouping, ranges, keys) : NULL;
    for (size_t i = 0; i < column_count(grouping); i++)
        if (!column_at(grouping, i)->values)
            column_join(grouping, parts, i);
    for (struct found_part *next; parts; parts = next) {
        next = parts->next;
        free(parts);
    }
    free(ranges);
    free(keys);
}
