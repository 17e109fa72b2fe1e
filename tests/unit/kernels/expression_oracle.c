#include "tests/unit/kernels/expression_oracle.h"

#include <math.h>

static bool is_float(enum dtype dtype)
{
    return dtype_table[dtype].kind == KIND_FLOAT;
}

struct oracle_value oracle_of(enum dtype dtype, union wide value)
{
    const long double number = is_float(dtype)      ? value.real
                               : dtype == DTYPE_U64 ? (long double)value.natural
                                                    : (long double)value.integer;
    return (struct oracle_value){number, dtype, ORACLE_VALUE};
}

union wide oracle_bits(struct oracle_value value)
{
    if (is_float(value.dtype))
        return (union wide){.real = (double)value.number};
    return value.number < 0 ? (union wide){.integer = (int64_t)value.number}
                            : (union wide){.natural = (uint64_t)value.number};
}

bool oracle_is_true(struct oracle_value value)
{
    return value.state == ORACLE_VALUE && value.number != 0;
}

static enum oracle_state worse(enum oracle_state a, enum oracle_state b)
{
    return a > b ? a : b;
}

struct oracle_value oracle_cast(struct oracle_value a, enum dtype dtype)
{
    struct oracle_value cast = {0, dtype, a.state};
    union wide stored;
    if (a.state != ORACLE_VALUE || dtype == DTYPE_BOOL) {
        cast.number = oracle_is_true(a);
    } else if (dtype == DTYPE_F32) {
        cast.number = (float)a.number;
    } else if (is_float(dtype)) {
        dtype_store(dtype, &stored, 0, (union wide){.real = (double)a.number});
        cast.number = dtype_load(dtype, &stored, 0).real;
    } else {
        const bool is_signed = dtype_table[dtype].kind == KIND_SIGNED;
        const long double end = ldexpl(1, 8 * (int)dtype_table[dtype].bytes - is_signed), whole = truncl(a.number) + 0;
        const bool fits = whole < end && whole >= (is_signed ? -end : 0);
        cast = (struct oracle_value){fits ? whole : 0, dtype, fits ? ORACLE_VALUE : ORACLE_FAULT};
    }
    return cast;
}

static enum dtype common_dtype(enum dtype a, enum dtype b)
{
    return a == b ? a : is_float(a) || is_float(b) ? DTYPE_F64 : DTYPE_I64;
}

struct oracle_value oracle_where(struct oracle_value test, struct oracle_value a, struct oracle_value b)
{
    struct oracle_value taken = oracle_cast(oracle_is_true(test) ? a : b, common_dtype(a.dtype, b.dtype));
    taken.state = test.state == ORACLE_FAULT ? ORACLE_FAULT : taken.state;
    return taken;
}

static struct oracle_value test(enum operation operation, struct oracle_value a, struct oracle_value b)
{
    const long double x = a.number, y = b.number;
    const bool truths[] = {[OPERATION_GT] = x > y,
                           [OPERATION_GE] = x >= y,
                           [OPERATION_LT] = x < y,
                           [OPERATION_LE] = x <= y,
                           [OPERATION_EQ] = x == y,
                           [OPERATION_NE] = x != y,
                           [OPERATION_AND] = x != 0 && y != 0,
                           [OPERATION_OR] = x != 0 || y != 0,
                           [OPERATION_NOT] = x == 0,
                           [OPERATION_IS_NAN] = isnan(x),
                           [OPERATION_IS_INF] = isinf(x),
                           [OPERATION_IS_FINITE] = isfinite(x),
                           [OPERATION_IS_NULL] = a.state == ORACLE_NULL};
    const bool some_false = (a.state == ORACLE_VALUE && x == 0) || (b.state == ORACLE_VALUE && y == 0);
    const bool settled = (operation == OPERATION_AND && some_false) ||
                         (operation == OPERATION_OR && (oracle_is_true(a) || oracle_is_true(b))) ||
                         (operation == OPERATION_IS_NULL && a.state == ORACLE_NULL);
    return (struct oracle_value){truths[operation], DTYPE_BOOL, settled ? ORACLE_VALUE : worse(a.state, b.state)};
}

/* Counts whole years and months from the first day of 2000, which starts a cycle of 400 years. */
static int64_t calendar(enum operation operation, __int128 days)
{
    days -= 10957;
    int64_t year = (int64_t)(2000 + 400 * (days / 146097 - 1)), month = 0;
    days = days % 146097 + 146097;
    for (;; month = (month + 1) % 12, year += month == 0) {
        const bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        if (month == 0 && days >= 365 + leap) {
            days -= 365 + leap;
            month = 11;
            continue;
        }
        const int length = (const int[]){31, 28 + leap, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month];
        if (days < length)
            return operation == OPERATION_YEAR ? year : operation == OPERATION_MONTH ? month + 1 : (int64_t)days + 1;
        days -= length;
    }
}

