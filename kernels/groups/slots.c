#include "kernels/groups/slots.h"

#include <stdlib.h>

#include "kernels/array/transfer.h"
#include "kernels/groups/sorting_parts.h"
#include "kernels/keys/key_table.h"
#include "kernels/sort/steps.h"

enum {
    DENSE_VALUES = 1 << 14, /* A range of no more is not worth a pass for a table. */
    /* The sizes of table that are tried. One is worth clearing and numbering only with many rows for each entry. */
    SMALL_TABLE_BITS = 17,
    LARGE_TABLE_BITS = 22,
    LEAST_TABLE_BITS = 6,
    ROWS_AN_ENTRY_BITS = 3,
    ENTRY_WORDS = sizeof(struct key_entry) / sizeof(uint64_t),
};

/* A table's ordinals. Its last entry is a spare, which stands for the empty ones. */
static struct array *ordinals_in(struct grouping *grouping, struct array *table)
{
    struct nullable_array ordinals = {0};
    struct program *program = grouping_program(grouping, table->count / ENTRY_WORDS);
    if (!program)
        return NULL;
    node_id ordinal = program_input(program, &(struct strided_array){table, .strides = {ENTRY_WORDS}});
    node_id is_last = program_binary(program, OPERATION_EQ, program_row(program),
                                     constant_integer(program, (int64_t)program->rows - 1));
    grouping_evaluate(grouping, program, program_binary(program, OPERATION_OR, ordinal, is_last), &ordinal, 1,
                      &ordinals);
    program_destroy(program);
    return ordinals.values;
}

/* Those of all the ranks' tables, each once and in order. */
static struct array *sorted_ordinals(struct grouping *grouping, struct far_sets *tables)
{
    for (struct array **each = tables->arrays; each < tables->arrays + tables->room; each++) {
        struct array *table = *each;
        *each = table ? ordinals_in(grouping, table) : NULL;
        array_release(table);
    }
    struct nullable_array sorted = {0};
    struct array *all = far_sets_join(grouping, tables);
    struct program *program = grouping_is_ok(grouping) ? grouping_program(grouping, all->count) : NULL;
    if (program) {
        struct group_key key = {.node = program_column(program, all, NULL)};
        struct groups_request request = {{program, NO_NODE, grouping->job_context.deadline}, &key, .key_count = 1};
        struct grouping entries = {&request, grouping->job_context, grouping->fault, .keys = &sorted};
        group_by_sorting(&entries);
        grouping->status = entries.status;
    }
    program_destroy(program);
    array_release(all);
    return sorted.values;
}

/* One rank fills it, so that every rank has the same numbers. */
static struct array *numbered_table(struct grouping *grouping, struct array *ordinals, unsigned bits)
{
    unsigned rank = rank_set_first(ordinals->ranks);
    struct array *table = grouping_zeros(grouping, rank, ENTRY_WORDS << bits);
    struct slice all = {0};
    if (grouping_is_ok(grouping))
        grouping->status =
            slice_fetch(ordinals, (struct stretch){rank, 0, ordinals->count}, &all, grouping->job_context.error);
    struct bulk_job jobs[MAX_RANKS];
    union outcome outcomes[MAX_RANKS];
    if (grouping_is_ok(grouping)) {
        jobs[rank] = (struct bulk_job){BULK_KEY_STEP, .key_step = {STEP_ENTER, .stop = ordinals->count,
                                                                   .operands = {array_address(table), all.address},
                                                                   .table_bits = bits}};
        grouping->status = bulk_run(&grouping->job_context, RANK_BIT(rank), jobs, outcomes);
    }
    slice_release(&all);
    return table;
}

/* A key with too many values fills the table within its first tiles. */
static void try_table(struct grouping *grouping, struct slots *slots, size_t index, unsigned bits)
{
    struct count_item *key = &slots->keys[index], trial = *key;
    struct far_sets sets = {.words = ENTRY_WORDS * ((1U << bits) + 1)};
    trial.output.key.table_bits = (uint8_t)bits;
    struct count_pass pass = {&trial, NULL, {.key_count = 1, .fills_tables = true}, .sets = &sets};
    pass.samples = slots->guessed && bits <= SMALL_TABLE_BITS;
    struct array *ordinals = count_pass_run(grouping, &pass) ? sorted_ordinals(grouping, &sets) : NULL;
    far_sets_release(&sets);
    if (grouping_is_ok(grouping) && ordinals && ordinals->count - 1 <= 1U << (bits - KEY_TABLE_LOAD_BITS)) {
        *key = trial;
        key->output.key.values = (uint32_t)ordinals->count;
        key->table = numbered_table(grouping, ordinals, bits);
        slots->ordinals[index] = array_retain(ordinals);
    }
    array_release(ordinals);
}

/* Gives the key's digits, or 0 if there are more than `most`. */
static uint32_t number_key(struct grouping *grouping, struct slots *slots, size_t index, struct key_range range,
                           uint32_t most)
{
    struct program *program = grouping->request->selection.program;
    struct count_item *key = &slots->keys[index];
    node_id node = grouping->request->keys[index].node;
    enum dtype dtype = program_dtype(program, node);
    uint64_t span = range.greatest - range.least;
    int most_bits = bit_length(program->rows) - 1 - ROWS_AN_ENTRY_BITS;
    struct key_digit digit = {.least = ordinal_value(dtype, range.least).natural,
                              .values = (uint32_t)smaller(span, most) + 1,
                              .dtype = dtype,
                              .nullable = program_may_be_null(program, node)};
    array_release(key->table);
    array_release(slots->ordinals[index]);
    slots->ordinals[index] = NULL;
    *key = (struct count_item){{node_as_number(program, node), NO_NODE}, .output.key = digit};
    if (span >= DENSE_VALUES && most_bits >= LEAST_TABLE_BITS)
        try_table(grouping, slots, index, (unsigned)smaller((uint64_t)most_bits, SMALL_TABLE_BITS));
    /* A key of one word is sorted sooner than it is looked up in a large table. */
    if (!key->table && span > UINT32_MAX && most > 1U << (SMALL_TABLE_BITS - KEY_TABLE_LOAD_BITS) &&
        most_bits >= LARGE_TABLE_BITS)
        try_table(grouping, slots, index, LARGE_TABLE_BITS);
    uint32_t digits = key->output.key.values + key->output.key.nullable;
    return digits <= most ? digits : 0;
}

bool slots_number(struct grouping *grouping, struct slots *slots, const struct key_range *ranges, uint32_t most)
{
    slots->count = 1;
    for (size_t key = 0; key < grouping->request->key_count && slots->count > 0 && grouping_is_ok(grouping); key++)
        slots->count *= number_key(grouping, slots, key, ranges[key], most / slots->count);
    return slots->count > 0 && grouping_is_ok(grouping);
}

void slots_release(const struct grouping *grouping, struct slots *slots)
{
    for (size_t key = 0; key < grouping->request->key_count && slots->keys && slots->ordinals; key++) {
        array_release(slots->keys[key].table);
        array_release(slots->ordinals[key]);
    }
    free(slots->keys);
    free(slots->ordinals);
}
