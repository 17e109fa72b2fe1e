/* What a group-by must give, found a row at a time in quadruple precision. */
#ifndef TESTS_UNIT_KERNELS_GROUPS_ORACLE_H
#define TESTS_UNIT_KERNELS_GROUPS_ORACLE_H

#include "kernels/groups.h"

/* It holds any element, and any product of two doubles. */
#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif

struct host_column {
    enum dtype dtype;
    void *values;
    bool *nulls; /* may be NULL */
};

quad host_value(const struct host_column *column, size_t row);
bool host_is_null(const struct host_column *column, size_t row);

/* Sorts the rows' numbers by their keys, and keeps the order of equal ones. */
void oracle_sort(const struct host_column *keys, size_t key_count, size_t *rows, size_t count);
bool oracle_same_keys(const struct host_column *keys, size_t key_count, size_t a, size_t b);

struct expected {
    bool null;
    quad value;       /* before its rounding */
    double tolerance; /* 0 if it must be correctly rounded */
};

/* Of a group's rows. `other` is `data` unless the op takes two. */
struct expected oracle_aggregate(const struct aggregate *aggregate, const struct host_column *data,
                                 const struct host_column *other, const size_t *rows, size_t count);

#endif
