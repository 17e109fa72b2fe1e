#include "daemon/query/check/values/strings.h"

#include <sys/param.h>

struct owned_dictionary {
    struct dictionary *dictionary;
    struct owned_dictionary *next;
};

static struct dictionary *dictionary_new(struct checker *checker)
{
    struct graph *graph = &checker->graph;
    struct owned_dictionary *owned = ARENA_NEW(graph->arena, struct owned_dictionary, 1, graph->error);
    if (!owned || dictionary_create(&owned->dictionary, graph->error) != STATUS_OK)
        return NULL;
    owned->next = checker->made;
    checker->made = owned;
    return owned->dictionary;
}

void strings_release(struct checker *checker)
{
    for (; checker->made; checker->made = checker->made->next)
        dictionary_release(checker->made->dictionary);
}

/* Room for an element for each text. A query may go through large dictionaries thousands of times. */
static void *per_text_new(const struct checker *checker, const struct dictionary *dictionary, size_t element_size)
{
    const struct graph *graph = &checker->graph;
    if (cancellation_is_requested())
        error_set(graph->error, STATUS_CANCELLED, "the job was cancelled");
    else if (clock_now() > checker->deadline)
        error_set(graph->error, STATUS_TIMEOUT, "the query's time ran out; give it a longer timeout");
    else
        return arena_take(graph->arena, dictionary_count(dictionary) * element_size, graph->error);
    return NULL;
}

static struct term *per_text_look_up(struct checker *checker, struct value string, enum dtype dtype,
                                     const void *elements, struct term *index)
{
    struct graph *graph = &checker->graph;
    return term_look_up(graph, term_table(graph, dtype, elements, dictionary_count(string.dictionary)), index);
}

bool string_dictionary(struct checker *checker, struct value *string)
{
    int32_t code;
    if (string->dictionary)
        return true;
    string->dictionary = dictionary_new(checker);
    if (!string->dictionary ||
        dictionary_add(string->dictionary, string->text, &code, checker->graph.error) != STATUS_OK)
        return checker_place_error(checker, string->place).term;
    return true;
}

/* ---- Two dictionaries ---- */

/* Not dictionary_extend, which would cost the table's next append a copy. */
static struct dictionary *dictionaries_merge(struct checker *checker, const struct dictionary *first,
                                             const struct dictionary *second, int32_t *codes_of_second)
{
    struct graph *graph = &checker->graph;
    struct dictionary *merged = dictionary_new(checker);
    int32_t same;
    for (int32_t code = 0; merged && code < (int32_t)dictionary_count(first); code++)
        if (dictionary_add(merged, dictionary_text(first, code), &same, graph->error) != STATUS_OK)
            return NULL;
    for (int32_t code = 0; merged && code < (int32_t)dictionary_count(second); code++)
        if (dictionary_add(merged, dictionary_text(second, code), &codes_of_second[code], graph->error) != STATUS_OK)
            return NULL;
    return merged && arena_charge(graph->arena, dictionary_held(merged), graph->error) ? merged : NULL;
}

/* The larger dictionary keeps its codes. Without `adds`, a text that it lacks gets the code -1. */
static bool strings_recode(struct checker *checker, struct value *left, struct value *right, bool adds)
{
    if (!string_dictionary(checker, left) || !string_dictionary(checker, right))
        return false;
    if (left->dictionary == right->dictionary)
        return true;
    if (dictionary_count(left->dictionary) < dictionary_count(right->dictionary))
        return strings_recode(checker, right, left, adds);

    int32_t *codes = per_text_new(checker, right->dictionary, sizeof *codes);
    if (!codes)
        return false;
    bool lacks = false;
    for (int32_t code = 0; code < (int32_t)dictionary_count(right->dictionary); code++) {
        codes[code] = dictionary_find(left->dictionary, dictionary_text(right->dictionary, code));
        lacks |= codes[code] < 0;
    }
    if (lacks && adds && !(left->dictionary = dictionaries_merge(checker, left->dictionary, right->dictionary, codes)))
        return false;
    right->term = right->is_literal
                      ? term_constant(&checker->graph, (struct scalar){DTYPE_CODE, .value.integer = codes[0]})
                      : per_text_look_up(checker, *right, DTYPE_CODE, codes, right->term);
    right->dictionary = left->dictionary;
    return right->term != NULL;
}

bool strings_unify(struct checker *checker, struct value *left, struct value *right)
{
    return strings_recode(checker, left, right, true);
}

/* ---- Order ---- */

static struct term *order_look_up(struct checker *checker, struct value string, bool to_rank, struct term *index)
{
    struct dictionary_order order;
    if (dictionary_sort(string.dictionary, &order, checker->graph.error) != STATUS_OK)
        return NULL;
    return per_text_look_up(checker, string, DTYPE_CODE, to_rank ? order.ranks : order.codes, index);
}

struct term *string_rank(struct checker *checker, struct value *string)
{
    return string_dictionary(checker, string) ? order_look_up(checker, *string, true, string->term) : NULL;
}

struct term *string_from_rank(struct checker *checker, struct value model, struct term *rank)
{
    return order_look_up(checker, model, false, rank);
}

/* Compares no more than the first `compared` bytes of each text. */
static struct term *texts_test(struct checker *checker, struct value string, size_t compared, enum operation operation,
                               struct span bound)
{
    bool *passes = string_dictionary(checker, &string) ? per_text_new(checker, string.dictionary, sizeof(bool)) : NULL;
    if (!passes)
        return NULL;
    bool below = operation == OPERATION_LT || operation == OPERATION_LE;
    bool above = operation == OPERATION_GT || operation == OPERATION_GE;
    bool equal = operation != OPERATION_LT && operation != OPERATION_GT;
    for (int32_t code = 0; code < (int32_t)dictionary_count(string.dictionary); code++) {
        struct span text = dictionary_text(string.dictionary, code);
        size_t size = MIN(text.size, compared);
        int order = size > 0 ? memcmp(text.start, bound.start, MIN(size, bound.size)) : 0;
        order = order ? order : (size > bound.size) - (size < bound.size);
        passes[code] = order < 0 ? below : order > 0 ? above : equal;
    }
    return per_text_look_up(checker, string, DTYPE_BOOL, passes, string.term);
}

struct term *string_starts_with(struct checker *checker, struct value string, struct span prefix)
{
    return texts_test(checker, string, prefix.size, OPERATION_EQ, prefix);
}

struct term *strings_compare(struct checker *checker, enum operation operation, struct value left, struct value right)
{
    struct graph *graph = &checker->graph;
    bool orders = operation != OPERATION_EQ && operation != OPERATION_NE;
    if (right.is_literal && orders)
        return texts_test(checker, left, SIZE_MAX, operation, right.text);
    if (right.is_literal)
        return string_dictionary(checker, &left)
                   ? term_with_integer(graph, operation, left.term, dictionary_find(left.dictionary, right.text))
                   : NULL;
    if (!strings_recode(checker, &left, &right, orders))
        return NULL;
    return orders ? term_binary(graph, operation, string_rank(checker, &left), string_rank(checker, &right))
                  : term_binary(graph, operation, left.term, right.term);
}
