#include "daemon/query/check/values/checker.h"

#include <stdarg.h>
#include <stdio.h>

struct value checker_refuse(const struct checker *checker, struct place place, const char *format, ...)
{
    struct error *error = checker->graph.error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->detail, sizeof error->detail, format, arguments);
    va_end(arguments);
    error->status = STATUS_INVALID;
    return checker_place_error(checker, place);
}

struct value checker_place_error(const struct checker *checker, struct place place)
{
    struct error *error = checker->graph.error;
    if (error->status == STATUS_INVALID)
        place_refuse(place, error, "%s", error->detail);
    return FAILED;
}

struct value value_numeric(const struct checker *checker, struct term *term)
{
    return (struct value){term, .place = checker->graph.place};
}

struct value value_like(const struct checker *checker, struct value model, struct term *term)
{
    return (struct value){term, model.type, checker->graph.place, model.dictionary, .non_number = model.non_number};
}

const char *value_describe(struct value value)
{
    static const char *const kinds[] = {
        [COLUMN_NUMBER] = "a number",
        [COLUMN_STRING] = "text",
        [COLUMN_DATE] = "a date",
        [COLUMN_TIMESTAMP] = "a timestamp",
    };
    return kinds[value.type.kind];
}

struct term *number_require(const struct checker *checker, struct value value)
{
    struct span user = checker->graph.place.text, name = value.place.text;
    if (!value.term || value.type.kind == COLUMN_NUMBER)
        return value.term;
    if (value.non_number && *value.non_number)
        return checker_refuse(checker, value.place,
                              "%.*s is text, since it has the cell \"%s\", and %.*s needs a number; correct such "
                              "cells, or give the column's dtype in types",
                              QUOTED(name), value.non_number, QUOTED(user))
            .term;
    const char *advice = value_is_time(value) ? "; i64() of a date gives its days since 1970, and of a timestamp its "
                                                "seconds. To compare with a time, put that in quotes"
                         : value.is_literal   ? "; write a number without quotes, and a name in backticks"
                                              : "";
    return checker_refuse(checker, value.place, "%.*s is %s, and %.*s needs a number%s", QUOTED(name),
                          value_describe(value), QUOTED(user), advice)
        .term;
}

static struct term *key_rewrite(struct graph *graph, struct term *term, struct term *rebuilt, void *context)
{
    const struct checker *checker = context;
    for (size_t i = 0; i < graph->key_count && term_dimensions(term) > 0; i++)
        if (term == checker->keys[i].of_row.term)
            return checker->keys[i].of_group;
    return rebuilt;
}

static bool has_rows_of_its_own(struct graph *graph, struct term *root)
{
    uint32_t count;
    terms_walk_begin(graph);
    struct term **terms = terms_walk(graph, root, &count);
    for (uint32_t i = 0; i < count; i++)
        if (term_dimensions(terms[i]) > 0 && !terms[i]->is.per_group)
            return true;
    return false;
}

/* A term that is per group already has no rows, since broadcast_require has seen its operands. */
struct term *groups_require(struct checker *checker, struct term *term, struct place place)
{
    if (term->is.per_group)
        return term;
    term = term_rewrite(&checker->graph, term, key_rewrite, checker);
    if (!term || !has_rows_of_its_own(&checker->graph, term))
        return term;
    return checker_refuse(checker, place,
                          "with by, %.*s must give one value a group; put each of its columns in an aggregate, "
                          "such as first(), or among the keys",
                          QUOTED(place.text))
        .term;
}

/* A column that still has all its rows would meet a top's values, or a list of quantiles, at the wrong places. */
static bool rows_require(struct checker *checker, struct term **const *terms, size_t count)
{
    const struct term *column = NULL, *other = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct term *term = *terms[i];
        if (term->rows == ROWS_IN_PLACE)
            column = term;
        if (term->rows == ROWS_REARRANGED && !term->is.per_group && shape_count(term->is.shape) != 1)
            other = term;
    }
    return !column || !other || order_require(checker, column);
}

bool broadcast_require(struct checker *checker, struct term **const *terms, size_t count, struct shape *shape)
{
    struct place place = checker->graph.place;
    struct shape all = {0};
    bool per_group = false;
    for (size_t i = 0; i < count; i++) {
        if (!*terms[i])
            return false;
        per_group |= (*terms[i])->is.per_group;
    }
    for (size_t i = 0; i < count && per_group; i++)
        if (!(*terms[i] = groups_require(checker, *terms[i], place)))
            return false;
    if (!rows_require(checker, terms, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct shape *own = (*terms[i])->is.shape;
        if (!shape_broadcast(&all, own, &all))
            return checker_refuse(checker, place, "in %.*s, the shapes %s and %s%s do not broadcast together",
                                  QUOTED(place.text), shape_quote(&all).text, shape_quote(own).text,
                                  per_group ? " of each group's values" : "")
                .term;
    }
    if (!shape_is_countable(&all))
        return checker_refuse(checker, place, "%.*s has the shape %s, which is more elements than can be counted",
                              QUOTED(place.text), shape_quote(&all).text)
            .term;
    if (shape)
        *shape = all;
    return true;
}

bool order_require(struct checker *checker, const struct term *term)
{
    if (term->rows == ROWS_UNRELATED || checker->passing != COUNT_UNKNOWN)
        return true;
    checker->needs_passing = true;
    return checker_refuse(checker, checker->graph.place, "the rows that pass have not been counted").term;
}
