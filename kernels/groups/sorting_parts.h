/* A group-by that sorts, a part at a time, so that its scratch is at most three times its input. */
#ifndef KERNELS_GROUPS_SORTING_PARTS_H
#define KERNELS_GROUPS_SORTING_PARTS_H

#include "kernels/groups/grouping.h"

/* Takes any keys and ops, and finds what has no values yet. */
void group_by_sorting(struct grouping *grouping);

#endif
