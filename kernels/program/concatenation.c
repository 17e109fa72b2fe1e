#include "kernels/program/concatenation.h"

#include "kernels/array/transfer.h"
#include "kernels/program/pass.h"

static enum status nulls_clear(const struct job_context *job_context, struct array *nulls, uint64_t first,
                               uint64_t count)
{
    struct program *program = NULL;
    struct nullable_array cleared = {0};
    enum status status = program_create(job_context->engine, 1, &count, &program, job_context->error);
    if (status == STATUS_OK)
        status =
            nodes_evaluate(job_context, program, NO_NODE,
                           (node_id[]){program_constant(program, (struct scalar){.dtype = DTYPE_BOOL})}, 1, &cleared);
    if (status == STATUS_OK)
        status = transfer_between(nulls, first, cleared.values, 0, count, job_context->error);
    nullable_array_release(&cleared);
    program_destroy(program);
    return status;
}

/* The whole has nulls from the first piece that has any. */
static enum status nulls_add(const struct job_context *job_context, struct concatenation *concatenation,
                             const struct nullable_array *piece)
{
    struct nullable_array *whole = &concatenation->whole;
    const uint64_t count = piece->values->count;
    if (!piece->nulls)
        return whole->nulls ? nulls_clear(job_context, whole->nulls, concatenation->filled, count) : STATUS_OK;
    enum status status = STATUS_OK;
    if (!whole->nulls) {
        status = array_create_like(whole->values, DTYPE_BOOL, &whole->nulls, job_context->error);
        if (status == STATUS_OK && concatenation->filled > 0)
            status = nulls_clear(job_context, whole->nulls, 0, concatenation->filled);
    }
    return status == STATUS_OK
               ? transfer_between(whole->nulls, concatenation->filled, piece->nulls, 0, count, job_context->error)
               : status;
}

/* Wholes of one length lie alike if they are spread, whatever their dtypes. */
static enum status piece_copy(const struct job_context *job_context, struct concatenation *concatenation,
                              const struct nullable_array *piece)
{
    struct nullable_array *whole = &concatenation->whole;
    enum status status = STATUS_OK;
    if (!whole->values) {
        const struct placement placement =
            placement_choose(job_context->engine, concatenation->length, sizeof(union wide));
        status =
            array_allocate(job_context->engine, piece->values->dtype, &placement, &whole->values, job_context->error);
    }
    if (status == STATUS_OK)
        status = transfer_between(whole->values, concatenation->filled, piece->values, 0, piece->values->count,
                                  job_context->error);
    return status == STATUS_OK ? nulls_add(job_context, concatenation, piece) : status;
}

enum status concatenation_add(const struct job_context *job_context, struct concatenation *concatenation,
                              enum status so_far, struct nullable_array *piece)
{
    const uint64_t count = so_far == STATUS_OK ? piece->values->count : 0;
    if (so_far == STATUS_OK && count == concatenation->length && !concatenation->whole.values) {
        concatenation->whole = *piece;
        *piece = (struct nullable_array){0};
    } else if (count > 0) {
        so_far = piece_copy(job_context, concatenation, piece);
    }
    concatenation->filled += count;
    nullable_array_release(piece);
    return so_far;
}
