#include "kernels/sort/steps.h"

void steps_bind(struct steps *steps, const struct job_context *job_context, const struct key_step *pattern,
                const struct array *model, struct array *const operands[STEP_OPERANDS])
{
    steps->job_context = job_context;
    steps->ranks = model->ranks;
    steps->status = STATUS_OK;
    FOR_RANKS (rank, model->ranks) {
        struct stretch stretch = {rank, model->shards[rank].first, model->shards[rank].count};
        steps->each[rank] = *pattern;
        steps->each[rank].stop = stretch.count;
        for (unsigned i = 0; i < STEP_OPERANDS; i++) {
            struct slice *slice = &steps->slices[rank][i];
            *slice = (struct slice){0};
            if (operands[i] && stretch.count > 0 && steps->status == STATUS_OK)
                steps->status = slice_fetch(operands[i], stretch, slice, job_context->error);
            steps->each[rank].operands[i] = slice->address;
        }
    }
}

/* Gives the ranks that have a task. */
static rank_set take_tasks(struct steps *steps, struct bulk_job *jobs)
{
    rank_set busy = 0;
    FOR_RANKS (rank, steps->ranks) {
        struct key_step *step = &steps->each[rank];
        uint64_t count = smaller(step->stop - step->start, steps->job_context->engine->ranks[rank].facts.task_elements);
        jobs[rank] = (struct bulk_job){BULK_KEY_STEP, .key_step = *step};
        jobs[rank].key_step.stop = step->start += count;
        busy |= count > 0 ? RANK_BIT(rank) : 0;
    }
    return busy;
}

enum status steps_run(struct steps *steps)
{
    struct bulk_job jobs[MAX_RANKS];
    union outcome outcomes[MAX_RANKS];
    enum status status = steps->status;
    for (rank_set busy; status == STATUS_OK && (busy = take_tasks(steps, jobs));) {
        status = job_context_give_way(steps->job_context, busy);
        if (status == STATUS_OK)
            status = bulk_run(steps->job_context, busy, jobs, outcomes);
    }
    FOR_RANKS (rank, steps->ranks)
        for (unsigned i = 0; i < STEP_OPERANDS; i++)
            slice_release(&steps->slices[rank][i]);
    return status;
}

enum status steps_run_over(const struct job_context *job_context, const struct key_step *pattern,
                           const struct array *model, struct array *const operands[STEP_OPERANDS])
{
    struct steps steps;
    steps_bind(&steps, job_context, pattern, model, operands);
    return steps_run(&steps);
}

enum status steps_number(const struct job_context *job_context, const struct array *model, uint64_t stride,
                         struct array **numbers)
{
    struct array *made = NULL;
    if (array_largest_shard(model) > UINT32_MAX / stride)
        return fail(job_context->error, STATUS_OUT_OF_MEMORY, "a rank has too many rows to be sorted at once");
    enum status status = array_create_like(model, DTYPE_U32, &made, job_context->error);
    if (status == STATUS_OK)
        status = steps_run_over(job_context, &(struct key_step){STEP_NUMBER, sizeof(uint32_t), .stride = stride}, made,
                                (struct array *[STEP_OPERANDS]){made});
    return array_hand_over(status, made, numbers);
}

enum status steps_gather(const struct job_context *job_context, struct array *from, const struct array *model,
                         const struct array *indices, struct array **gathered)
{
    struct array *made = NULL;
    enum status status = array_create_like(indices, from->dtype, &made, job_context->error);
    if (status != STATUS_OK)
        return status;
    struct steps steps;
    const struct key_step pattern = {STEP_GATHER, (uint8_t)dtype_bytes(from->dtype),
                                     (uint8_t)dtype_bytes(indices->dtype), .adds = false};
    steps_bind(&steps, job_context, &pattern, model, (struct array *[STEP_OPERANDS]){[2] = from});
    FOR_RANKS (rank, model->ranks) {
        steps.each[rank].stop = indices->shards[rank].count;
        steps.each[rank].operands[0] = (uintptr_t)made->shards[rank].memory;
        steps.each[rank].operands[1] = (uintptr_t)indices->shards[rank].memory;
    }
    return array_hand_over(steps_run(&steps), made, gathered);
}
