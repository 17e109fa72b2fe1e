#include "kernels/plan/bulk.h"

#include "kernels/runtime/rank_group.h"

enum status job_context_give_way(const struct job_context *job_context, rank_set ranks)
{
    if (cancellation_is_requested())
        return fail(job_context->error, STATUS_CANCELLED, "the job was cancelled");
    communicator_give_way(job_context->engine, ranks, 0.002);
    return STATUS_OK;
}

enum status bulk_run(const struct job_context *job_context, rank_set ranks, const struct bulk_job *jobs,
                     union outcome *outcomes)
{
    struct rank_group rank_group;
    enum status status = rank_group_claim(&rank_group, job_context->engine, ranks, STREAM_BULK, job_context->deadline,
                                          job_context->error);
    if (status != STATUS_OK)
        return status;
    status = rank_group_run_bulk(&rank_group, jobs, outcomes, job_context->error);
    rank_group_release(&rank_group, job_context->report);
    return status;
}

static enum status run_and_read_remotely(const struct job_context *job_context, const struct bulk_job *jobs,
                                         union outcome *outcomes, const struct array *made, uint64_t bytes, char *to)
{
    struct engine *engine = job_context->engine;
    struct rank_group rank_group;
    enum status status =
        rank_group_claim(&rank_group, engine, made->ranks, STREAM_BULK, job_context->deadline, job_context->error);
    if (status != STATUS_OK)
        return status;
    FOR_RANKS (rank, made->ranks) {
        if (engine->ranks[rank].host > 0)
            engine->backend->copy_out_after(engine->ranks[rank].device, to, made->shards[rank].memory, bytes);
        to += bytes;
    }
    status = rank_group_run_bulk(&rank_group, jobs, outcomes, job_context->error);
    rank_group_release(&rank_group, job_context->report);
    return status;
}

enum status bulk_run_and_read(const struct job_context *job_context, const struct bulk_job *jobs,
                              union outcome *outcomes, const struct array *made, uint64_t count, void *values)
{
    uint64_t bytes = count * dtype_table[made->dtype].bytes;
    char *to = values;
    enum status status = run_and_read_remotely(job_context, jobs, outcomes, made, bytes, to);
    FOR_RANKS (rank, made->ranks) {
        if (status == STATUS_OK && job_context->engine->ranks[rank].host == 0)
            status = array_read(made, made->shards[rank].first, count, to, job_context->error);
        to += bytes;
    }
    return status;
}

enum status bulk_run_on(const struct job_context *job_context, unsigned rank, const struct bulk_job *job,
                        struct error_flags *error_flags)
{
    struct bulk_job jobs[MAX_RANKS];
    union outcome outcomes[MAX_RANKS];
    jobs[rank] = *job;
    enum status status = bulk_run(job_context, RANK_BIT(rank), jobs, outcomes);
    if (status == STATUS_OK && error_flags)
        *error_flags = outcomes[rank].error_flags;
    return status;
}

enum status bulk_utility(const struct job_context *job_context, unsigned rank, const struct utility *utility,
                         struct error_flags *error_flags)
{
    return bulk_run_on(job_context, rank, &(struct bulk_job){BULK_UTILITY, .utility = *utility}, error_flags);
}

enum status bulk_utility_to_host(const struct job_context *job_context, unsigned rank, struct utility *utility,
                                 void *to, size_t bytes)
{
    struct array *made = NULL;
    enum status status =
        array_create_on(job_context->engine, RANK_BIT(rank), DTYPE_U8, bytes, &made, job_context->error);
    if (status != STATUS_OK)
        return status;
    utility->to = array_address(made);
    status = bulk_utility(job_context, rank, utility, NULL);
    if (status == STATUS_OK)
        status = array_read(made, 0, bytes, to, job_context->error);
    array_release(made);
    return status;
}

enum status bulk_convert(const struct job_context *job_context, struct array *from, struct stretch stretch,
                         enum dtype dtype, uint64_t less, struct array **converted)
{
    struct slice source = {0};
    struct array *array = NULL;
    enum status status = slice_fetch(from, stretch, &source, job_context->error);
    if (status == STATUS_OK)
        status = array_create_on(job_context->engine, RANK_BIT(stretch.rank), dtype, stretch.count, &array,
                                 job_context->error);
    if (status == STATUS_OK) {
        struct utility utility = {.kind = UTILITY_CONVERT,
                                  .from_dtype = from->dtype,
                                  .to_dtype = dtype,
                                  .count = stretch.count,
                                  .from = source.address,
                                  .to = array_address(array),
                                  .less = less};
        status = bulk_utility(job_context, stretch.rank, &utility, NULL);
    }
    slice_release(&source);
    return array_hand_over(status, array, converted);
}

enum status bulk_fetch_as(const struct job_context *job_context, struct array *from, struct stretch stretch,
                          enum dtype dtype, struct slice *slice)
{
    enum status status = from->dtype == dtype ? slice_fetch(from, stretch, slice, job_context->error) : STATUS_OK;
    if (status != STATUS_OK || (from->dtype == dtype && slice->address % VECTOR_BYTES == 0))
        return status;
    status = bulk_convert(job_context, from, stretch, dtype, 0, &slice->copy);
    slice->address = status == STATUS_OK ? array_address(slice->copy) : 0;
    return status;
}
