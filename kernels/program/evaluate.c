/* Evaluating nodes to arrays. With a condition, a first pass counts the rows of each unit that pass, so that the second
 * knows where they go. */
#include <stdlib.h>

#include "kernels/program/pass.h"

/* The rows of a task that pass, and after `count_rows` the place of each unit's first. */
struct task_rows {
    uint64_t first, count, *starts;
};

struct evaluation {
    struct job_context job_context;
    struct program *program;
    struct code_request request;
    struct code_output *outputs;
    struct array ***targets; /* where each output's array goes */
    struct row_boxes boxes;
    struct task_rows *task_rows; /* for each box, if there is a condition */
    uint64_t count;
    int only_rank; /* which does all the work, or -1 */
};

/* ---- Counting ---- */

static const struct program_field counting_field = {ACCUMULATOR_COUNT, KIND_SIGNED, .dtype = DTYPE_I64};
enum { COUNTING_WORDS = 3 };

static void prepare_count(struct program_task *task, uint64_t *tail)
{
    (void)task;
    memcpy(tail, &counting_field, sizeof counting_field);
}

static enum status collect_count(struct program_task *task)
{
    struct task_rows *rows = &((struct evaluation *)task->pass->context)->task_rows[task->index];
    struct error *error = task->pass->job_context.error;
    rows->starts = malloc(task->records->count * sizeof *rows->starts);
    if (!rows->starts)
        return graph_out_of_memory(error);
    enum status status = array_read(task->records, 0, task->records->count, rows->starts, error);
    for (uint64_t unit = 0; status == STATUS_OK && unit < task->job.units; unit++) {
        const uint64_t passed = rows->starts[unit * COUNTING_WORDS];
        rows->starts[unit] = rows->count;
        rows->count += passed;
    }
    return status;
}

/* It is the storing pass with another code, whose views are the first of that one's, so that both have the same units.
 */
static enum status count_rows(struct evaluation *evaluation, const struct program_pass *storing)
{
    struct error *error = evaluation->job_context.error;
    evaluation->task_rows = calloc(evaluation->boxes.count + 1, sizeof *evaluation->task_rows);
    if (!evaluation->task_rows)
        return graph_out_of_memory(error);
    const struct code_output one = {program_constant(evaluation->program, (struct scalar){.dtype = DTYPE_I64}),
                                    NO_NODE};
    const struct code_request request = {evaluation->program, evaluation->request.condition, &one, 1, NO_NODE};
    struct program_pass pass = *storing;
    enum status status = code_compile(&request, &pass.code, error);
    pass.space.view_count = FIRST_ARRAY_VIEW + pass.code.view_count;
    pass.use = USE_REDUCE;
    pass.field_count = 1;
    pass.record_words = COUNTING_WORDS;
    pass.tail_words = sizeof counting_field / sizeof(uint64_t);
    pass.prepare = prepare_count;
    pass.collect = collect_count;
    if (status == STATUS_OK)
        status = pass_run(&pass, &evaluation->boxes);
    code_release(&pass.code);
    evaluation->count = 0;
    for (size_t i = 0; i < evaluation->boxes.count; i++) {
        evaluation->task_rows[i].first = evaluation->count;
        evaluation->count += evaluation->task_rows[i].count;
    }
    return status;
}

/* ---- Storing ---- */

static void prepare_store(struct program_task *task, uint64_t *tail)
{
    const struct evaluation *evaluation = task->pass->context;
    const struct space *space = &task->pass->space;
    const struct task_rows all = {box_start(space, task->box, &space->views[VIEW_OF_ROWS]),
                                  box_extent(space, task->box, ALL_AXES), NULL};
    const struct task_rows *rows = evaluation->task_rows ? &evaluation->task_rows[task->index] : &all;
    if (rows->starts)
        task->job.starts = program_task_send(task, rows->starts, task->job.units);
    for (size_t i = 0; i < evaluation->request.output_count; i++) {
        struct array *array = *evaluation->targets[i];
        const uint64_t address =
            rows->count ? program_task_bind(task, array, rows->first, rows->count, false, true) : 0;
        const struct program_store store = {address, rows->first, dtype_bytes(array->dtype)};
        memcpy((struct program_store *)tail + i, &store, sizeof store);
    }
}

/* Whether each row lies where the lead's element does. */
static bool follows_lead(const struct evaluation *evaluation, const struct space *space)
{
    return space->lead && !evaluation->request.condition && space->lead->array->count == evaluation->program->rows &&
           !memcmp(space->lead->strides, space->views[VIEW_OF_ROWS].strides, space->dimensions * sizeof(int64_t));
}

