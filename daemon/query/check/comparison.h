/* Operations on two values of any one kind: numbers, strings or times. */
#ifndef DAEMON_QUERY_CHECK_COMPARISON_H
#define DAEMON_QUERY_CHECK_COMPARISON_H

#include "daemon/query/check/values/checker.h"

struct term *comparison_check(struct checker *checker, enum operation operation, struct value left, struct value right);
struct term *membership_check(struct checker *checker, struct value value, const struct syntax *list);

/* Brings both to one type, so that a result may be either. */
bool values_unify(struct checker *checker, struct value *left, struct value *right);

/* A term that sorts as the value does, and the value again from such a term. */
struct term *value_rank(struct checker *checker, struct value *value);
struct value value_from_rank(struct checker *checker, struct value model, struct term *rank);

#endif
