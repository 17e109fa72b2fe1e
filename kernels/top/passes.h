/* Running top jobs on the ranks that hold the data. A result starts with only its `output` set. After a failure it
 * holds arrays to release, or NULL. */
#ifndef KERNELS_TOP_PASSES_H
#define KERNELS_TOP_PASSES_H

#include "kernels/plan/bulk.h"
#include "kernels/top.h"

/* The best k of each piece. The request's offsets bound the pieces, or else its sequences are cut every `width`. */
enum status pieces_pick(const struct job_context *job_context, const struct top_request *request, uint64_t width,
                        struct indexed_values *result);

/* For each sequence, the k tiles of `width` elements that its first entries in `tiles` name, and then what follows its
 * last whole tile. An entry that is null or missing gives nulls, as does a NaN that is omitted. */
enum status tiles_take(const struct job_context *job_context, const struct top_request *request,
                       struct nullable_array tiles, uint64_t width, struct indexed_values *result);

/* For one sequence on one rank. Its best k among the elements that are no worse than all of `samples`, of which there
 * must be k or more. `bests` has the best of each whole tile. The result stays NULL if too many elements pass. */
enum status top_of_filtered(const struct job_context *job_context, const struct top_request *request,
                            const struct indexed_values *bests, uint64_t width, struct array *samples,
                            struct indexed_values *result);

#endif
