/* Dates and timestamps, as integer arithmetic on their days and ticks. */
#ifndef DAEMON_QUERY_CHECK_VALUES_TIMES_H
#define DAEMON_QUERY_CHECK_VALUES_TIMES_H

#include "daemon/query/check/values/checker.h"

enum time_field { FIELD_YEAR, FIELD_MONTH, FIELD_DAY, FIELD_HOUR, FIELD_MINUTE, FIELD_WEEKDAY, FIELD_DATE };

/* These refuse what is no time, but read a text literal as one. */
struct value time_field(struct checker *checker, struct value time, enum time_field field);
struct value time_bucket(struct checker *checker, struct value time, struct value span);

/* A date's days since 1970, or a timestamp's seconds, for a cast to this dtype. */
struct term *time_to_number(struct checker *checker, struct value time, enum dtype dtype);

/* `right` is a time or a text literal. */
struct term *times_compare(struct checker *checker, enum operation operation, struct value left, struct value right);

/* Gives both one type. One may be a text literal. */
bool times_unify(struct checker *checker, struct value *left, struct value *right);

#endif
