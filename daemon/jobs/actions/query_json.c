#include "daemon/jobs/actions/query_json.h"

#include <stdlib.h>

#include "daemon/formats/output/json_string.h"
#include "daemon/no_memory.h"

/* Enough for the punctuation beside a name, and the name of a type. */
#define MEMBER_ROOM 32

static char *key_write(char *at, const struct query_results *results, size_t index)
{
    const char *name = results->items[index].column.name;
    if (results->is_single)
        return at;
    *at++ = index == 0 ? '{' : ',';
    return stpcpy(json_string_write(at, (struct span){name, strlen(name)}), ":");
}

/* From the comma after the first member to the end. */
static char *rest_write(char *at, const struct query_results *results, const struct fields *fields)
{
    if (!results->is_single) {
        at = stpcpy(at, ",\"dtype\":");
        for (size_t i = 0; i < results->count; i++) {
            const char *type = column_type_name(&results->items[i].column.type);
            at = json_string_write(key_write(at, results, i), (struct span){type, strlen(type)});
        }
        *at++ = '}';
    }
    return stpcpy(stpcpy(at, ","), fields->text + 1);
}

static enum status result_add(const struct query_results *results, size_t index, char *room, struct reply *reply,
                              struct error *error)
{
    const struct query_result *result = &results->items[index];
    char *after = key_write(stpcpy(room, index == 0 ? "{\"result\":" : ""), results, index), *end = after;
    if (index + 1 == results->count)
        end = rest_write(stpcpy(after, results->is_single ? "" : "}"), results, &reply->fields);
    struct writer_options options = {
        .output = OUTPUT_JSON,
        .before = {room, (size_t)(after - room)},
        .after = {after, (size_t)(end - after)},
        .nulls = result->column.nulls,
        .column = result->column.type.kind == COLUMN_NUMBER ? NULL : &result->column,
    };
    return reply_writer_add(&(struct shaped_array){result->column.values, result->shape}, &options, reply, error);
}

enum status query_json_reply(const struct query_results *results, const char *store, struct reply *reply,
                             struct error *error)
{
    size_t size = reply->fields.size + STORE_NAME_MAX + MEMBER_ROOM;
    for (size_t i = 0; i < results->count; i++)
        size += 2 * (JSON_STRING_SIZE(strlen(results->items[i].column.name)) + MEMBER_ROOM);
    char *room = malloc(size);
    if (!room)
        return refuse_memory_for("the reply", error);
    if (store) {
        rest_write(json_string_write(stpcpy(room, "{\"name\":"), (struct span){store, strlen(store)}), results,
                   &reply->fields);
        reply->body = REPLY_DOCUMENT;
        reply->document = room;
        return STATUS_OK;
    }
    enum status status = STATUS_OK;
    reply->body = REPLY_VALUES;
    for (size_t i = 0; i < results->count && status == STATUS_OK; i++)
        status = result_add(results, i, room, reply, error);
    free(room);
    return status;
}
