#include "daemon/query/check/functions.h"

#include <limits.h>

#include "daemon/query/check/aggregates.h"
#include "daemon/query/check/comparison.h"
#include "daemon/query/check/deferral.h"
#include "daemon/query/check/expression.h"
#include "daemon/query/check/indexing.h"
#include "daemon/query/check/values/strings.h"
#include "daemon/query/check/values/times.h"
#include "daemon/query/check/windows.h"
#include "daemon/spelling.h"

/* ---- Functions of elements ---- */

static struct value unary_check(struct checker *checker, const struct arguments *call)
{
    struct value operand = expression_check(checker, call->first);
    struct term *term = call->code == OPERATION_IS_NULL ? operand.term : number_require(checker, operand);
    return value_numeric(checker, term_unary(&checker->graph, call->code, term));
}

static struct value cast_check(struct checker *checker, const struct arguments *call)
{
    struct graph *graph = &checker->graph;
    struct value operand = expression_check(checker, call->first);
    struct term *term = operand.term && value_is_time(operand) ? time_to_number(checker, operand, call->code)
                                                               : number_require(checker, operand);
    return value_numeric(checker, call->code == DTYPE_BOOL ? term_with_integer(graph, OPERATION_NE, term, 0)
                                                           : term_cast(graph, term, call->code));
}

/* Checks the first two of these, in their order. */
static bool pair_check(struct checker *checker, const struct syntax *first, struct value *left, struct value *right)
{
    *left = expression_check(checker, first);
    *right = left->term ? expression_check(checker, first->next) : FAILED;
    return right->term != NULL;
}

static struct value extreme_check(struct checker *checker, const struct arguments *call)
{
    struct value left, right;
    if (!pair_check(checker, call->first, &left, &right) || !values_unify(checker, &left, &right))
        return FAILED;
    struct term *rank =
        term_binary(&checker->graph, call->code, value_rank(checker, &left), value_rank(checker, &right));
    return value_from_rank(checker, left, rank);
}

static struct value coalesce_check(struct checker *checker, const struct arguments *call)
{
    struct value result = expression_check(checker, call->first);
    for (const struct syntax *argument = call->first->next; argument && result.term; argument = argument->next) {
        struct value other = expression_check(checker, argument);
        if (!values_unify(checker, &result, &other))
            return FAILED;
        result = value_like(checker, result, term_binary(&checker->graph, OPERATION_COALESCE, result.term, other.term));
    }
    return result;
}

static struct value where_check(struct checker *checker, const struct arguments *call)
{
    struct term *test = number_require(checker, expression_check(checker, call->first));
    struct value taken, other;
    const bool in_branch = checker->in_branch;
    checker->in_branch = true;
    const bool checked = test && pair_check(checker, call->first->next, &taken, &other);
    checker->in_branch = in_branch;
    if (!checked || !values_unify(checker, &taken, &other) ||
        !broadcast_require(checker, (struct term * *[]){&test, &taken.term, &other.term}, 3, NULL))
        return FAILED;
    return value_like(checker, taken, term_where(&checker->graph, test, taken.term, other.term));
}

static struct value starts_with_check(struct checker *checker, const struct arguments *call)
{
    struct value string, prefix;
    if (!pair_check(checker, call->first, &string, &prefix))
        return FAILED;
    if (value_is_null(string))
        return string;
    if (string.type.kind != COLUMN_STRING)
        return checker_refuse(checker, string.place,
                              "%.*s is %s, and startswith needs text; to read a column as text, say so in types",
                              QUOTED(string.place.text), value_describe(string));
    if (!value_is_text(prefix))
        return checker_refuse(checker, prefix.place, "the start must be text in quotes, not %.*s",
                              QUOTED(prefix.place.text));
    return value_numeric(checker, string_starts_with(checker, string, prefix.text));
}

static struct value field_check(struct checker *checker, const struct arguments *call)
{
    return time_field(checker, expression_check(checker, call->first), call->code);
}

