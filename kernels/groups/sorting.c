#include "kernels/groups/sorting.h"

#include <stdlib.h>

#include "kernels/groups/segmented.h"
#include "kernels/sort/sort.h"
#include "kernels/sort/steps.h"

enum { NO_COLUMN = 0 }; /* The first is a key's. */

struct sorting {
    struct grouping *grouping;
    const struct key_range *ranges;
    size_t key_count, column_count;
    node_id *nodes; /* the keys, and then the aggregates' operands, each once */
    struct nullable_array *columns;
    size_t (*operands)[SEGMENTED_COLUMNS]; /* each aggregate's columns */
    struct key_field *fields;
    struct keyed_rows rows;
    struct array *offsets;
    struct array *marks; /* of the groups' first rows. They also serve to count the rows. */
};

/* ---- The columns ---- */

static size_t column_of(struct sorting *sorting, node_id node)
{
    size_t column = sorting->key_count;
    while (column < sorting->column_count && sorting->nodes[column] != node)
        column++;
    sorting->nodes[column] = node;
    sorting->column_count += column == sorting->column_count;
    return column;
}

static void list_columns(struct sorting *sorting)
{
    const struct groups_request *request = sorting->grouping->request;
    struct program *program = request->selection.program;
    for (; sorting->column_count < sorting->key_count; sorting->column_count++)
        sorting->nodes[sorting->column_count] = request->keys[sorting->column_count].node;
    for (size_t i = 0; i < request->aggregate_count; i++) {
        const struct aggregate *aggregate = &request->aggregates[i];
        size_t *operands = sorting->operands[i];
        if (sorting->grouping->results[i].values || aggregate_counts_rows(program, aggregate))
            continue;
        operands[COLUMN_DATA] = column_of(sorting, aggregate_operand(program, aggregate, aggregate->node));
        if (aggregate_is_paired(aggregate))
            operands[COLUMN_OTHER] = column_of(sorting, aggregate_operand(program, aggregate, aggregate->other));
        if (op_gives_index(aggregate->op))
            operands[COLUMN_ROWS] = column_of(sorting, program_row(program));
    }
}

/* ---- The keys ---- */

/* The last key has the lowest bits. */
static void lay_out_fields(struct sorting *sorting)
{
    const struct key_range *ranges = sorting->ranges;
    for (size_t key = sorting->key_count; key-- > 0 && grouping_is_ok(sorting->grouping);) {
        const struct nullable_array *column = &sorting->columns[key];
        struct key_field *field = &sorting->fields[key];
        *field = (struct key_field){ranges[key].least, (uint32_t)sorting->rows.bits, key_range_bits(ranges[key]),
                                    column->values->dtype, .nullable = column->nulls != NULL};
        sorting->rows.bits += field->bits + field->nullable;
    }
}

/* Between a key's column and the words. */
static void run_field_step(struct sorting *sorting, enum key_step_kind kind, size_t key, struct nullable_array column,
                           struct array **words)
{
    const struct key_field *field = &sorting->fields[key];
    struct array *operands[STEP_OPERANDS] = {column.values, column.nulls};
    memcpy(operands + 2, words + field->position / WORD_BITS, key_field_words(field) * sizeof(struct array *));
    if (grouping_is_ok(sorting->grouping))
        sorting->grouping->status = steps_run_over(&sorting->grouping->job_context,
                                                   &(struct key_step){kind, .field = *field}, *words, operands);
}

/* The words lie as the column that is spread most does. */
static void pack_keys(struct sorting *sorting)
{
    struct grouping *grouping = sorting->grouping;
    const struct array *model = sorting->columns->values;
    for (size_t i = 0; i < sorting->column_count; i++)
        if (rank_set_count(sorting->columns[i].values->ranks) > rank_set_count(model->ranks))
            model = sorting->columns[i].values;
    for (; sorting->rows.count < rows_words(&sorting->rows) && grouping_is_ok(grouping); sorting->rows.count++)
        grouping->status = array_create_like(model, DTYPE_U32, &sorting->rows.arrays[sorting->rows.count],
                                             grouping->job_context.error);
    for (size_t key = sorting->key_count; key-- > 0;) {
        run_field_step(sorting, STEP_PACK, key, sorting->columns[key], sorting->rows.arrays);
        nullable_array_release(&sorting->columns[key]);
    }
}

/* A key has nulls only if some row's has. */
static void unpack_keys(struct sorting *sorting, struct array **words)
{
    struct grouping *grouping = sorting->grouping;
    for (size_t key = 0; key < sorting->key_count && grouping_is_ok(grouping); key++) {
        struct nullable_array *column = &grouping->keys[key];
        grouping->status =
            array_create_like(*words, sorting->fields[key].dtype, &column->values, grouping->job_context.error);
        if (grouping_is_ok(grouping) && sorting->fields[key].nullable)
            grouping->status = array_create_like(*words, DTYPE_BOOL, &column->nulls, grouping->job_context.error);
        run_field_step(sorting, STEP_UNPACK, key, *column, words);
    }
}

