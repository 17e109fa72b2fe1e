/* The best k elements of sequences, and the first rows by several keys. Among values, NaN is the largest and -0 equals
 * 0. Of equals, the first wins. Each job adds its ranks and times to the report. */
#ifndef KERNELS_TOP_H
#define KERNELS_TOP_H

#include "kernels/program.h"

/* Only a group's aggregate may name these. Its `ddof` is then k, and its result has k elements for each group. */
#define OP_TOP ((enum op)(OP_LAST + 6))
#define OP_BOTTOM ((enum op)(OP_LAST + 7))
#define OP_ARGTOP ((enum op)(OP_LAST + 8))
#define OP_ARGBOTTOM ((enum op)(OP_LAST + 9))

#define MAX_GROUP_K 256

static inline bool op_is_top(unsigned op)
{
    return op >= OP_TOP && op <= OP_ARGBOTTOM;
}

static inline bool op_wants_smallest(unsigned op)
{
    return op == OP_BOTTOM || op == OP_ARGBOTTOM;
}

static inline bool op_gives_index(unsigned op)
{
    return op == OP_ARGMIN || op == OP_ARGMAX || op == OP_ARGTOP || op == OP_ARGBOTTOM;
}

enum top_output { TOP_GIVES_BOTH, TOP_GIVES_VALUES, TOP_GIVES_INDICES };

static inline enum top_output op_top_output(unsigned op)
{
    return op_gives_index(op) ? TOP_GIVES_INDICES : TOP_GIVES_VALUES;
}

/* Arrays of one length. `nulls` is NULL if there is none. */
struct indexed_values {
    struct array *values, *nulls;
    struct array *indices;  /* i64 */
    enum top_output output; /* Of a result: which of them it is to have. */
};

void indexed_values_release(struct indexed_values *indexed); /* It leaves them NULL. */

/* New references to the values or the indices, with the nulls. */
struct nullable_array indexed_values_take(const struct indexed_values *indexed, bool indices);

struct top_request {
    /* Nulls are skipped. With no `indices`, an element's is its place in its sequence, unless there are offsets. */
    struct indexed_values data;
    uint64_t sequences;    /* at least 1. They lie one after another, and have one length */
    struct array *offsets; /* unless these i64s, which are not checked, bound them. k is then at most MAX_GROUP_K. */
    uint64_t k;            /* at least 1 */
    bool smallest, omit_nan;
    double deadline;
    enum top_output output;
    uint64_t input_bytes; /* on one rank, which bound the scratch. engine_top sets them. */
};

/* Gives k elements for each sequence, the best first, and nulls where it has too few. */
enum status engine_top(const struct top_request *request, struct indexed_values *result, struct job_report *report,
                       struct error *error);

/* Null is last in either direction. */
struct order_key {
    struct nullable_array column;
    bool descending;
};

/* It has `width` elements, at least 1, for each row. */
struct ordered_column {
    struct nullable_array data;
    uint64_t width;
};

struct sort_request {
    const struct order_key *keys; /* at least one, of one length. The first counts most. */
    size_t key_count;
    const struct ordered_column *columns;
    size_t column_count;
    uint64_t limit; /* from 1 to the keys' length */
    double deadline;
};

/* Gives each column's first rows in the order of the keys. The caller releases them, also after a failure. */
enum status engine_order(const struct sort_request *request, struct nullable_array *results, struct job_report *report,
                         struct error *error);

#endif
