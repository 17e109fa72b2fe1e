#include "daemon/query/check/expression.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/query/check/clauses.h"
#include "daemon/query/check/comparison.h"
#include "daemon/query/check/deferral.h"
#include "daemon/query/check/indexing.h"

static bool integer_compute(const struct syntax *syntax, int64_t *integer)
{
    *integer = syntax->token.scalar.value.integer;
    if (syntax->kind != SYNTAX_PREFIX && syntax->kind != SYNTAX_INFIX)
        return syntax_is(syntax, TOKEN_SCALAR) && syntax->token.scalar.dtype == DTYPE_I64;
    *integer = 0;
    FOR_CHILDREN (child, syntax) {
        enum token_kind joiner = syntax->kind == SYNTAX_PREFIX ? syntax->token.kind
                                 : child == syntax->first      ? TOKEN_PLUS
                                                               : child->joiner;
        int64_t operand;
        if (!integer_compute(child, &operand) ||
            (joiner == TOKEN_PLUS    ? __builtin_add_overflow(*integer, operand, integer)
             : joiner == TOKEN_MINUS ? __builtin_sub_overflow(*integer, operand, integer)
                                     : joiner != TOKEN_STAR || __builtin_mul_overflow(*integer, operand, integer)))
            return false;
    }
    return true;
}

bool integer_check(const struct checker *checker, const struct syntax *syntax, const char *what, int64_t *integer)
{
    return integer_compute(syntax, integer) ||
           checker_refuse(checker, syntax->place, "%s must be a whole number that is written out, not %.*s", what,
                          QUOTED(syntax->place.text))
               .term;
}

double real_compute(const struct syntax *syntax)
{
    const struct scalar *scalar = &syntax->token.scalar;
    if (syntax->kind != SYNTAX_PREFIX && syntax->kind != SYNTAX_INFIX)
        return !syntax_is(syntax, TOKEN_SCALAR) || scalar->null ? NAN
               : scalar->dtype == DTYPE_F64                     ? scalar->value.real
               : scalar->dtype == DTYPE_I64                     ? (double)scalar->value.integer
                                                                : NAN;
    double result = 0;
    FOR_CHILDREN (child, syntax) {
        const enum token_kind joiner = syntax->kind == SYNTAX_PREFIX ? syntax->token.kind
                                       : child == syntax->first      ? TOKEN_PLUS
                                                                     : child->joiner;
        const double operand = real_compute(child);
        result = joiner == TOKEN_PLUS    ? result + operand
                 : joiner == TOKEN_MINUS ? result - operand
                 : joiner == TOKEN_STAR  ? result * operand
                 : joiner == TOKEN_SLASH ? result / operand
                                         : NAN;
    }
    return result;
}

/* ---- Names and literals ---- */

static struct value key_by_label(const struct checker *checker, struct span name)
{
    for (size_t i = 0; checker->keys && i < checker->graph.key_count; i++)
        if (checker->keys[i].label.start && span_is(name, checker->keys[i].label.start))
            return checker->keys[i].of_row;
    return FAILED;
}

/* Within an expression of `order`, a result hides a column of its name only where that column could not stand. */
static struct value result_by_name(const struct checker *checker, struct span name, bool is_column)
{
    if (!checker->results || (checker->keys ? checker->in_aggregate : is_column))
        return FAILED;
    const struct named_value *result = named_values_find(checker->results, name);
    return result && (!is_column || result >= checker->results->items + checker->graph.key_count) ? result->checked
                                                                                                  : FAILED;
}

