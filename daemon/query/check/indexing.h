/* numpy's basic indexing, and reshape. */
#ifndef DAEMON_QUERY_CHECK_INDEXING_H
#define DAEMON_QUERY_CHECK_INDEXING_H

#include "daemon/query/check/values/checker.h"

struct value index_check(struct checker *checker, const struct syntax *syntax);
struct value reshape_check(struct checker *checker, const struct syntax *operand, const struct syntax *extents);

/* Of the first axis, which the term has. */
struct term *rows_slice(struct graph *graph, struct term *term, struct row_slice slice);

#endif
