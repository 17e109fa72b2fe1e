/* The functions that take many elements: aggregates and scans. */
#ifndef DAEMON_QUERY_CHECK_AGGREGATES_H
#define DAEMON_QUERY_CHECK_AGGREGATES_H

#include "daemon/query/check/functions.h"
#include "daemon/query/plan/statistics.h"

struct value aggregate_check(struct checker *checker, const struct arguments *call);
struct value scan_check(struct checker *checker, const struct arguments *call);

/* The first argument of a function that runs along an axis, and that axis. */
struct value along_rows_check(struct checker *checker, const struct arguments *call, unsigned *axis);

bool ddof_check(const struct checker *checker, const struct syntax *syntax, uint64_t *ddof);

/* Which elements of the operands make each result. `is_written` says that they hold no name. */
bool reduction_check(struct checker *checker, const struct arguments *call, struct term *x, struct term *y,
                     bool is_written, struct term_reduction *reduction);

/* Where the passing rows were copied together, an index among them becomes the row that it came from. */
struct term *index_restore(struct checker *checker, const struct term *operand, struct term *index);

/* The rows that pass, as a shape. Before they are counted it is that of all rows, and jobs must filter. */
struct shape rows_used(const struct checker *checker);

static inline bool rows_need_filter(const struct checker *checker)
{
    return checker->graph.condition && checker->passing == COUNT_UNKNOWN;
}

/* How many rows pass a condition that jobs must filter by. */
struct term *rows_count(struct checker *checker);

#endif
