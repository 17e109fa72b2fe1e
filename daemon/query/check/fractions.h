#ifndef DAEMON_QUERY_CHECK_FRACTIONS_H
#define DAEMON_QUERY_CHECK_FRACTIONS_H

#include "daemon/query/check/values/checker.h"

/* A quantile's q, which is one number that is written out or a list of them, as a table of f64. */
struct term *fractions_check(struct checker *checker, const struct syntax *syntax);

#endif
