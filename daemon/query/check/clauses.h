/* Checks a whole query: `where`, then `by`, then `select`, then `order`. */
#ifndef DAEMON_QUERY_CHECK_CLAUSES_H
#define DAEMON_QUERY_CHECK_CLAUSES_H

#include "daemon/query/check/values/checker.h"

#define MAX_RESULTS 256

enum query_part { PART_SELECT, PART_WHERE, PART_BY, PART_ORDER, PART_COUNT };

struct named_value {
    const char *name;
    struct value value;   /* Its term is held, and stages_shape gives its shape. */
    struct value checked; /* as its expression gave it */
    bool descending;
};

struct named_values {
    size_t count; /* with the keys, which come first */
    struct named_value *items;
    size_t order_count; /* The keys of `order` follow. They have no names, and sort as numbers. */
};

/* NULL if there is none. */
const struct named_value *named_values_find(const struct named_values *values, struct span name);

/* Each part is a list, as syntax_parse makes it. */
enum status clauses_check(struct checker *checker, const struct syntax parts[PART_COUNT], struct named_values *outputs);

#endif
