/* The rows that pass are written out, with their keys packed into as few bits as they need, and sorted. Each group is
 * then a segment. */
#ifndef KERNELS_GROUPS_SORTING_H
#define KERNELS_GROUPS_SORTING_H

#include "kernels/groups/grouping.h"
#include "kernels/sort/sort_parts.h"

/* Finds what has no values yet, unless no row passes, and gives the number of groups. `keys` are those of every row
 * that passes, or NULL. */
uint64_t part_group(struct grouping *grouping, const struct key_range *ranges, const struct sampled_key *keys);

/* For one row of what it writes out beside the keys. */
struct operand_sizes {
    size_t arrays;
    uint64_t bytes;
    uint64_t stored_bytes; /* of those that need no copy if all rows pass */
};

struct operand_sizes operands_measure(struct grouping *grouping);

#endif
