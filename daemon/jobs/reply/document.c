#include "daemon/jobs/reply/document.h"

#include <stdbool.h>

#include "daemon/jobs/reply/memory_stream.h"
#include "daemon/no_memory.h"

enum status document_print(struct reply *reply, const char *content_type, document_printer *print, const void *subject,
                           struct error *error)
{
    FILE *stream = memory_stream_open(&reply->document);
    if (!stream)
        return refuse_memory_for("the reply", error);
    print(stream, subject);
    if (fclose(stream) != 0)
        return refuse_memory_for("the reply", error);
    reply->body = REPLY_DOCUMENT;
    reply->content_type = content_type;
    return STATUS_OK;
}

/* Jansson needs memory of its own to print, and the stream does not hear when it gets none. */
struct json_printing {
    const json_t *value;
    bool *whole;
};

static void json_print(FILE *stream, const void *subject)
{
    const struct json_printing *printing = subject;
    *printing->whole = json_dumpf(printing->value, stream, JSON_COMPACT) == 0;
    fputc('\n', stream);
}

enum status document_from_json(struct reply *reply, json_t *value, struct error *error)
{
    if (!value)
        return refuse_memory_for("the reply", error);
    bool whole = false;
    struct json_printing printing = {value, &whole};
    enum status status = document_print(reply, output_content_type(OUTPUT_JSON), json_print, &printing, error);
    json_decref(value);
    return status == STATUS_OK && !whole ? refuse_memory_for("the reply", error) : status;
}

json_t *document_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *document_merge(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}