/* ---- The groups ---- */

/* The columns' arrays are the rows' for as long as the sort takes. */
static void sort_rows(struct sorting *sorting)
{
    struct keyed_rows *rows = &sorting->rows;
    if (!grouping_is_ok(sorting->grouping))
        return;
    struct array **next = rows->arrays + rows->count;
    for (size_t i = sorting->key_count; i < sorting->column_count; i++) {
        rows->arrays[rows->count++] = sorting->columns[i].values;
        if (sorting->columns[i].nulls)
            rows->arrays[rows->count++] = sorting->columns[i].nulls;
    }
    sorting->grouping->status = rows_sort(&sorting->grouping->job_context, rows);
    for (size_t i = sorting->key_count; i < sorting->column_count; i++) {
        sorting->columns[i].values = *next++;
        if (sorting->columns[i].nulls)
            sorting->columns[i].nulls = *next++;
    }
    rows->count = rows_words(rows);
}

static enum status mark_changes(const struct job_context *job_context, struct array *words, struct array *marks,
                                bool adds)
{
    struct steps steps;
    steps_bind(&steps, job_context, &(struct key_step){STEP_MARK, .adds = adds, .word_before = UINT64_MAX}, words,
               (struct array *[STEP_OPERANDS]){marks, words});
    FOR_RANKS (rank, words->ranks) {
        uint32_t before = 0;
        if (steps.status != STATUS_OK || words->shards[rank].first == 0)
            continue;
        steps.status = array_read(words, words->shards[rank].first - 1, 1, &before, job_context->error);
        steps.each[rank].word_before = before;
    }
    return steps_run(&steps);
}

/* A group starts where a word changes. Its first row gives its offset, and its keys. */
static void find_groups(struct sorting *sorting)
{
    struct grouping *grouping = sorting->grouping;
    struct array **words = sorting->rows.arrays;
    size_t count = grouping->keys->values ? 0 : sorting->rows.count;
    if (grouping_is_ok(grouping))
        grouping->status = array_create_like(*words, DTYPE_BOOL, &sorting->marks, grouping->job_context.error);
    for (size_t i = 0; i < sorting->rows.count && grouping_is_ok(grouping); i++)
        grouping->status = mark_changes(&grouping->job_context, words[i], sorting->marks, i > 0);
    node_id *nodes = grouping_allocate(grouping, count + 1, sizeof *nodes);
    struct nullable_array *firsts = grouping_allocate(grouping, count + 1, sizeof *firsts);
    struct array **first_words = grouping_allocate(grouping, count, sizeof(struct array *));
    struct program *program = grouping_program(grouping, grouping->passed);
    if (program) {
        for (size_t i = 0; i <= count; i++)
            nodes[i] = i < count ? program_column(program, words[i], NULL) : program_row(program);
        grouping_evaluate(grouping, program, program_column(program, sorting->marks, NULL), nodes, count + 1, firsts);
        sorting->offsets = offsets_from_starts(grouping, firsts[count].values, grouping->passed);
        for (size_t i = 0; i < count; i++)
            first_words[i] = firsts[i].values;
        if (count > 0)
            unpack_keys(sorting, first_words);
        for (size_t i = 0; i <= count; i++)
            nullable_array_release(&firsts[i]);
    }
    program_destroy(program);
    free(nodes);
    free(firsts);
    free(first_words);
}

static void words_release(struct sorting *sorting)
{
    for (; sorting->rows.count > 0; sorting->rows.count--)
        array_release(sorting->rows.arrays[sorting->rows.count - 1]);
}

/* Rows that all have these keys need no sort. */
static void make_one_group(struct sorting *sorting, const struct sampled_key *keys)
{
    struct grouping *grouping = sorting->grouping;
    struct program *program = grouping_program(grouping, 1);
    struct nullable_array start = {0};
    if (!program)
        return;
    for (size_t key = 0; key < grouping->request->key_count; key++) {
        const enum dtype dtype = key_dtype(grouping, key);
        const struct scalar value = {dtype, keys[key].null, ordinal_value(dtype, keys[key].ordinal)};
        if (!grouping->keys[key].values)
            grouping_evaluate(grouping, program, NO_NODE, &(node_id){program_constant(program, value)}, 1,
                              &grouping->keys[key]);
    }
    grouping_evaluate(grouping, program, NO_NODE, &(node_id){constant_integer(program, 0)}, 1, &start);
    sorting->offsets = offsets_from_starts(grouping, start.values, grouping->passed);
    sorting->marks = array_retain(sorting->columns->values);
    nullable_array_release(&start);
    program_destroy(program);
}

/* ---- The aggregates ---- */

