#ifndef KERNELS_QUANTILES_WHOLE_H
#define KERNELS_QUANTILES_WHOLE_H

#include "kernels/plan/bulk.h"
#include "kernels/quantiles.h"
#include "kernels/sort/sort.h"

static inline size_t order_results_each(const struct order_request *request)
{
    return request->fraction_count > 0 ? request->fraction_count : 1;
}

bool order_keeps_nan(const struct order_request *request);

/* The results of all the request's data as one segment, on the host. `scratch_times` is what the caller has left of
 * SCRATCH_TIMES. */
enum status whole_order(const struct job_context *job_context, const struct order_request *request,
                        unsigned scratch_times, union wide *results, uint64_t *used);

#endif
