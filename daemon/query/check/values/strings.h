/* Strings are codes on the ranks. What depends on their bytes is worked out once for each text of a dictionary. */
#ifndef DAEMON_QUERY_CHECK_VALUES_STRINGS_H
#define DAEMON_QUERY_CHECK_VALUES_STRINGS_H

#include "daemon/query/check/values/checker.h"

/* Gives a literal a dictionary of its own. False for a failure. */
bool string_dictionary(struct checker *checker, struct value *string);

/* Gives both one dictionary. */
bool strings_unify(struct checker *checker, struct value *left, struct value *right);

struct term *strings_compare(struct checker *checker, enum operation operation, struct value left, struct value right);
struct term *string_starts_with(struct checker *checker, struct value string, struct span prefix);

/* A rank is a text's place in the sorted dictionary. */
struct term *string_rank(struct checker *checker, struct value *string);
struct term *string_from_rank(struct checker *checker, struct value model, struct term *rank);

/* The dictionaries that the checker made. */
void strings_release(struct checker *checker);

#endif