static bool share_a_pass(const struct sorting *sorting, size_t a, size_t b)
{
    const struct aggregate *aggregates = sorting->grouping->request->aggregates;
    return sorting->operands[a][COLUMN_DATA] == sorting->operands[b][COLUMN_DATA] &&
           sorting->operands[a][COLUMN_OTHER] == sorting->operands[b][COLUMN_OTHER] &&
           aggregates[a].ddof == aggregates[b].ddof;
}

/* `pass` has room for all the aggregates. */
static void run_pass_from(struct sorting *sorting, size_t first, size_t *pass)
{
    struct grouping *grouping = sorting->grouping;
    struct segmented segmented = {sorting->offsets, {[COLUMN_DATA].values = sorting->marks}};
    size_t count = 0;
    for (size_t i = first; i < grouping->request->aggregate_count; i++) {
        if (grouping->results[i].values || !share_a_pass(sorting, first, i))
            continue;
        pass[count++] = i;
        for (unsigned operand = 0; operand < SEGMENTED_COLUMNS; operand++)
            if (sorting->operands[i][operand] != NO_COLUMN)
                segmented.columns[operand] = sorting->columns[sorting->operands[i][operand]];
    }
    segmented_aggregate(grouping, &segmented, pass, count);
}

static void find_results(struct sorting *sorting)
{
    struct grouping *grouping = sorting->grouping;
    size_t *pass = grouping_allocate(grouping, grouping->request->aggregate_count, sizeof *pass);
    for (size_t i = 0; i < grouping->request->aggregate_count && grouping_is_ok(grouping); i++)
        if (!grouping->results[i].values)
            run_pass_from(sorting, i, pass);
    free(pass);
}

/* ---- The whole ---- */

static void sorting_open(struct sorting *sorting)
{
    struct grouping *grouping = sorting->grouping;
    size_t keys = sorting->key_count, aggregates = grouping->request->aggregate_count;
    size_t most = keys + SEGMENTED_COLUMNS * aggregates;
    sorting->nodes = grouping_allocate(grouping, most, sizeof *sorting->nodes);
    sorting->columns = grouping_allocate(grouping, most, sizeof *sorting->columns);
    sorting->operands = grouping_allocate(grouping, aggregates, sizeof *sorting->operands);
    sorting->fields = grouping_allocate(grouping, keys, sizeof *sorting->fields);
    sorting->rows.arrays = grouping_allocate(grouping, FIELD_WORDS * most, sizeof(struct array *));
    if (grouping_is_ok(grouping))
        list_columns(sorting);
}

static void sorting_close(struct sorting *sorting)
{
    for (size_t i = 0; i < sorting->column_count; i++)
        nullable_array_release(&sorting->columns[i]);
    words_release(sorting);
    array_release(sorting->offsets);
    array_release(sorting->marks);
    free(sorting->nodes);
    free(sorting->columns);
    free(sorting->operands);
    free(sorting->fields);
    free(sorting->rows.arrays);
}

/* With known keys, a constant takes the place of their columns. */
uint64_t part_group(struct grouping *grouping, const struct key_range *ranges, const struct sampled_key *keys)
{
    const struct selection *selection = &grouping->request->selection;
    struct sorting sorting = {grouping, ranges, .key_count = keys ? 1 : grouping->request->key_count};
    sorting_open(&sorting);
    if (grouping_is_ok(grouping) && keys)
        sorting.nodes[0] = program_constant(selection->program, (struct scalar){.dtype = DTYPE_BOOL});
    grouping->passed = grouping_evaluate(grouping, selection->program, selection->condition, sorting.nodes,
                                         sorting.column_count, sorting.columns);
    if (grouping->passed > 0 && keys) {
        make_one_group(&sorting, keys);
    } else if (grouping->passed > 0) {
        lay_out_fields(&sorting);
        pack_keys(&sorting);
        sort_rows(&sorting);
        find_groups(&sorting);
        words_release(&sorting);
    }
    const uint64_t groups = grouping_is_ok(grouping) && sorting.offsets ? sorting.offsets->count - 1 : 0;
    if (groups > 0)
        find_results(&sorting);
    sorting_close(&sorting);
    return groups;
}

struct operand_sizes operands_measure(struct grouping *grouping)
{
    const struct program *program = grouping->request->selection.program;
    struct sorting sorting = {grouping, .key_count = grouping->request->key_count};
    struct operand_sizes sizes = {0};
    sorting_open(&sorting);
    for (size_t i = sorting.key_count; i < sorting.column_count; i++) {
        const uint64_t size = dtype_bytes(program_dtype(program, sorting.nodes[i]));
        const bool nullable = program_may_be_null(program, sorting.nodes[i]);
        sizes.arrays += 1 + nullable;
        sizes.bytes += size + nullable;
        sizes.stored_bytes += !nullable && program_is_column(program, sorting.nodes[i]) ? size : 0;
    }
    sorting_close(&sorting);
    return sizes;
}
