/* What a program's nodes should give, a value at a time, in arithmetic that is wide enough to be exact. */
#ifndef TESTS_UNIT_KERNELS_EXPRESSION_ORACLE_H
#define TESTS_UNIT_KERNELS_EXPRESSION_ORACLE_H

#include "kernels/program.h"

enum oracle_state { ORACLE_VALUE, ORACLE_NULL, ORACLE_FAULT };

/* A long double holds every value of every dtype. */
struct oracle_value {
    long double number;
    enum dtype dtype;
    enum oracle_state state;
};

struct oracle_value oracle_of(enum dtype dtype, union wide value);
union wide oracle_bits(struct oracle_value value);

bool oracle_is_true(struct oracle_value value);

/* An operation of one operand ignores `b`. */
struct oracle_value oracle_apply(enum operation operation, struct oracle_value a, struct oracle_value b);
struct oracle_value oracle_where(struct oracle_value test, struct oracle_value a, struct oracle_value b);
struct oracle_value oracle_cast(struct oracle_value a, enum dtype dtype);

#endif
