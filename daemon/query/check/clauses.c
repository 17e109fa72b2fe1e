#include "daemon/query/check/clauses.h"

#include <inttypes.h>

#include "daemon/query/check/aggregates.h"
#include "daemon/query/check/comparison.h"
#include "daemon/query/check/expression.h"
#include "daemon/query/check/values/strings.h"

/* Of the condition or the keys. A single value stands at every row. */
static bool rows_take(struct checker *checker, const struct shape *shape, struct place place, const char *parameter)
{
    if (shape->dimensions > 1)
        return checker_refuse(checker, place, "%s is for tables and 1-D arrays, and %.*s has the shape %s", parameter,
                              QUOTED(place.text), shape_quote(shape).text)
            .term;
    if (shape->dimensions == 0 && !checker->names->has_rows)
        return checker_refuse(checker, place, "%s needs rows, and %.*s is a single value", parameter,
                              QUOTED(place.text))
            .term;
    checker->rows = shape->dimensions == 1 ? *shape : shape_flat(checker->names->rows);
    return true;
}

static bool where_check(struct checker *checker, const struct syntax *list)
{
    if (list->count > 1)
        return checker_refuse(checker, list->last->place, "where is one expression; join tests with \"and\"").term;
    if (list->first->label.start)
        return checker_refuse(checker, list->first->place, "a condition takes no \"as\"").term;
    checker->graph.place = list->first->place;
    struct term *condition = number_require(checker, expression_check(checker, list->first));
    if (!condition || !rows_take(checker, condition->is.shape, list->first->place, "where"))
        return false;
    checker->graph.condition = condition;
    return true;
}

const struct named_value *named_values_find(const struct named_values *values, struct span name)
{
    for (size_t i = 0; i < values->count; i++)
        if (span_is(name, values->items[i].name))
            return &values->items[i];
    return NULL;
}

/* A result that only repeats a key, as SQL would have it, is given once. */
static bool output_add(struct checker *checker, const struct syntax *syntax, struct value checked, struct value value,
                       struct named_values *outputs)
{
    struct graph *graph = &checker->graph;
    struct span name = syntax->label.start ? syntax->label : syntax->place.text;
    if (!value.term || (value.type.kind == COLUMN_STRING && !string_dictionary(checker, &value)))
        return false;
    const struct named_value *same = named_values_find(outputs, name);
    if (same)
        return (checker->keys && same < outputs->items + graph->key_count && value.term == same->value.term) ||
               checker_refuse(checker, syntax->place, "two results are named \"%.*s\"; rename one with \"as\"",
                              QUOTED(name))
                   .term;
    char *copy = arena_take(graph->arena, name.size + 1, graph->error);
    if (copy)
        outputs->items[outputs->count++] =
            (struct named_value){memcpy(copy, name.start, name.size), value, .checked = checked};
    return copy != NULL;
}

/* ---- Groups ---- */

static bool key_check(struct checker *checker, const struct syntax *syntax, struct checked_key *key,
                      struct term_key *term_key, struct shape *rows)
{
    checker->graph.place = syntax->place;
    *key = (struct checked_key){syntax->label, .of_row = expression_check(checker, syntax)};
    term_key->term = value_rank(checker, &key->of_row);
    if (!term_key->term)
        return false;
    if (key->of_row.dictionary)
        term_key->bound = dictionary_count(key->of_row.dictionary);
    const struct shape *shape = term_key->term->is.shape;
    if (shape->dimensions == 0 || shape_equal(shape, rows))
        return true;
    if (rows->dimensions > 0)
        return checker_refuse(checker, syntax->place, "the key %.*s has the shape %s, but there are %" PRIu64 " rows",
                              QUOTED(syntax->place.text), shape_quote(shape).text, rows->extents[0])
            .term;
    *rows = *shape;
    return rows_take(checker, shape, syntax->place, "by");
}

static struct term *key_of_groups(struct checker *checker, size_t index)
{
    struct shape rows = rows_used(checker);
    return term_make(&checker->graph, (struct definition){
                                          TERM_KEY,
                                          checker->graph.keys[index].term->is.dtype,
                                          .filters = rows_need_filter(checker),
                                          .per_group = true,
                                          .number.natural = index,
                                          .shape = &scalar_shape,
                                          .bytes = {(const char *)rows.extents, sizeof *rows.extents},
                                      });
}