static enum status create_outputs(struct evaluation *evaluation, const struct space *space)
{
    const struct job_context *job_context = &evaluation->job_context;
    const struct array *model = follows_lead(evaluation, space) ? space->lead->array : NULL;
    const bool spread = evaluation->count * sizeof(union wide) >= job_context->engine->shard_min;
    const rank_set ranks = spread ? communicator_all(job_context->engine) : RANK_BIT(space->home);
    enum status status = STATUS_OK;
    for (size_t i = 0; i < evaluation->request.output_count && status == STATUS_OK; i++) {
        const enum dtype dtype = program_dtype(evaluation->program, evaluation->outputs[i].a);
        status = model ? array_create_like(model, dtype, evaluation->targets[i], job_context->error)
                       : array_create_on(job_context->engine, ranks, dtype, evaluation->count, evaluation->targets[i],
                                         job_context->error);
    }
    return status;
}

static void cut_rows(struct evaluation *evaluation, struct space *space)
{
    if (evaluation->only_rank >= 0) {
        space->lead = NULL;
        space->home = (unsigned)evaluation->only_rank;
    }
    /* Rows that belong on another rank wait in scratch memory. */
    const uint64_t row_bytes = (evaluation->request.output_count + 1) * sizeof(union wide);
    if (space->engine->rank_count > 1 && !follows_lead(evaluation, space))
        space->most_rows = smaller(space->most_rows, 4 * space->scratch_bytes / row_bytes);
    const struct row_box whole = space_whole(space);
    if (evaluation->program->rows > 0 && (evaluation->request.output_count > 0 || evaluation->request.condition))
        boxes_cut(space, &whole, ALL_AXES, box_suits_task, &evaluation->boxes);
}

static enum status store_outputs(struct evaluation *evaluation, struct program_fault *fault)
{
    const struct code_request *request = &evaluation->request;
    struct program_pass pass;
    enum status status = pass_open(&pass, &evaluation->job_context, request, ALL_AXES);
    pass.in_order = request->condition != NO_NODE;
    pass.use = pass.in_order ? USE_COMPACT : USE_STORE;
    pass.tail_slices = (uint32_t)request->output_count;
    pass.tail_words = pass.tail_slices * (uint32_t)(sizeof(struct program_store) / sizeof(uint64_t));
    pass.prepare = prepare_store;
    pass.context = evaluation;
    if (status == STATUS_OK)
        cut_rows(evaluation, &pass.space);
    if (status == STATUS_OK && pass.in_order)
        status = count_rows(evaluation, &pass);
    if (status == STATUS_OK)
        status = create_outputs(evaluation, &pass.space);
    if (status == STATUS_OK)
        status = pass_run(&pass, &evaluation->boxes);
    pass_close(&pass);
    if (status == STATUS_OK && pass.error_flags.first_fault != UINT64_MAX)
        return pass_explain_fault(&evaluation->job_context, request, pass.error_flags.first_fault, fault);
    return status;
}

static void add_output(struct evaluation *evaluation, node_id node, struct array **target)
{
    evaluation->outputs[evaluation->request.output_count] = (struct code_output){node, NO_NODE};
    evaluation->targets[evaluation->request.output_count++] = target;
}

/* A whole array that lies on the ranks is shared, and not copied. */
static enum status add_node(struct evaluation *evaluation, node_id node, struct nullable_array *result)
{
    struct program *program = evaluation->program;
    const bool nullable = program_may_be_null(program, node);
    if (!evaluation->request.condition && !nullable && program_is_column(program, node)) {
        struct nullable_array column;
        enum status status = program_as_column(program, node, &column, evaluation->job_context.error);
        const struct array *owner = column.values ? column.values->owner : NULL;
        if (column.values && column.values->ranks && (!owner || owner->count / 2 <= column.values->count))
            status = array_share(column.values, &result->values, evaluation->job_context.error);
        nullable_array_release(&column);
        if (status != STATUS_OK || result->values)
            return status;
    }
    if (nullable)
        add_output(evaluation, node_as_number(program, program_unary(program, OPERATION_IS_NULL, node)),
                   &result->nulls);
    add_output(evaluation, node_as_stored(program, node), &result->values);
    return STATUS_OK;
}