static struct value bucket_check(struct checker *checker, const struct arguments *call)
{
    struct value time, span;
    return pair_check(checker, call->first, &time, &span) ? time_bucket(checker, time, span) : FAILED;
}

static struct value reshape_call_check(struct checker *checker, const struct arguments *call)
{
    return reshape_check(checker, call->first, call->first->next);
}

/* ---- The table ---- */

#define AXIS (1U << KEYWORD_AXIS)
#define DDOF (1U << KEYWORD_DDOF)
#define WEIGHTS (1U << KEYWORD_WEIGHTS)
#define WINDOW (1U << KEYWORD_WINDOW | 1U << KEYWORD_MIN_COUNT)
#define WINDOW_USAGE ", window=None, min_count=None"

static const char *const keyword_names[KEYWORD_COUNT] = {"axis", "ddof", "weights", "window", "min_count"};

static const struct function {
    const char *name;
    struct value (*check)(struct checker *checker, const struct arguments *call);
    unsigned code;
    unsigned least, most; /* positional arguments */
    unsigned keywords;
    const char *usage; /* of the arguments */
} functions[] = {
    {"abs", unary_check, OPERATION_ABS, 1, 1, 0, "x"},
    {"sqrt", unary_check, OPERATION_SQRT, 1, 1, 0, "x"},
    {"exp", unary_check, OPERATION_EXP, 1, 1, 0, "x"},
    {"log", unary_check, OPERATION_LOG, 1, 1, 0, "x"},
    {"sin", unary_check, OPERATION_SIN, 1, 1, 0, "x"},
    {"cos", unary_check, OPERATION_COS, 1, 1, 0, "x"},
    {"floor", unary_check, OPERATION_FLOOR, 1, 1, 0, "x"},
    {"ceil", unary_check, OPERATION_CEIL, 1, 1, 0, "x"},
    {"round", unary_check, OPERATION_ROUND, 1, 1, 0, "x"},
    {"isnan", unary_check, OPERATION_IS_NAN, 1, 1, 0, "x"},
    {"isinf", unary_check, OPERATION_IS_INF, 1, 1, 0, "x"},
    {"isfinite", unary_check, OPERATION_IS_FINITE, 1, 1, 0, "x"},
    {"isnull", unary_check, OPERATION_IS_NULL, 1, 1, 0, "x"},
    {"minimum", extreme_check, OPERATION_MINIMUM, 2, 2, 0, "a, b"},
    {"maximum", extreme_check, OPERATION_MAXIMUM, 2, 2, 0, "a, b"},
    {"where", where_check, 0, 3, 3, 0, "test, a, b"},
    {"coalesce", coalesce_check, 0, 2, UINT_MAX, 0, "a, b"},
    {"startswith", starts_with_check, 0, 2, 2, 0, "s, 'text'"},
    {"reshape", reshape_call_check, 0, 2, 2, 0, "x, (a, b)"},
    {"year", field_check, FIELD_YEAR, 1, 1, 0, "t"},
    {"month", field_check, FIELD_MONTH, 1, 1, 0, "t"},
    {"day", field_check, FIELD_DAY, 1, 1, 0, "t"},
    {"hour", field_check, FIELD_HOUR, 1, 1, 0, "t"},
    {"minute", field_check, FIELD_MINUTE, 1, 1, 0, "t"},
    {"weekday", field_check, FIELD_WEEKDAY, 1, 1, 0, "t"},
    {"date", field_check, FIELD_DATE, 1, 1, 0, "t"},
    {"bucket", bucket_check, 0, 2, 2, 0, "t, '5min'"},
    {"cumsum", scan_check, OP_SUM, 1, 1, AXIS, "x, axis=0"},
    {"cumprod", scan_check, OP_PROD, 1, 1, AXIS, "x, axis=0"},
    {"cummin", scan_check, OP_MIN, 1, 1, AXIS, "x, axis=0"},
    {"cummax", scan_check, OP_MAX, 1, 1, AXIS, "x, axis=0"},
    {"shift", shift_check, 0, 1, 2, AXIS, "x, n, axis=0"},
    {"diff", diff_check, 0, 1, 2, AXIS, "x, n, axis=0"},
    {"ewma", ewma_check, 0, 2, 2, AXIS, "x, alpha, axis=0"},
    {"count", rolling_check, OP_COUNT, 0, 1, AXIS | WINDOW, "x, axis=None" WINDOW_USAGE},
    {"sum", rolling_check, OP_SUM, 1, 1, AXIS | WINDOW, "x, axis=None" WINDOW_USAGE},
    {"min", rolling_check, OP_MIN, 1, 1, AXIS | WINDOW, "x, axis=None" WINDOW_USAGE},
    {"max", rolling_check, OP_MAX, 1, 1, AXIS | WINDOW, "x, axis=None" WINDOW_USAGE},
    {"mean", rolling_check, OP_MEAN, 1, 1, AXIS | WEIGHTS | WINDOW, "x, axis=None, weights=None" WINDOW_USAGE},
    {"var", rolling_check, OP_VAR, 1, 1, AXIS | DDOF | WINDOW, "x, axis=None, ddof=0" WINDOW_USAGE},
    {"std", rolling_check, OP_STD, 1, 1, AXIS | DDOF | WINDOW, "x, axis=None, ddof=0" WINDOW_USAGE},
    {"dot", aggregate_check, OP_DOT, 2, 2, AXIS, "x, y, axis=None"},
    {"cov", aggregate_check, OP_COVARIANCE, 2, 2, AXIS | DDOF, "x, y, axis=None, ddof=0"},
    {"corr", aggregate_check, OP_CORRELATION, 2, 2, AXIS | DDOF, "x, y, axis=None"},
    {"first", aggregate_check, OP_FIRST, 1, 1, AXIS, "x, axis=None"},
    {"last", aggregate_check, OP_LAST, 1, 1, AXIS, "x, axis=None"},
    {"nunique", aggregate_check, OP_NUNIQUE, 1, 1, AXIS, "x, axis=None"},
    {"median", aggregate_check, OP_MEDIAN, 1, 1, AXIS, "x, axis=None"},
    {"quantile", aggregate_check, OP_QUANTILE, 2, 2, AXIS, "x, q, axis=None"},
    {"top", aggregate_check, OP_TOP, 2, 2, AXIS, "x, k, axis=None"},
    {"bottom", aggregate_check, OP_BOTTOM, 2, 2, AXIS, "x, k, axis=None"},
    {"argtop", aggregate_check, OP_ARGTOP, 2, 2, AXIS, "x, k, axis=None"},
    {"argbottom", aggregate_check, OP_ARGBOTTOM, 2, 2, AXIS, "x, k, axis=None"},
    {"bitwise_and", aggregate_check, OP_AND, 1, 1, AXIS, "x, axis=None"},
    {"bitwise_or", aggregate_check, OP_OR, 1, 1, AXIS, "x, axis=None"},
    {"bitwise_xor", aggregate_check, OP_XOR, 1, 1, AXIS, "x, axis=None"},
/* The first row of a name counts, so those above stand for their ops. */
#define X(constant, name, ...) {name, aggregate_check, constant, 1, 1, AXIS, "x, axis=None"},
    OPS(X)
#undef X
#define X(constant, name, numpy_name, ...) \
    {name, cast_check, constant, 1, 1, 0, "x"}, {numpy_name, cast_check, constant, 1, 1, 0, "x"},
        DTYPES(X)
#undef X
};

