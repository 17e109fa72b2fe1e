/* A program's nodes at a few of its rows. */
#ifndef KERNELS_PROGRAM_SAMPLE_H
#define KERNELS_PROGRAM_SAMPLE_H

#include "kernels/plan/bulk.h"
#include "kernels/program.h"

/* A new program of `count` rows, at least 1, with the same nodes. Its row i has their values at a row that is drawn at
 * random from the i-th of so many equal stretches. The draws are the same each time. The caller destroys it, also after
 * a failure. */
enum status program_sample(const struct job_context *job_context, const struct program *program, uint64_t count,
                           struct program **sample);

#endif
