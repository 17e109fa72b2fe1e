#ifndef DAEMON_QUERY_CHECK_EXPRESSION_H
#define DAEMON_QUERY_CHECK_EXPRESSION_H

#include "daemon/query/check/values/checker.h"

/* Leaves the graph's place as it was. */
struct value expression_check(struct checker *checker, const struct syntax *syntax);

/* For an index, an extent or a keyword: integers, joined by + - and *. `what` names it in an error. */
bool integer_check(const struct checker *checker, const struct syntax *syntax, const char *what, int64_t *integer);

/* Of numbers that are written out, with + - * and /, as in 2 / (20 + 1). Otherwise it is NaN. */
double real_compute(const struct syntax *syntax);

#endif
