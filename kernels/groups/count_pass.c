#include "kernels/groups/count_pass.h"

#include <stdlib.h>

#include "kernels/array/transfer.h"
#include "kernels/keys/count_column.h"
#include "kernels/sort/steps.h"

enum {
    TILE_ROWS = CPU_PROGRAM_RUN,
    /* A sample is this part of the tiles, within these bounds. */
    SAMPLE_DIVISOR = 16,
    LEAST_SAMPLE_TILES = 64,
    MOST_SAMPLE_TILES = 1024,
    LEAST_BLOCK_ROWS = 4096,
    SCRATCH_SLICES = 4,
    RECORDS_SHARE = 8, /* A task's records take no more than this part of the memory limit. */
};

_Static_assert(TILE_ROWS == 32 * GPU_COUNT_RUN, "every back end must sample the same rows");

/* ---- The far words ---- */

struct array *grouping_zeros(struct grouping *grouping, unsigned rank, uint64_t count)
{
    const struct job_context *job_context = &grouping->job_context;
    struct array *zeros = NULL;
    if (grouping_is_ok(grouping))
        grouping->status =
            array_create_on(job_context->engine, RANK_BIT(rank), DTYPE_U64, count, &zeros, job_context->error);
    if (grouping_is_ok(grouping))
        grouping->status = steps_run_over(job_context, &(struct key_step){STEP_NUMBER, sizeof(uint64_t), .stride = 0},
                                          zeros, (struct array *[STEP_OPERANDS]){zeros});
    return zeros;
}

struct array *far_sets_join(struct grouping *grouping, const struct far_sets *sets)
{
    struct array *first = NULL, *joined = NULL;
    uint64_t words = 0;
    for (size_t i = sets->room; i-- > 0;) {
        first = sets->arrays[i] ? sets->arrays[i] : first;
        words += sets->arrays[i] ? sets->arrays[i]->count : 0;
    }
    if (!grouping_is_ok(grouping) || !first)
        return NULL;
    if (words == first->count)
        return array_retain(first);
    grouping->status = array_create_on(first->engine, first->ranks & -first->ranks, DTYPE_U64, words, &joined,
                                       grouping->job_context.error);
    for (size_t i = 0; i < sets->room && grouping_is_ok(grouping); i++)
        if (sets->arrays[i])
            grouping->status = transfer_between(joined, words -= sets->arrays[i]->count, sets->arrays[i], 0,
                                                sets->arrays[i]->count, grouping->job_context.error);
    return joined;
}

void far_sets_release(struct far_sets *sets)
{
    for (size_t i = 0; i < sets->room; i++)
        array_release(sets->arrays[i]);
    free(sets->arrays);
    *sets = (struct far_sets){0};
}

/* ---- Tasks ---- */

struct tasks {
    struct grouping *grouping;
    struct count_pass *pass;
    uint64_t tiles, taken_tiles;    /* of all the tasks */
    struct nullable_array *columns; /* for each output, if all are columns */
    uint64_t rank_rows[MAX_RANKS];
};

/* No task has more than a quarter of what a set takes. */
static size_t set_index(uint64_t rows_before, unsigned rank)
{
    return rows_before / (COUNTER_SET_ROWS / 2) * MAX_RANKS + rank;
}

static void take_far_set(struct tasks *tasks, struct program_task *task)
{
    struct far_sets *sets = tasks->pass->sets;
    struct array **set = &sets->arrays[set_index(tasks->rank_rows[task->rank], task->rank)];
    tasks->rank_rows[task->rank] += task->job.count.rows;
    if (!*set)
        *set = grouping_zeros(tasks->grouping, task->rank, sets->words);
    task->status = tasks->grouping->status;
    task->job.count.far = task->status == STATUS_OK ? array_address(*set) : 0;
}

/* A sample has the first tile and the last, since sorted keys have their extremes there. */
static void choose_tiles(struct tasks *tasks, struct count_job *job)
{
    uint64_t all = divide_up(job->rows, TILE_ROWS);
    job->tiles = (uint32_t)smaller(all, 1 + divide_up(all * tasks->taken_tiles, tasks->tiles));
    job->tile_step = job->tiles > 1 ? divide_up((all - 1) << TILE_STEP_BITS, job->tiles - 1) : 0;
    tasks->pass->rows += job->rows - (all - job->tiles) * TILE_ROWS;
}

static uint32_t near_slots(const struct count_job *job)
{
    return job->partition.bucket_bits ? 1U << job->partition.bucket_bits : job->slots;
}