static bool by_check(struct checker *checker, const struct syntax *list, struct named_values *outputs)
{
    struct graph *graph = &checker->graph;
    struct checked_key *keys = ARENA_NEW(graph->arena, struct checked_key, list->count, graph->error);
    graph->keys = ARENA_NEW(graph->arena, struct term_key, list->count, graph->error);
    struct shape rows = graph->condition ? rows_used(checker) : scalar_shape;
    checker->in_key = true;
    FOR_CHILDREN (syntax, list) {
        size_t index = graph->key_count++;
        if (!keys || !graph->keys || !key_check(checker, syntax, &keys[index], &graph->keys[index], &rows))
            return false;
    }
    checker->in_key = false;
    if (rows.dimensions == 0 && !rows_take(checker, &rows, list->first->place, "by"))
        return false;
    FOR_CHILDREN (syntax, list) {
        struct checked_key *key = &keys[outputs->count];
        graph->place = syntax->place;
        struct value value = value_from_rank(checker, key->of_row, key_of_groups(checker, outputs->count));
        key->of_group = value.term;
        value.term = term_hold(graph, value.term);
        if (!output_add(checker, syntax, key->of_row, value, outputs))
            return false;
    }
    checker->keys = keys;
    return true;
}

static struct term *of_groups_hold(struct checker *checker, struct value value)
{
    struct graph *graph = &checker->graph;
    struct term *term = groups_require(checker, value.term, value.place);
    if (!term || term->is.per_group)
        return term_hold(graph, term);
    /* The second operand has it wait for the groups. */
    return term_make(graph, (struct definition){TERM_COPY, term->is.dtype, .per_group = true,
                                                .operands = {term, checker->keys[0].of_group}, .shape = &scalar_shape});
}

/* ---- Results ---- */

static struct value result_hold(struct checker *checker, struct value value)
{
    struct graph *graph = &checker->graph;
    if (!value.term)
        return FAILED;
    if (checker->keys)
        value.term = of_groups_hold(checker, value);
    else if (rows_need_filter(checker) && value.term->rows == ROWS_IN_PLACE)
        value.term = term_filter(graph, value.term, checker->rows.extents[0]);
    else
        value.term = term_hold(graph, value.term);
    return value;
}

static bool select_check(struct checker *checker, const struct syntax *syntax, struct named_values *outputs)
{
    struct value value = expression_check(checker, syntax);
    checker->graph.place = syntax->place;
    return output_add(checker, syntax, value, result_hold(checker, value), outputs);
}

/* A name that stands alone is a result's before it is a column's. */
static bool order_check(struct checker *checker, const struct syntax *syntax, struct named_values *outputs)
{
    const struct named_value *result =
        syntax_is(syntax, TOKEN_NAME) ? named_values_find(outputs, syntax->token.string) : NULL;
    struct value value = result ? result->checked : expression_check(checker, syntax);
    if (value.term && value.is_literal && !result)
        return checker_refuse(checker, syntax->place,
                              "%.*s is the same at every row; order takes the name of a result, in backticks unless it "
                              "is an identifier, or an expression",
                              QUOTED(syntax->place.text))
            .term;
    checker->graph.place = syntax->place;
    value = result_hold(checker, value_numeric(checker, value_rank(checker, &value)));
    outputs->items[outputs->count + outputs->order_count++] =
        (struct named_value){.value = value, .descending = syntax->descending};
    return value.term != NULL;
}

enum status clauses_check(struct checker *checker, const struct syntax parts[PART_COUNT], struct named_values *outputs)
{
    struct graph *graph = &checker->graph;
    size_t most = parts[PART_BY].count + parts[PART_SELECT].count + parts[PART_ORDER].count;
    *outputs = (struct named_values){.items = ARENA_NEW(graph->arena, struct named_value, most, graph->error)};
    if (!outputs->items || (parts[PART_WHERE].count > 0 && !where_check(checker, &parts[PART_WHERE])) ||
        (parts[PART_BY].count > 0 && !by_check(checker, &parts[PART_BY], outputs)))
        return graph->error->status;
    FOR_CHILDREN (syntax, &parts[PART_SELECT])
        if (!select_check(checker, syntax, outputs))
            return graph->error->status;
    checker->results = outputs;
    FOR_CHILDREN (syntax, &parts[PART_ORDER])
        if (!order_check(checker, syntax, outputs))
            return graph->error->status;
    return STATUS_OK;
}
