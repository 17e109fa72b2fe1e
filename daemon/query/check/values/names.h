/* What the names in a query mean: a table's columns, or stored arrays as they all were at one moment. */
#ifndef DAEMON_QUERY_CHECK_VALUES_NAMES_H
#define DAEMON_QUERY_CHECK_VALUES_NAMES_H

#include "daemon/formats/table/table.h"
#include "daemon/query/syntax/syntax.h"
#include "daemon/store/store.h"

/* `start` and `stop`, as in a Python slice. */
struct row_slice {
    bool is_given;
    int64_t start, stop;
};

struct names {
    const struct table *table; /* NULL for arrays */
    struct store *store;
    struct row_slice slice;
    /* These are set by names_resolve. */
    size_t count;
    const char **sorted;
    struct stored *arrays; /* all zeros for a name that is not stored */
    unsigned most_dimensions;
    bool has_rows; /* The arrays of most dimensions agree on their first extent. */
    uint64_t rows; /* after the slice; of arrays that do not agree, the most */
};

/* Takes the arrays that the trees name, unless there is a table. names_release follows even a failure. */
enum status names_resolve(struct names *names, const struct syntax *trees, size_t count, struct arena *arena,
                          struct error *error);
void names_release(struct names *names);

/* NULL if it is not stored. */
const struct shaped_array *names_find_array(const struct names *names, const char *name);

/* Whether `start` and `stop` apply to an array of this shape. */
bool names_slice_applies(const struct names *names, const struct shape *shape);

/* Says that no array has the name, and which is nearest; or that the user may not use it. It ends in a NUL. */
enum status names_refuse_array(const struct names *names, struct span name, struct error *error);

/* The first index and the count of a Python slice of so many elements. The step is not 0. */
struct slice_range {
    uint64_t first, count;
};

struct slice_range slice_range_of(int64_t start, int64_t stop, int64_t step, uint64_t length);

#endif
