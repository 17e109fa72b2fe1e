/* An array of a known length, made of pieces that come one after another. */
#ifndef KERNELS_PROGRAM_CONCATENATION_H
#define KERNELS_PROGRAM_CONCATENATION_H

#include "kernels/plan/bulk.h"
#include "kernels/program.h"

/* Starts as zeros, but for the length. The caller releases `whole`, also after a failure. */
struct concatenation {
    uint64_t length, filled;
    struct nullable_array whole;
};

/* Adds the piece unless `so_far` is a failure, and releases it in any case. One that is the whole is not copied. */
enum status concatenation_add(const struct job_context *job_context, struct concatenation *concatenation,
                              enum status so_far, struct nullable_array *piece);

#endif