static struct oracle_value of_integers(enum operation operation, __int128 a, __int128 b)
{
    if ((operation == OPERATION_FLOOR_DIVIDE || operation == OPERATION_MODULO) && b == 0)
        return (struct oracle_value){0, DTYPE_I64, ORACLE_NULL};
    const __int128 rest = b ? (a % b + b) % b : 0;
    const __int128 results[OPERATION_DAY + 1] = {[OPERATION_ADD] = a + b,
                                                 [OPERATION_SUBTRACT] = a - b,
                                                 [OPERATION_MULTIPLY] = a * b,
                                                 [OPERATION_FLOOR_DIVIDE] = b ? (a - rest) / b : 0,
                                                 [OPERATION_MODULO] = rest,
                                                 [OPERATION_NEGATE] = -a,
                                                 [OPERATION_ABS] = a < 0 ? -a : a,
                                                 [OPERATION_FLOOR] = a,
                                                 [OPERATION_CEIL] = a,
                                                 [OPERATION_ROUND] = a};
    const __int128 result = operation >= OPERATION_YEAR ? calendar(operation, a) : results[operation];
    const bool fits = result == (int64_t)result;
    return (struct oracle_value){fits ? (long double)result : 0, DTYPE_I64, fits ? ORACLE_VALUE : ORACLE_FAULT};
}

static double of_reals(enum operation operation, double a, double b)
{
    const double results[] = {
        [OPERATION_ADD] = a + b,      [OPERATION_SUBTRACT] = a - b, [OPERATION_MULTIPLY] = a * b,
        [OPERATION_DIVIDE] = a / b,   [OPERATION_NEGATE] = -a,      [OPERATION_ABS] = fabs(a),
        [OPERATION_FLOOR] = floor(a), [OPERATION_CEIL] = ceil(a),   [OPERATION_ROUND] = nearbyint(a),
        [OPERATION_SQRT] = sqrt(a)};
    return operation == OPERATION_POWER ? pow(a, b)
           : operation == OPERATION_EXP ? exp(a)
           : operation == OPERATION_LOG ? log(a)
           : operation == OPERATION_SIN ? sin(a)
           : operation == OPERATION_COS ? cos(a)
                                        : results[operation];
}

static struct oracle_value choose(enum operation operation, struct oracle_value a, struct oracle_value b)
{
    const enum dtype dtype = common_dtype(a.dtype, b.dtype);
    a = oracle_cast(a, dtype);
    b = oracle_cast(b, dtype);
    if (operation == OPERATION_COALESCE)
        return a.state == ORACLE_NULL ? b : a;
    const bool below = a.number < b.number || (a.number == b.number && signbit(a.number));
    struct oracle_value chosen =
        isnan(a.number) || (!isnan(b.number) && below == (operation == OPERATION_MINIMUM)) ? a : b;
    chosen.state = worse(a.state, b.state);
    return chosen;
}

/* It has no // and % of floats. */
struct oracle_value oracle_apply(enum operation operation, struct oracle_value a, struct oracle_value b)
{
    b = operation >= OPERATION_NEGATE ? (struct oracle_value){0, DTYPE_I64, ORACLE_VALUE} : b;
    if ((operation >= OPERATION_GT && operation <= OPERATION_OR) ||
        (operation >= OPERATION_NOT && operation <= OPERATION_IS_NULL))
        return test(operation, a, b);
    if (operation >= OPERATION_MINIMUM && operation <= OPERATION_COALESCE)
        return choose(operation, a, b);
    const bool real =
        operation < OPERATION_YEAR && (is_float(a.dtype) || is_float(b.dtype) || operation == OPERATION_DIVIDE ||
                                       operation == OPERATION_POWER || operation >= OPERATION_SQRT);
    a = oracle_cast(a, real ? DTYPE_F64 : DTYPE_I64);
    b = oracle_cast(b, a.dtype);
    if (worse(a.state, b.state) != ORACLE_VALUE)
        return (struct oracle_value){0, a.dtype, worse(a.state, b.state)};
    if (real)
        return (struct oracle_value){of_reals(operation, (double)a.number, (double)b.number), DTYPE_F64, ORACLE_VALUE};
    return of_integers(operation, (int64_t)a.number, (int64_t)b.number);
}
