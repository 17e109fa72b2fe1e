#ifndef KERNELS_TOP_SORTING_H
#define KERNELS_TOP_SORTING_H

#include "kernels/plan/bulk.h"
#include "kernels/top.h"

/* For a request with no offsets. The result starts with only its `output` set, and after a failure is to be released.
 */
enum status top_by_sorting(const struct job_context *job_context, const struct top_request *request,
                           struct indexed_values *result);

#endif