static struct value unknown_refuse(const struct checker *checker, const struct token *token)
{
    struct span name = token->string;
    if (token->place.text.start[token->place.text.size] == ' ')
        return checker_refuse(checker, token->place,
                              "there is no function \"%.*s\"; if an operator is missing after it: " LOST_PLUS_HINT,
                              QUOTED(name));
    struct spelling spelling = {0};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        spelling_offer(&spelling, name.start, name.size, functions[i].name);
    if (spelling.nearest)
        return checker_refuse(checker, token->place, "there is no function \"%.*s\"; the nearest is \"%s\"",
                              QUOTED(name), spelling.nearest);
    return checker_refuse(checker, token->place, "there is no function \"%.*s\"", QUOTED(name));
}

/* Such as k in top(x, k). Keywords have an = in the usage, and so do not match. */
static bool names_second(const struct function *function, struct span label)
{
    const char *comma = strchr(function->usage, ',');
    return comma && label.size == strcspn(comma + 2, ",") && memcmp(label.start, comma + 2, label.size) == 0;
}

static bool keyword_take(const struct checker *checker, const struct function *function, const struct syntax *argument,
                         struct arguments *call)
{
    for (enum keyword keyword = 0; keyword < KEYWORD_COUNT; keyword++) {
        if (!(function->keywords >> keyword & 1) || !span_is(argument->label, keyword_names[keyword]))
            continue;
        if (call->keywords[keyword])
            return checker_refuse(checker, argument->place, "%s is given twice", keyword_names[keyword]).term;
        call->keywords[keyword] = argument;
        return true;
    }
    if (names_second(function, argument->label))
        return checker_refuse(checker, argument->place, "%.*s must be the second argument of %s(%s)",
                              QUOTED(argument->label), function->name, function->usage)
            .term;
    if (span_is(argument->label, keyword_names[KEYWORD_WINDOW]))
        return checker_refuse(checker, argument->place,
                              "%s takes no window; sum, mean, var, std, min, max and count do", function->name)
            .term;
    return checker_refuse(checker, argument->place,
                          "%s(%s) has no keyword \"%.*s\"; to compare, write ==", function->name, function->usage,
                          QUOTED(argument->label))
        .term;
}

