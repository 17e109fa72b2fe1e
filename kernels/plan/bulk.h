/* Running bulk jobs. Each call claims the bulk streams for itself, so callers are free to allocate in between. */
#ifndef KERNELS_PLAN_BULK_H
#define KERNELS_PLAN_BULK_H

#include "kernels/array/slice.h"

/* What the passes of one request share. */
struct job_context {
    struct engine *engine;
    double deadline;
    struct job_report *report; /* gathers their ranks and times, unless it is NULL */
    struct error *error;
};

/* For between the parts of long work: lets jobs that wait for the ranks go first, and ends a cancelled one. */
enum status job_context_give_way(const struct job_context *job_context, rank_set ranks);

/* Both arrays are indexed by rank. */
enum status bulk_run(const struct job_context *job_context, rank_set ranks, const struct bulk_job *jobs,
                     union outcome *outcomes);

/* Runs the jobs on the ranks of `made`, and then puts the first `count` elements of each shard one after another in
 * `values`. Those of other hosts come with the jobs' own replies. */
enum status bulk_run_and_read(const struct job_context *job_context, const struct bulk_job *jobs,
                              union outcome *outcomes, const struct array *made, uint64_t count, void *values);

/* In these two, `error_flags` may be NULL. */
enum status bulk_run_on(const struct job_context *job_context, unsigned rank, const struct bulk_job *job,
                        struct error_flags *error_flags);
enum status bulk_utility(const struct job_context *job_context, unsigned rank, const struct utility *utility,
                         struct error_flags *error_flags);

/* For a utility job whose `to` is wanted on the host. */
enum status bulk_utility_to_host(const struct job_context *job_context, unsigned rank, struct utility *utility,
                                 void *to, size_t bytes);

/* A new array on one rank, with a stretch of another as the dtype. Integers lose `less`. */
enum status bulk_convert(const struct job_context *job_context, struct array *from, struct stretch stretch,
                         enum dtype dtype, uint64_t less, struct array **converted);

/* As slice_fetch, but of that dtype and aligned as an array is. */
enum status bulk_fetch_as(const struct job_context *job_context, struct array *from, struct stretch stretch,
                          enum dtype dtype, struct slice *slice);

#endif