static enum status evaluate(const struct selection *selection, int only_rank, const node_id *nodes, size_t count,
                            struct nullable_array *results, struct job_report *report, struct program_fault *fault,
                            struct error *error)
{
    struct program *program = selection->program;
    struct evaluation evaluation = {{program->engine, selection->deadline, report, error},
                                    program,
                                    .outputs = malloc((2 * count + 1) * sizeof *evaluation.outputs),
                                    .targets = malloc((2 * count + 1) * sizeof *evaluation.targets),
                                    .count = program->rows,
                                    .only_rank = only_rank};
    const node_id condition = selection->condition ? node_as_truth(program, selection->condition) : NO_NODE;
    evaluation.request = (struct code_request){program, condition, evaluation.outputs, 0, NO_NODE};
    enum status status = evaluation.outputs && evaluation.targets ? STATUS_OK : graph_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        results[i] = (struct nullable_array){0};
        if (status == STATUS_OK)
            status = add_node(&evaluation, nodes[i], &results[i]);
    }
    if (status == STATUS_OK)
        status = store_outputs(&evaluation, fault);
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = nulls_drop_if_none(&evaluation.job_context, &results[i]);
    for (size_t i = 0; i < count && status != STATUS_OK; i++)
        nullable_array_release(&results[i]);
    if (report)
        report->count = evaluation.count;
    for (size_t i = 0; evaluation.task_rows && i < evaluation.boxes.count; i++)
        free(evaluation.task_rows[i].starts);
    free(evaluation.task_rows);
    free(evaluation.boxes.items);
    free(evaluation.outputs);
    free(evaluation.targets);
    return status;
}

enum status engine_evaluate(const struct selection *selection, const node_id *nodes, size_t count,
                            struct nullable_array *results, struct job_report *report, struct program_fault *fault,
                            struct error *error)
{
    return evaluate(selection, -1, nodes, count, results, report, fault, error);
}

enum status nodes_evaluate(const struct job_context *job_context, struct program *program, node_id condition,
                           const node_id *nodes, size_t count, struct nullable_array *results)
{
    return engine_evaluate(&(struct selection){program, condition, job_context->deadline}, nodes, count, results,
                           job_context->report, &(struct program_fault){0}, job_context->error);
}

/* ---- Gathering ---- */

/* The place of each index in a table that starts at `first`. An index is first brought to where that cannot overflow.
 */
static node_id places_from(struct program *program, struct nullable_array indices, uint64_t first)
{
    const node_id index = program_column(program, indices.values, indices.nulls);
    if (first == 0)
        return index;
    const bool natural = indices.values->dtype == DTYPE_U64;
    const struct scalar limit = {natural ? DTYPE_U64 : DTYPE_I64, .value.integer = natural ? INT64_MAX : -1};
    const node_id bounded = program_binary(program, natural ? OPERATION_MINIMUM : OPERATION_MAXIMUM, index,
                                           program_constant(program, limit));
    return program_binary(program, OPERATION_SUBTRACT, bounded,
                          program_constant(program, (struct scalar){DTYPE_I64, .value.natural = first}));
}

/* Replaces the result by one that also has what the indices find in a stretch of `from`. */
static enum status gather_stretch(const struct job_context *job_context, struct nullable_array from, int rank,
                                  struct shard shard, struct nullable_array indices, struct nullable_array *result)
{
    struct error *error = job_context->error;
    struct program *program = NULL;
    struct nullable_array part = {0}, more = {0};
    enum status status = program_create(job_context->engine, 1, &indices.values->count, &program, error);
    if (status == STATUS_OK)
        status = array_slice(from.values, shard.first, shard.count, &part.values, error);
    if (status == STATUS_OK && from.nulls)
        status = array_slice(from.nulls, shard.first, shard.count, &part.nulls, error);
    if (status == STATUS_OK) {
        node_id found = program_look_up(program, part.values, part.nulls, places_from(program, indices, shard.first));
        if (result->values)
            found = program_binary(program, OPERATION_COALESCE, found,
                                   program_column(program, result->values, result->nulls));
        status = evaluate(&(struct selection){program, NO_NODE, job_context->deadline}, rank, &found, 1, &more,
                          job_context->report, &(struct program_fault){0}, error);
    }
    program_destroy(program);
    nullable_array_release(&part);
    nullable_array_release(result);
    *result = more;
    return status;
}

enum status engine_gather(struct nullable_array from, struct nullable_array indices, double deadline,
                          struct nullable_array *result, struct job_report *report, struct error *error)
{
    const struct array *values = from.values;
    const struct job_context job_context = {values->engine, deadline, report, error};
    *result = (struct nullable_array){0};
    if (!values->ranks || values->count == 0)
        return gather_stretch(&job_context, from, -1, (struct shard){.count = values->count}, indices, result);
    enum status status = STATUS_OK;
    FOR_RANKS (rank, values->ranks)
        if (status == STATUS_OK && values->shards[rank].count > 0)
            status = gather_stretch(&job_context, from, (int)rank, values->shards[rank], indices, result);
    return status;
}