static uint64_t near_bytes(const struct count_job *job, unsigned copy_bits)
{
    return job->near_words * near_cells(near_slots(job), copy_bits) * sizeof(uint32_t);
}

/* The interpreter's memory is on the chip if the counters leave room, and more copies of those fill the rest. */
static void place_memory(struct tasks *tasks, struct program_task *task)
{
    const struct device_facts *facts = &tasks->grouping->job_context.engine->ranks[task->rank].facts;
    struct count_job *job = &task->job.count;
    bool gpu = facts->thread_group > 1;
    uint64_t block_rows =
        job->near_words > 0 && near_slots(job) > LEAST_BLOCK_ROWS ? near_slots(job) : LEAST_BLOCK_ROWS;
    job->blocks = (uint32_t)smaller(divide_up((uint64_t)job->tiles * TILE_ROWS, block_rows), facts->blocks);
    job->group_bytes = interpreter_bytes(&task->job.code, facts->thread_group, TILE_ROWS / facts->thread_group);
    uint64_t groups_bytes = (uint64_t)job->group_bytes * (gpu ? COUNT_WARPS : 1);
    bool groups_on_chip = gpu && near_bytes(job, 0) + groups_bytes <= facts->counter_bytes;
    while (job->near_words > 0 && !job->partition.bucket_bits && 2U << job->copy_bits <= facts->thread_group &&
           near_bytes(job, job->copy_bits + 1) + groups_on_chip * groups_bytes <= facts->counter_bytes)
        job->copy_bits++;
    job->cells = job->near_words > 0 ? near_cells(near_slots(job), job->copy_bits) : 0;

    uint64_t group_memory = groups_on_chip ? 0 : groups_bytes * job->blocks;
    uint64_t near_memory = gpu ? 0 : near_bytes(job, 0) * job->blocks;
    job->group_memory = group_memory + near_memory > 0 ? program_task_scratch(task, group_memory + near_memory) : 0;
    job->near_memory = job->group_memory + group_memory;
}

static void place_partition(const struct count_pass *pass, struct program_task *task)
{
    const struct count_job *job = &task->job.count;
    struct count_partition *partition = &task->job.count.partition;
    bool has_tables = false;
    for (uint32_t key = 0; key < job->key_count; key++)
        has_tables |= pass->keys[key].table != NULL;
    if (job->counter_count > 0)
        partition->output = pass->counters->output;
    partition->buckets = (uint32_t)divide_up(job->slots, near_slots(job));
    const uint64_t table_bytes = (uint64_t)job->blocks * (partition->buckets + 1) * sizeof(uint32_t);
    partition->places = program_task_scratch(task, 2 * table_bytes);
    partition->starts = partition->places + table_bytes;
    partition->records = program_task_scratch(task, job->rows * sizeof(struct count_record));
    partition->noted_slots = has_tables ? program_task_scratch(task, job->rows * sizeof(uint32_t)) : 0;
}

static struct count_column bind_column(struct program_task *task, struct nullable_array column)
{
    uint64_t first = box_start(&task->pass->space, task->box, &task->pass->space.views[VIEW_OF_ROWS]),
             rows = task->job.count.rows;
    struct count_column bound = {0};
    if (column.values) {
        bound.values = program_task_bind(task, column.values, first, rows, true, false);
        bound.nulls = column.nulls ? program_task_bind(task, column.nulls, first, rows, true, false) : 0;
        bound.dtype = column.values->dtype;
    }
    return bound;
}

static void prepare(struct program_task *task, uint64_t *tail)
{
    struct tasks *tasks = task->pass->context;
    const struct count_pass *pass = tasks->pass;
    struct count_job *job = &task->job.count;
    *job = pass->job;
    job->rows = task->job.extents[0];
    choose_tiles(tasks, job);
    if (task->status == STATUS_OK)
        take_far_set(tasks, task);
    place_memory(tasks, task);
    if (job->partition.bucket_bits)
        place_partition(pass, task);
    const size_t count = job->key_count + job->counter_count;
    for (size_t i = 0; i < count; i++) {
        const struct count_item *item = i < job->key_count ? &pass->keys[i] : &pass->counters[i - job->key_count];
        union count_output output = item->output;
        if (job->fills_tables)
            output.key.table = job->far;
        else if (item->table)
            output.key.table = program_task_bind(task, item->table, 0, item->table->count, true, false);
        memcpy((union count_output *)tail + i, &output, sizeof output);
        struct count_column column = bind_column(task, tasks->columns[i]);
        memcpy((struct count_column *)((union count_output *)tail + count) + i, &column, sizeof column);
    }
}

