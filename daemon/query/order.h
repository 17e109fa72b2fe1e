/* `order` and `limit`, which rearrange the rows of results that have been computed. */
#ifndef DAEMON_QUERY_ORDER_H
#define DAEMON_QUERY_ORDER_H

#include "daemon/query/plan/stages.h"
#include "daemon/query/query.h"

struct ordered_arrays {
    struct nullable_array *items; /* in the stages' arena */
    size_t count;
};

void ordered_arrays_release(struct ordered_arrays *ordered);

/* The keys of the order follow the results' items. Sets the results' rows, and gives them new arrays. Those are the
 * stages', or else in `ordered`, which starts as zeros and is released with them. */
enum status results_order(struct stages *stages, const struct named_values *outputs, uint64_t limit,
                          struct query_results *results, struct ordered_arrays *ordered, struct error *error);

/* Leaves the results with as many rows as their `rows` says: those that the i64s number, for 1-D results, or with NULL
 * the first. Scalars stay as they are, unless all results are such. */
enum status results_take(struct stages *stages, struct query_results *results, struct array *rows, bool are_scalars,
                         struct error *error);

#endif
