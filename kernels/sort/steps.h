/* Running a key step on each rank's share of some arrays. */
#ifndef KERNELS_SORT_STEPS_H
#define KERNELS_SORT_STEPS_H

#include "kernels/plan/bulk.h"

struct steps {
    const struct job_context *job_context;
    rank_set ranks;
    enum status status;
    struct key_step each[MAX_RANKS];
    struct slice slices[MAX_RANKS][STEP_OPERANDS];
};

/* Gives each rank the pattern, with an index for each element of its shard of the model, and the same elements of each
 * operand that is not NULL. One that is written must lie as the model does. The caller may then change the steps, and
 * must run them. */
void steps_bind(struct steps *steps, const struct job_context *job_context, const struct key_step *pattern,
                const struct array *model, struct array *const operands[STEP_OPERANDS]);
enum status steps_run(struct steps *steps);

/* Both at once. */
enum status steps_run_over(const struct job_context *job_context, const struct key_step *pattern,
                           const struct array *model, struct array *const operands[STEP_OPERANDS]);

/* A new array of u32s that lies as the model does, in which each shard counts from 0 by the stride. */
enum status steps_number(const struct job_context *job_context, const struct array *model, uint64_t stride,
                         struct array **numbers);

/* A new array that lies as the indices do. A rank's indices count within its shard of the model, which `from` matches
 * in length. */
enum status steps_gather(const struct job_context *job_context, struct array *from, const struct array *model,
                         const struct array *indices, struct array **gathered);

#endif
