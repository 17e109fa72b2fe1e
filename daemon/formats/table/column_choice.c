#include "daemon/formats/table/column_choice.h"

#include <stdlib.h>

#include "daemon/formats/cursor.h"
#include "daemon/formats/json/tree.h"
#include "daemon/no_memory.h"

#define CHOICE_TEXT_MAX ((size_t)1 << 20)

static enum status name_add(struct dictionary *names, const char *parameter, struct span name, struct error *error)
{
    uint32_t known = dictionary_count(names);
    int32_t code;
    if (known == MAX_COLUMNS)
        return fail(error, STATUS_INVALID, "%s names more than the %d columns that a table may have", parameter,
                    MAX_COLUMNS);
    enum status status = dictionary_add(names, name, &code, error);
    if (status == STATUS_OK && (uint32_t)code < known)
        return fail(error, STATUS_INVALID, "%s names \"%.*s\" twice; name it once", parameter, QUOTED(name));
    return status;
}

static enum status demand_add(struct column_choice *choice, struct span name, struct span type, struct error *error)
{
    size_t count = dictionary_count(choice->typed);
    if ((count & (count - 1)) == 0) {
        struct type_demand *demands = reallocarray(choice->demands, 2 * count + 1, sizeof *demands);
        if (!demands)
            return refuse_memory_for("the columns' names", error);
        choice->demands = demands;
    }
    struct type_demand *demand = &choice->demands[count];
    *demand = (struct type_demand){.given = true, .any_timestamp = span_is(type, "timestamp")};
    enum status status = column_type_parse(type, &demand->type, error);
    return status == STATUS_OK ? name_add(choice->typed, "types", name, error) : status;
}

/* ---- As text ---- */

static enum status names_split(struct column_choice *choice, struct span text, struct error *error)
{
    for (;;) {
        const char *comma = memchr(text.start, ',', text.size);
        size_t size = comma ? (size_t)(comma - text.start) : text.size;
        enum status status = name_add(choice->kept, "columns", span_trim((struct span){text.start, size}), error);
        if (status != STATUS_OK || !comma)
            return status;
        text = span_after(text, size + 1);
    }
}

/* A name may have colons, and a timestamp's brackets commas and colons. */
static enum status demands_split(struct column_choice *choice, struct span text, struct error *error)
{
    for (;;) {
        size_t size = 0, colon = SIZE_MAX;
        for (bool inside = false; size < text.size && (inside || text.start[size] != ','); size++) {
            if (!inside && text.start[size] == ':')
                colon = size;
            inside = text.start[size] == '[' ? colon != SIZE_MAX : inside && text.start[size] != ']';
        }
        struct span item = {text.start, size};
        if (colon == SIZE_MAX)
            return fail(error, STATUS_INVALID,
                        "types has \"%.*s\", which is no NAME:TYPE; write types=zip:string,n:f64", QUOTED(item));
        enum status status = demand_add(choice, span_trim((struct span){text.start, colon}),
                                        span_trim(span_after(item, colon + 1)), error);
        if (status != STATUS_OK || size == text.size)
            return status;
        text = span_after(text, size + 1);
    }
}

/* ---- As JSON ---- */

static struct span string_span(const json_t *string)
{
    return (struct span){json_string_value(string), json_string_length(string)};
}

static enum status names_walk(struct column_choice *choice, json_t *list, struct error *error)
{
    enum status status = STATUS_OK;
    for (size_t i = 0; i < json_array_size(list) && status == STATUS_OK; i++) {
        if (!json_is_string(json_array_get(list, i)))
            return fail(error, STATUS_INVALID, "columns[%zu] must be a string", i);
        status = name_add(choice->kept, "columns", string_span(json_array_get(list, i)), error);
    }
    return status;
}

static enum status demands_walk(struct column_choice *choice, json_t *object, struct error *error)
{
    const char *name;
    json_t *type;
    json_object_foreach(object, name, type)
    {
        if (!json_is_string(type))
            return fail(error, STATUS_INVALID, "the type of \"%.80s\" must be a string, such as \"f64\"", name);
        if (demand_add(choice, (struct span){name, strlen(name)}, string_span(type), error) != STATUS_OK)
            return error->status;
    }
    return STATUS_OK;
}

/* ---- Either ---- */

struct list_syntax {
    const char *parameter;
    char opening;
    enum status (*split)(struct column_choice *choice, struct span text, struct error *error);
    enum status (*walk)(struct column_choice *choice, json_t *tree, struct error *error);
};

/* A name may start with a bracket, so what is not JSON is text. */
static enum status list_parse(struct column_choice *choice, struct span text, const struct list_syntax *syntax,
                              struct dictionary **names, struct error *error)
{
    if (text.size == 0)
        return STATUS_OK;
    if (text.size > CHOICE_TEXT_MAX)
        return fail(error, STATUS_INVALID, "%s has more than %zu bytes", syntax->parameter, CHOICE_TEXT_MAX);
    json_t *tree = NULL;
    if (text.start[0] == syntax->opening &&
        json_tree_parse(text, JSON_REJECT_DUPLICATES, &tree, NULL) == STATUS_OUT_OF_MEMORY)
        return refuse_memory_for("the columns' names", error);
    enum status status = dictionary_create(names, error);
    if (status == STATUS_OK)
        status = tree ? syntax->walk(choice, tree, error) : syntax->split(choice, text, error);
    json_decref(tree);
    return status;
}

enum status column_choice_parse(const struct table_options *options, struct column_choice *choice, struct error *error)
{
    static const struct list_syntax columns = {"columns", '[', names_split, names_walk};
    static const struct list_syntax types = {"types", '{', demands_split, demands_walk};
    *choice = (struct column_choice){0};
    enum status status = list_parse(choice, options->columns, &columns, &choice->kept, error);
    return status == STATUS_OK ? list_parse(choice, options->types, &types, &choice->typed, error) : status;
}

void column_choice_release(struct column_choice *choice)
{
    dictionary_release(choice->kept);
    dictionary_release(choice->typed);
    free(choice->demands);
}

enum status table_choose_columns(struct table *table, struct span columns, struct table **chosen, struct error *error)
{
    struct column_choice choice;
    enum status status = column_choice_parse(&(struct table_options){.columns = columns}, &choice, error);
    if (status == STATUS_OK && choice.kept)
        status = table_project(table, choice.kept, chosen, error);
    else if (status == STATUS_OK)
        *chosen = table_retain(table);
    column_choice_release(&choice);
    return status;
}
