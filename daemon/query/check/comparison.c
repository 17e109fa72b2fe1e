#include "daemon/query/check/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/query/check/expression.h"
#include "daemon/query/check/values/strings.h"
#include "daemon/query/check/values/times.h"

/* A longer list is searched. */
#define MAX_COMPARED_ITEMS 6

struct term *value_rank(struct checker *checker, struct value *value)
{
    return value->term && value->type.kind == COLUMN_STRING ? string_rank(checker, value) : value->term;
}

struct value value_from_rank(struct checker *checker, struct value model, struct term *rank)
{
    return value_like(checker, model,
                      rank && model.type.kind == COLUMN_STRING ? string_from_rank(checker, model, rank) : rank);
}

static bool kinds_require(const struct checker *checker, struct value left, struct value right)
{
    struct value number = left.type.kind == COLUMN_NUMBER ? left : right;
    struct value other = left.type.kind == COLUMN_NUMBER ? right : left;
    if (number.empty_column && number.type.kind == COLUMN_NUMBER && other.type.kind != COLUMN_NUMBER)
        return checker_refuse(checker, number.place,
                              "%.*s has no values and is typed as a number, but %.*s is %s; send the table with "
                              "types=%.80s:%s",
                              QUOTED(number.place.text), QUOTED(other.place.text), value_describe(other),
                              number.empty_column, column_type_name(&other.type))
            .term;
    if (left.type.kind == COLUMN_NUMBER || right.type.kind == COLUMN_NUMBER)
        return number_require(checker, left) && number_require(checker, right);
    if (value_is_time(left) == value_is_time(right) || value_is_text(left) || value_is_text(right))
        return true;
    struct value string = value_is_time(left) ? right : left, time = value_is_time(left) ? left : right;
    return checker_refuse(checker, string.place, "%.*s is text, and %.*s is %s; give both one type, with types",
                          QUOTED(string.place.text), QUOTED(time.place.text), value_describe(time))
        .term;
}

/* ---- Comparisons ---- */

/* One that is beyond the dtype's range stays as it is. */
static struct term *literal_round(struct graph *graph, struct term *literal, enum dtype dtype)
{
    union wide number = literal->is.number, element;
    if (!term_is_float(literal))
        number.real = literal->is.dtype == DTYPE_U64 ? (double)number.natural : (double)number.integer;
    dtype_store(dtype, &element, 0, number);
    number = dtype_load(dtype, &element, 0);
    return isfinite(number.real) ? term_constant(graph, (struct scalar){dtype, .value = number}) : literal;
}

static enum operation operation_mirror(enum operation operation)
{
    static const enum operation mirrors[] = {
        [OPERATION_GT] = OPERATION_LT, [OPERATION_GE] = OPERATION_LE, [OPERATION_LT] = OPERATION_GT,
        [OPERATION_LE] = OPERATION_GE, [OPERATION_EQ] = OPERATION_EQ, [OPERATION_NE] = OPERATION_NE,
    };
    return mirrors[operation];
}

struct term *comparison_check(struct checker *checker, enum operation operation, struct value left, struct value right)
{
    struct graph *graph = &checker->graph;
    if (!broadcast_require(checker, (struct term * *[]){&left.term, &right.term}, 2, NULL))
        return NULL;
    if (left.is_literal && !right.is_literal)
        return comparison_check(checker, operation_mirror(operation), right, left);
    if (value_is_null(left) || value_is_null(right))
        return term_binary(graph, operation, left.term, right.term);
    if (!kinds_require(checker, left, right))
        return NULL;
    if (value_is_time(left))
        return times_compare(checker, operation, left, right);
    if (left.type.kind == COLUMN_STRING)
        return strings_compare(checker, operation, left, right);
    if (right.is_literal && !left.is_literal && term_is_float(left.term))
        right.term = literal_round(graph, right.term, left.term->is.dtype);
    return term_binary(graph, operation, left.term, right.term);
}

/* ---- Membership ---- */

/* The constant that the test holds the term equal to, if it is such a test and the constant has the term's kind. */
static bool test_constant(const struct term *test, const struct term *term, union wide *constant)
{
    const struct term *other = test->is.operands[1];
    if (test->is.kind != TERM_BINARY || test->is.code != OPERATION_EQ || test->is.operands[0] != term ||
        other->is.kind != TERM_CONSTANT || other->is.null || term_is_float(other) != term_is_float(term))
        return false;
    *constant = other->is.number;
    if (term_is_float(term))
        return !isnan(constant->real);
    return constant->integer >= 0 || (term->is.dtype == DTYPE_U64) == (other->is.dtype == DTYPE_U64);
}

