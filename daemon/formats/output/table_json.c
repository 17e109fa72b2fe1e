/* The text comes in parts: each column's values, each column's type, and the end. One part is held at a time. */
#include "daemon/formats/output/table_json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/formats/output/json_string.h"
#include "daemon/formats/output/writer.h"
#include "daemon/no_memory.h"

/* About what the writer of one column takes. */
#define HELD_BYTES ((uint64_t)2 << 20)

struct table_json {
    struct table *table;
    size_t parts_begun;
    struct span unsent;    /* of `text` */
    struct writer *values; /* what follows that, or NULL */
    char text[JSON_STRING_SIZE(MAX_COLUMN_NAME) + 128 + MAX_RANKS * sizeof "\"gpu63\","];
};

static char *key_write(char *at, const struct table *table, size_t index, const char *opening)
{
    const char *name = table->columns[index].name;
    at = stpcpy(at, index == 0 ? opening : ",");
    return stpcpy(json_string_write(at, (struct span){name, strlen(name)}), ":");
}

static char *ending_write(char *at, const struct table *table)
{
    at += sprintf(at, "%s},\"rows\":%" PRIu64 ",\"count\":%" PRIu64 ",\"devices\":[",
                  table->column_count > 0 ? "" : "{\"result\":{},\"dtype\":{", table->rows, table->rows);
    rank_set ranks = table_ranks(table);
    FOR_RANKS (rank, ranks)
        at += sprintf(at, "%s\"%s\"", at[-1] == '[' ? "" : ",", engine_describe_rank(table->engine, rank).name);
    return stpcpy(at, "]}\n");
}

static enum status part_begin(struct table_json *json, struct error *error)
{
    const struct table *table = json->table;
    size_t part = json->parts_begun++, count = table->column_count;
    enum status status = STATUS_OK;
    char *end = json->text;
    if (part < count) {
        const struct column *column = &table->columns[part];
        struct writer_options options = {.output = OUTPUT_JSON, .nulls = column->nulls, .column = column};
        end = key_write(end, table, part, "{\"result\":{");
        status = writer_open(&(struct shaped_array){column->values, shape_flat(table->rows)}, &options, &json->values,
                             error);
    } else if (part < 2 * count) {
        end = key_write(end, table, part - count, "},\"dtype\":{");
        end += sprintf(end, "\"%s\"", column_type_name(&table->columns[part - count].type));
    } else {
        end = ending_write(end, table);
    }
    json->unsent = (struct span){json->text, (size_t)(end - json->text)};
    return status;
}

static enum status on_read(void *context, char *buffer, size_t capacity, size_t *size, struct error *error)
{
    struct table_json *json = context;
    *size = 0;
    if (json->unsent.size == 0 && json->values) {
        enum status status = writer_read(json->values, buffer, capacity, size, error);
        if (status != STATUS_OK || *size > 0)
            return status;
        writer_close(json->values);
        json->values = NULL;
    }
    if (json->unsent.size == 0 && json->parts_begun <= 2 * json->table->column_count &&
        part_begin(json, error) != STATUS_OK)
        return error->status;
    *size = MIN(capacity, json->unsent.size);
    memcpy(buffer, json->unsent.start, *size);
    json->unsent = span_after(json->unsent, *size);
    return STATUS_OK;
}

static void on_close(void *context)
{
    struct table_json *json = context;
    writer_close(json->values);
    table_release(json->table);
    free(json);
}

enum status json_producer_open(struct table *table, struct producer *producer, struct error *error)
{
    struct table_json *json = calloc(1, sizeof *json);
    if (!json)
        return refuse_memory_for("the reply", error);
    json->table = table_retain(table);
    *producer = (struct producer){on_read, on_close, json, HELD_BYTES};
    return STATUS_OK;
}