/* A key with no digit ends the pass. */
static enum status collect(struct program_task *task)
{
    return task->pass->error_flags.unproved ? STATUS_UNDEFINED : STATUS_OK;
}

static enum status find_columns(const struct code_request *request, struct nullable_array *columns, struct error *error)
{
    bool all = request->condition == NO_NODE;
    for (size_t i = 0; i < request->output_count; i++)
        all &= request->outputs[i].b == NO_NODE && program_is_column(request->program, request->outputs[i].a);
    enum status status = STATUS_OK;
    for (size_t i = 0; all && i < request->output_count && status == STATUS_OK; i++)
        status = program_as_column(request->program, request->outputs[i].a, &columns[i], error);
    return status;
}

static void limit_records(struct space *space)
{
    const uint64_t bytes = space->engine->ranks[space->home].memory_limit / RECORDS_SHARE;
    space->most_rows = smaller(space->most_rows, divide_up(bytes, sizeof(struct count_record)));
}

static bool run_tasks(struct grouping *grouping, struct count_pass *pass, const struct code_request *request,
                      struct nullable_array *columns)
{
    uint64_t tiles = divide_up(request->program->rows, TILE_ROWS), sample = tiles / SAMPLE_DIVISOR;
    sample = sample < LEAST_SAMPLE_TILES ? LEAST_SAMPLE_TILES : smaller(sample, MOST_SAMPLE_TILES);
    struct tasks tasks = {grouping, pass, tiles, .taken_tiles = pass->samples ? sample : tiles, .columns = columns};
    struct program_pass program_pass;
    struct row_boxes boxes = {0};
    enum status status = pass_open(&program_pass, &grouping->job_context, request, ALL_AXES);
    if (status == STATUS_OK)
        status = find_columns(request, columns, grouping->job_context.error);
    if (status == STATUS_OK) {
        program_pass.use = USE_COUNT;
        program_pass.tail_words =
            (uint32_t)(request->output_count * (sizeof(union count_output) + sizeof(struct count_column)) /
                       sizeof(uint64_t));
        program_pass.tail_slices = SCRATCH_SLICES + pass->job.key_count + 2 * (uint32_t)request->output_count;
        program_pass.prepare = prepare;
        program_pass.collect = collect;
        program_pass.context = &tasks;
        if (pass->job.partition.bucket_bits)
            limit_records(&program_pass.space);
        struct row_box whole = space_whole(&program_pass.space);
        boxes_cut(&program_pass.space, &whole, ALL_AXES, box_suits_task, &boxes);
        status = pass_run(&program_pass, &boxes);
    }
    struct error_flags found = program_pass.error_flags;
    free(boxes.items);
    pass_close(&program_pass);
    if (status == STATUS_OK && !pass->samples && found.first_fault != UINT64_MAX)
        status = pass_explain_fault(&grouping->job_context, request, found.first_fault, grouping->fault);
    grouping->status = found.unproved ? STATUS_OK : status;
    pass->passed = pass->rows - found.omitted;
    return status == STATUS_OK;
}

bool count_pass_run(struct grouping *grouping, struct count_pass *pass)
{
    const struct selection *selection = &grouping->request->selection;
    size_t keys = pass->job.key_count, count = keys + pass->job.counter_count;
    struct code_output *outputs = grouping_allocate(grouping, count, sizeof *outputs);
    struct nullable_array *columns = grouping_allocate(grouping, count, sizeof *columns);
    if (!pass->sets->arrays) {
        size_t room = set_index(selection->program->rows, MAX_RANKS);
        pass->sets->arrays = grouping_allocate(grouping, room, sizeof(struct array *));
        pass->sets->room = pass->sets->arrays ? room : 0;
    }
    for (size_t i = 0; i < count && outputs; i++)
        outputs[i] = (i < keys ? pass->keys[i] : pass->counters[i - keys]).nodes;
    node_id condition = selection->condition ? node_as_truth(selection->program, selection->condition) : NO_NODE;
    pass->rows = 0;
    bool counted = grouping_is_ok(grouping) &&
                   run_tasks(grouping, pass,
                             &(struct code_request){selection->program, condition, outputs, count, NO_NODE}, columns);
    for (size_t i = 0; i < count && columns; i++)
        nullable_array_release(&columns[i]);
    free(columns);
    free(outputs);
    return counted;
}