static bool arguments_take(const struct checker *checker, const struct function *function, const struct syntax *syntax,
                           struct arguments *call)
{
    *call = (struct arguments){function->name, function->code, .first = syntax->first};
    bool has_keyword = false;
    FOR_CHILDREN (argument, syntax) {
        if (!argument->label.start && has_keyword)
            return checker_refuse(checker, argument->place, "an argument with no keyword must come first").term;
        has_keyword =
            argument->label.start && (has_keyword || call->count != 1 || !names_second(function, argument->label));
        call->count += !has_keyword;
        if (has_keyword && !keyword_take(checker, function, argument, call))
            return false;
    }
    for (enum keyword keyword = 0; keyword < KEYWORD_COUNT; keyword++)
        if (call->keywords[keyword] && syntax_is_null(call->keywords[keyword]))
            call->keywords[keyword] = NULL;
    if (call->count >= function->least && call->count <= function->most)
        return true;
    bool is_extreme = function->check == rolling_check && (function->code == OP_MIN || function->code == OP_MAX);
    return checker_refuse(checker, syntax->place, "%s(%s) is given %u argument%s with no keyword%s", function->name,
                          function->usage, call->count, call->count == 1 ? "" : "s",
                          is_extreme && call->count == 2 ? "; minimum and maximum take two values" : "")
        .term;
}

/* The functions that take an axis are those that need a job of their own. */
static struct value call_check(struct checker *checker, const struct function *function, const struct arguments *call)
{
    const bool may_defer = checker->in_branch && function->keywords & AXIS;
    checker->may_defer |= may_defer;
    return may_defer && checker->defers ? deferral_check(checker, call, function->check)
                                        : function->check(checker, call);
}

struct value function_check(struct checker *checker, const struct syntax *syntax)
{
    struct arguments call;
    for (const struct function *function = functions; function < functions + COUNT_OF(functions); function++)
        if (strcmp(syntax->token.string.start, function->name) == 0)
            return arguments_take(checker, function, syntax, &call) ? call_check(checker, function, &call) : FAILED;
    return unknown_refuse(checker, &syntax->token);
}
