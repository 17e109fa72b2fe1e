/* A group that fills a part may have most of the rows, so as few of its operands as can be are written out. */
#ifndef KERNELS_GROUPS_LARGE_GROUP_H
#define KERNELS_GROUPS_LARGE_GROUP_H

#include "kernels/groups/grouping.h"

/* The rows that pass are one group, and there are some. Finds the results that need no copy of just those rows. */
void large_group_reduce(struct grouping *grouping);

#endif
