#include "tests/unit/kernels/groups_oracle.h"

#include <math.h>
#include <stdlib.h>

quad host_value(const struct host_column *column, size_t row)
{
    union wide value = dtype_load(column->dtype, column->values, row);
    enum kind kind = dtype_table[column->dtype].kind;
    return kind == KIND_FLOAT ? (quad)value.real : kind == KIND_SIGNED ? (quad)value.integer : (quad)value.natural;
}

bool host_is_null(const struct host_column *column, size_t row)
{
    return column->nulls && column->nulls[row];
}

static bool quad_is_nan(quad value)
{
    return isnan((double)value);
}

/* ---- Keys ---- */

struct keys {
    const struct host_column *columns;
    size_t count;
};

static int compare_keys(const struct keys *keys, size_t a, size_t b)
{
    for (const struct host_column *key = keys->columns; key < keys->columns + keys->count; key++) {
        quad x = host_value(key, a), y = host_value(key, b);
        int x_class = host_is_null(key, a) ? 2 : quad_is_nan(x), y_class = host_is_null(key, b) ? 2 : quad_is_nan(y);
        if (x_class != y_class)
            return x_class - y_class;
        if (x_class == 0 && x != y)
            return x < y ? -1 : 1;
    }
    return 0;
}

static int compare_rows(const void *first, const void *second, void *keys)
{
    size_t a = *(const size_t *)first, b = *(const size_t *)second;
    int order = compare_keys(keys, a, b);
    return order ? order : (a > b) - (a < b);
}

void oracle_sort(const struct host_column *keys, size_t key_count, size_t *rows, size_t count)
{
    qsort_r(rows, count, sizeof *rows, compare_rows, &(struct keys){keys, key_count});
}

bool oracle_same_keys(const struct host_column *keys, size_t key_count, size_t a, size_t b)
{
    return compare_keys(&(struct keys){keys, key_count}, a, b) == 0;
}

/* ---- Aggregates ---- */

/* Parts that do not overlap, from the smallest. */
struct expansion {
    quad parts[64], special;
    size_t count;
};

static void expansion_add(struct expansion *sum, quad term)
{
    size_t kept = 0;
    if (term * 0 != 0) {
        sum->special += term;
        return;
    }
    for (size_t i = 0; i < sum->count; i++) {
        quad total = term + sum->parts[i], added = total - term,
             lost = (term - (total - added)) + (sum->parts[i] - added);
        if (lost != 0)
            sum->parts[kept++] = lost;
        term = total;
    }
    sum->parts[kept] = term;
    sum->count = kept + 1;
}

/* The rows that are used. */
struct used {
    size_t count, *rows;
    quad *x, *y;
};

static quad total_of(const struct used *used, enum op op)
{
    struct expansion sum = {.count = 0};
    for (size_t i = 0; i < used->count; i++) {
        quad x = used->x[i];
        expansion_add(&sum, op == OP_DOT ? x * used->y[i] : op == OP_NORM1 && x < 0 ? -x : x);
    }
    quad total = 0, lost = 0;
    for (size_t i = sum.count; i-- > 0 && lost == 0;) {
        quad next = total + sum.parts[i];
        lost = sum.parts[i] - (next - total);
        total = next;
    }
    /* What a quad cannot hold must still break a double's tie. */
    quad mirrored = total + (total - (double)total);
    return sum.special + total +
           (lost == 0 || (double)mirrored != mirrored ? 0 : total * ((lost > 0) == (total > 0) ? 0x1p-108 : -0x1p-108));
}

/* The first NaN, or else the first extreme. */
static size_t extreme_of(const struct used *used, bool greatest)
{
    size_t best = 0;
    for (size_t i = 0; i < used->count && !quad_is_nan(used->x[best]); i++)
        if (quad_is_nan(used->x[i]) || (greatest ? used->x[i] > used->x[best] : used->x[i] < used->x[best]))
            best = i;
    return best;
}

static quad comoment(const quad *x, const quad *y, size_t count)
{
    quad x_mean = 0, y_mean = 0, total = 0;
    for (size_t i = 0; i < count; i++)
        x_mean += x[i] - *x, y_mean += y[i] - *y;
    x_mean /= count, y_mean /= count;
    for (size_t i = 0; i < count; i++)
        total += (x[i] - *x - x_mean) * (y[i] - *y - y_mean);
    return total;
}

static struct expected spread_of(const struct used *used, enum op op, uint64_t ddof)
{
    if (used->count <= (op == OP_CORRELATION ? 0 : ddof))
        return (struct expected){.null = true};
    quad both = comoment(used->x, used->y, used->count), freedom = used->count - ddof;
    quad deviations =
        (quad)sqrtl(comoment(used->x, used->x, used->count)) * sqrtl(comoment(used->y, used->y, used->count));
    if (op == OP_CORRELATION)
        return (struct expected){false, both / deviations, 1e-12};
    quad size = op == OP_STD ? sqrtl(both / freedom) : deviations / freedom;
    return (struct expected){false, op == OP_STD ? size : both / freedom, (double)(size * 1e-12) + 0x1p-1074};
}

static struct expected expected_of(const struct used *used, enum op op, uint64_t ddof)
{
    size_t count = used->count, nonzero = 0;
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        nonzero += used->x[i] != 0;
        bits ^= op == OP_XOR ? (uint64_t)(int64_t)used->x[i] : 0;
    }
    if (op == OP_SUM || op == OP_NORM1 || op == OP_DOT)
        return (struct expected){.value = total_of(used, op)};
    if (op == OP_COUNT || op == OP_COUNT_NONZERO)
        return (struct expected){.value = op == OP_COUNT ? count : nonzero};
    if (op == OP_ANY || op == OP_ALL)
        return (struct expected){.value = op == OP_ANY ? nonzero > 0 : nonzero == count};
    if (op == OP_XOR)
        return (struct expected){.value = (int64_t)bits};
    if (count == 0)
        return (struct expected){.null = true};
    if (op == OP_MEAN)
        return (struct expected){.value = total_of(used, op) / count};
    if (op == OP_FIRST || op == OP_LAST)
        return (struct expected){.value = used->x[op == OP_FIRST ? 0 : count - 1]};
    if (op == OP_MIN || op == OP_MAX)
        return (struct expected){.value = used->x[extreme_of(used, op == OP_MAX)]};
    if (op == OP_ARGMIN || op == OP_ARGMAX)
        return (struct expected){.value = used->rows[extreme_of(used, op == OP_ARGMAX)]};
    return spread_of(used, op, ddof);
}

struct expected oracle_aggregate(const struct aggregate *aggregate, const struct host_column *data,
                                 const struct host_column *other, const size_t *rows, size_t count)
{
    struct used used = {0, calloc(count, sizeof *used.rows), calloc(count, sizeof(quad)), calloc(count, sizeof(quad))};
    for (size_t i = 0; i < count; i++) {
        quad x = used.x[used.count] = host_value(data, rows[i]), y = used.y[used.count] = host_value(other, rows[i]);
        used.rows[used.count] = rows[i];
        used.count += !host_is_null(data, rows[i]) && !host_is_null(other, rows[i]) &&
                      !(aggregate->omit_nan && (quad_is_nan(x) || quad_is_nan(y)));
    }
    struct expected expected = expected_of(&used, aggregate->op, aggregate->ddof);
    free(used.rows);
    free(used.x);
    free(used.y);
    return expected;
}
