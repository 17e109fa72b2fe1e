/* What the parts of the checker share. It gives each piece of syntax a type and a term, and runs no job. */
#ifndef DAEMON_QUERY_CHECK_VALUES_CHECKER_H
#define DAEMON_QUERY_CHECK_VALUES_CHECKER_H

#include "daemon/query/check/values/names.h"
#include "daemon/query/plan/statistics.h"

/* A checked expression. A `term` of NULL is a failure, which every function passes on. */
struct value {
    struct term *term;
    struct column_type type; /* Its dtype is the term's only where the kind fixes it. */
    struct place place;
    struct dictionary *dictionary; /* of strings, except a literal */
    const char *non_number;        /* as in struct column; may be NULL */
    const char *empty_column;      /* its name, if this is a column with no value but null */
    bool is_literal;
    struct span text; /* of a string literal */
};

#define FAILED ((struct value){0})

/* A key, as `select` may repeat it. */
struct checked_key {
    struct span label;
    struct value of_row;
    struct term *of_group;
};

struct checker {
    struct graph graph;
    const struct names *names;
    double deadline;
    bool omit_nan;
    bool avoids[SHORTCUT_COUNT];
    bool defers; /* the calls in branches; see deferral.h. It then takes no shortcut, since it would hide their faults.
                  */
    uint64_t passing; /* If known, the passing rows are copied together first, so that they can be indexed. */

    /* Where in the query it is. */
    struct shape rows;                  /* of the condition or the keys, once they are checked */
    const struct checked_key *keys;     /* NULL, except in the `select` of a query that has `by` */
    const struct named_values *results; /* NULL, except in `order` */
    bool in_key, in_aggregate, in_indexed, in_branch;
    struct deferral *deferral; /* of the innermost call that is deferred, or NULL */

    /* What it found. */
    size_t reads;                        /* of names and aggregates; an expression that adds none is written out */
    bool may_defer;                      /* Some branch has a call that could be deferred. */
    bool needs_passing;                  /* It failed only because `passing` is unknown. */
    struct term *faults[SHORTCUT_COUNT]; /* of the shortcuts that it takes; the others are NULL */
    struct owned_dictionary *made;       /* for strings_release */
};

/* Gives FAILED. */
struct value checker_refuse(const struct checker *checker, struct place place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts a place before the error that is set. */
struct value checker_place_error(const struct checker *checker, struct place place);

/* A number, written at the graph's place. */
struct value value_numeric(const struct checker *checker, struct term *term);

/* Another term of the same type. */
struct value value_like(const struct checker *checker, struct value model, struct term *term);

static inline bool value_is_null(struct value value)
{
    return value.is_literal && value.term->is.null;
}

static inline bool value_is_text(struct value value)
{
    return value.is_literal && value.type.kind == COLUMN_STRING;
}

static inline bool value_is_time(struct value value)
{
    return value.type.kind == COLUMN_DATE || value.type.kind == COLUMN_TIMESTAMP;
}

/* Such as "a date". */
const char *value_describe(struct value value);

/* Its term if it is a number. Otherwise it is refused, as what the graph's place cannot take. */
struct term *number_require(const struct checker *checker, struct value value);

/* With `by`, the term with each key as its group's one value. Refused, at this place, if it still has rows. */
struct term *groups_require(struct checker *checker, struct term *term, struct place place);

/* Refuses terms that do not broadcast together, or are NULL. If one is per group, each is replaced as groups_require
 * says. `shape` may be NULL. It may set `needs_passing`. */
bool broadcast_require(struct checker *checker, struct term **const *terms, size_t count, struct shape *shape);

/* False, with `needs_passing` set, if the term cannot be taken in order until the passing rows lie together. */
bool order_require(struct checker *checker, const struct term *term);

#endif