static struct value name_check(struct checker *checker, struct span name)
{
    struct graph *graph = &checker->graph;
    const struct names *names = checker->names;
    const struct column *column = names->table ? table_find(names->table, name) : NULL;
    const struct shaped_array *array = names->table ? NULL : names_find_array(names, name.start);
    struct value value = result_by_name(checker, name, column || array);
    checker->reads++;
    if (value.term)
        return value;
    if (column) {
        struct shape shape = shape_flat(names->table->rows);
        value = (struct value){term_stored(graph, (struct nullable_array){column->values, column->nulls}, &shape),
                               column->type, .dictionary = column->dictionary, .non_number = column->non_number};
        value.empty_column = column->null_count == names->table->rows ? column->name : NULL;
    } else if (array) {
        value.term = term_stored(graph, (struct nullable_array){array->array, NULL}, &array->shape);
    } else {
        value = key_by_label(checker, name);
        if (value.term)
            return value;
        (void)(names->table ? table_require(names->table, name, &column, graph->error)
                            : names_refuse_array(names, name, graph->error));
        return checker_place_error(checker, graph->place);
    }
    if (value.term && names_slice_applies(names, value.term->is.shape))
        value.term = rows_slice(graph, value.term, names->slice);
    return value;
}

static struct value token_check(struct checker *checker, const struct token *token)
{
    struct graph *graph = &checker->graph;
    if (token->kind == TOKEN_NAME)
        return name_check(checker, token->string);
    if (token->kind == TOKEN_SCALAR)
        return (struct value){term_constant(graph, token->scalar), .is_literal = true};
    if (token->kind == TOKEN_TEXT)
        return (struct value){term_constant(graph, (struct scalar){.dtype = DTYPE_CODE}), column_type_string(),
                              .is_literal = true, .text = token->string};
    return checker_refuse(checker, token->place, "%.*s is not a value; only count(*) takes it",
                          QUOTED(token->place.text));
}

/* ---- Operators ---- */

static struct value prefix_check(struct checker *checker, const struct syntax *syntax)
{
    struct graph *graph = &checker->graph;
    struct value operand = expression_check(checker, syntax->first);
    struct term *term = number_require(checker, operand);
    if (!term || syntax->token.kind == TOKEN_PLUS)
        return term ? operand : FAILED;
    if (syntax->token.kind == TOKEN_NOT)
        return value_numeric(checker, term_unary(graph, OPERATION_NOT, term));

    union wide number = term->is.number;
    bool negative_fits = term->is.dtype == DTYPE_U64 ? number.natural == UINT64_C(1) << 63 : number.integer > INT64_MIN;
    if (!operand.is_literal || term->is.null || !(term_is_float(term) || negative_fits))
        return value_numeric(checker, term_unary(graph, OPERATION_NEGATE, term));
    operand.term = term_is_float(term) ? term_real(graph, -number.real) : term_integer(graph, (int64_t)-number.natural);
    return operand;
}

static enum operation operation_of(enum token_kind joiner)
{
    static const enum operation operations[] = {
        [TOKEN_PLUS] = OPERATION_ADD,       [TOKEN_MINUS] = OPERATION_SUBTRACT,
        [TOKEN_STAR] = OPERATION_MULTIPLY,  [TOKEN_SLASH] = OPERATION_DIVIDE,
        [TOKEN_PERCENT] = OPERATION_MODULO, [TOKEN_FLOOR_DIVIDE] = OPERATION_FLOOR_DIVIDE,
        [TOKEN_POWER] = OPERATION_POWER,    [TOKEN_AND] = OPERATION_AND,
        [TOKEN_OR] = OPERATION_OR,          [TOKEN_GT] = OPERATION_GT,
        [TOKEN_GE] = OPERATION_GE,          [TOKEN_LT] = OPERATION_LT,
        [TOKEN_LE] = OPERATION_LE,          [TOKEN_EQ] = OPERATION_EQ,
        [TOKEN_NE] = OPERATION_NE,
    };
    return operations[joiner];
}

static bool is_membership(enum token_kind joiner)
{
    return joiner == TOKEN_IN || joiner == TOKEN_NOT_IN;
}

static struct term *terms_join(struct checker *checker, enum operation operation, struct term *left, struct term *right)
{
    if (!broadcast_require(checker, (struct term * *[]){&left, &right}, 2, NULL))
        return NULL;
    /* The product is the square rounded once, which a general power need not be. */
    if (operation == OPERATION_POWER && right->is.kind == TERM_CONSTANT &&
        (term_is_float(right) ? right->is.number.real == 2 : right->is.number.integer == 2)) {
        left = right = term_cast(&checker->graph, left, DTYPE_F64);
        operation = OPERATION_MULTIPLY;
    }
    return term_binary(&checker->graph, operation, left, right);
}