static int constant_compare(const void *left, const void *right, void *dtype)
{
    const union wide *a = left, *b = right;
    if (*(enum dtype *)dtype == DTYPE_F64)
        return (a->real > b->real) - (a->real < b->real);
    if (*(enum dtype *)dtype == DTYPE_U64)
        return (a->natural > b->natural) - (a->natural < b->natural);
    return (a->integer > b->integer) - (a->integer < b->integer);
}

static struct term *constants_search(struct graph *graph, struct term *term, union wide *constants, size_t count)
{
    enum dtype dtype = term_is_float(term) ? DTYPE_F64 : term->is.dtype == DTYPE_U64 ? DTYPE_U64 : DTYPE_I64;
    qsort_r(constants, count, sizeof *constants, constant_compare, &dtype);
    struct term *table = term_table(graph, dtype, constants, count);
    struct term *below = term_with_integer(graph, OPERATION_SUBTRACT, term_search(graph, table, term), 1);
    struct term *nearest = term_look_up(graph, table, term_with_integer(graph, OPERATION_MAXIMUM, below, 0));
    return term_binary(graph, OPERATION_EQ, term, nearest);
}

static bool test_add(struct checker *checker, struct term **any, struct term *test)
{
    if (!*any)
        *any = test;
    else if (broadcast_require(checker, (struct term * *[]){any, &test}, 2, NULL))
        *any = term_binary(&checker->graph, OPERATION_OR, *any, test);
    else
        *any = NULL;
    return *any != NULL;
}

struct term *membership_check(struct checker *checker, struct value value, const struct syntax *list)
{
    struct graph *graph = &checker->graph;
    bool is_list = list->kind == SYNTAX_SEQUENCE;
    if (!is_list && *list->place.text.start != '(')
        return checker_refuse(checker, list->place, "\"in\" takes a list in brackets, such as (1, 2)").term;
    if (!is_list)
        return comparison_check(checker, OPERATION_EQ, value, expression_check(checker, list));
    if (list->count == 0)
        return term_with_real(graph, OPERATION_EQ, value.term, NAN);

    union wide *constants = ARENA_NEW(graph->arena, union wide, list->count, graph->error);
    struct term *any = NULL;
    size_t count = 0;
    FOR_CHILDREN (item, list) {
        struct value other = constants ? expression_check(checker, item) : FAILED;
        /* Here, so that the value's keys are replaced once, and not for each item. */
        if (!broadcast_require(checker, (struct term * *[]){&value.term, &other.term}, 2, NULL))
            return NULL;
        struct term *test = comparison_check(checker, OPERATION_EQ, value, other);
        if (test && list->count > MAX_COMPARED_ITEMS && test_constant(test, value.term, &constants[count]))
            count++;
        else if (!test_add(checker, &any, test))
            return NULL;
    }
    if (count > 0)
        test_add(checker, &any, constants_search(graph, value.term, constants, count));
    return any;
}

/* ---- One type for two values ---- */

/* Null takes any type. A whole number beside a u64 is one, since i64 does not hold them all. */
static bool literal_adapt(struct checker *checker, struct value *literal, struct value other)
{
    const struct definition *is = &literal->term->is;
    enum dtype dtype = other.term->is.dtype;
    if (value_is_null(*literal)) {
        if (value_is_text(other) && !string_dictionary(checker, &other))
            return false;
        *literal = value_like(checker, other, term_null(&checker->graph, dtype));
    } else if (literal->is_literal && is->dtype == DTYPE_I64 && is->number.integer >= 0 && dtype == DTYPE_U64) {
        literal->term = term_constant(&checker->graph, (struct scalar){dtype, .value = is->number});
    }
    return literal->term != NULL;
}

bool values_unify(struct checker *checker, struct value *left, struct value *right)
{
    if (!broadcast_require(checker, (struct term * *[]){&left->term, &right->term}, 2, NULL) ||
        !literal_adapt(checker, left, *right) || !literal_adapt(checker, right, *left) ||
        !kinds_require(checker, *left, *right))
        return false;
    if (value_is_time(*left) || value_is_time(*right))
        return times_unify(checker, left, right);
    return left->type.kind == COLUMN_NUMBER || strings_unify(checker, left, right);
}