static struct value arithmetic_check(struct checker *checker, const struct syntax *syntax)
{
    struct term *result = number_require(checker, expression_check(checker, syntax->first));
    for (const struct syntax *child = syntax->first->next; child && result; child = child->next) {
        checker->graph.place = place_through(syntax->first->place, child->place);
        struct term *right = number_require(checker, expression_check(checker, child));
        result = terms_join(checker, operation_of(child->joiner), result, right);
    }
    return value_numeric(checker, result);
}

static struct value chain_check(struct checker *checker, const struct syntax *syntax)
{
    struct value left = expression_check(checker, syntax->first);
    struct term *all = NULL;
    for (const struct syntax *child = syntax->first->next; child && left.term; child = child->next) {
        struct term *test;
        checker->graph.place = place_through(left.place, child->place);
        if (!is_membership(child->joiner)) {
            struct value right = expression_check(checker, child);
            test = comparison_check(checker, operation_of(child->joiner), left, right);
            left = right;
        } else if (child->next) {
            return checker_refuse(checker, child->next->place, "a list cannot be compared; use brackets, or \"and\"");
        } else {
            test = membership_check(checker, left, child);
            test = child->joiner == TOKEN_IN ? test : term_unary(&checker->graph, OPERATION_NOT, test);
        }
        all = all ? terms_join(checker, OPERATION_AND, all, test) : test;
        if (!all)
            return FAILED;
    }
    return value_numeric(checker, all);
}

static struct value infix_check(struct checker *checker, const struct syntax *syntax)
{
    enum token_kind joiner = syntax->last->joiner;
    bool compares =
        is_membership(joiner) || (operation_of(joiner) >= OPERATION_GT && operation_of(joiner) <= OPERATION_NE);
    return compares ? chain_check(checker, syntax) : arithmetic_check(checker, syntax);
}

/* ---- Any expression ---- */

/* Under `where`, a value as long as the condition stands for its elements at the passing rows. */
static struct term *rows_pass(struct checker *checker, struct term *term)
{
    struct graph *graph = &checker->graph;
    if (!term || !graph->condition || term_dimensions(term) == 0 || term->rows != ROWS_UNRELATED || term->is.per_group)
        return term;
    if (shape_equal(term->is.shape, &checker->rows))
        return term_mark(graph, checker->passing == COUNT_UNKNOWN ? term : term_filter(graph, term, checker->passing),
                         ROWS_IN_PLACE);
    if (checker->in_indexed)
        return term;
    return checker_refuse(checker, graph->place,
                          "%.*s has the shape %s, but where is for tables and 1-D arrays, and has %" PRIu64
                          " rows; to leave out other elements, write where(test, x, null)",
                          QUOTED(graph->place.text), shape_quote(term->is.shape).text, checker->rows.extents[0])
        .term;
}

static struct value syntax_check(struct checker *checker, const struct syntax *syntax)
{
    switch (syntax->kind) {
    case SYNTAX_TOKEN:
        return token_check(checker, &syntax->token);
    case SYNTAX_PREFIX:
        return prefix_check(checker, syntax);
    case SYNTAX_INFIX:
        return infix_check(checker, syntax);
    case SYNTAX_CALL:
        return function_check(checker, syntax);
    case SYNTAX_INDEX:
        return index_check(checker, syntax);
    default:
        return checker_refuse(checker, syntax->place,
                              "a list is not a value; it may follow \"in\", or be a shape or several axes");
    }
}

struct value expression_check(struct checker *checker, const struct syntax *syntax)
{
    struct place outer = checker->graph.place;
    checker->graph.place = syntax->place;
    const size_t reads = checker->reads;
    struct value value = syntax_check(checker, syntax);
    value.term = rows_pass(checker, value.term);
    if (checker->reads > reads)
        value.term = deferral_take_operand(checker, syntax, value.term);
    value.place = syntax->place;
    checker->graph.place = outer;
    return value;
}
