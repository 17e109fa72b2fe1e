#include "daemon/formats/arrow/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/formats/arrow/gather.h"
#include "daemon/formats/arrow/parts.h"
#include "daemon/formats/arrow/types.h"
#include "daemon/formats/spool.h"
#include "daemon/no_memory.h"

/* A file may have more columns than a table, if few are picked. */
#define MAX_FIELDS (16 * MAX_COLUMNS)
#define MAX_NAME_BYTES (32 << 20)

struct reading {
    struct table_builder *builder;
    struct helper helper;
    struct field *fields;
    size_t field_count, field_capacity, name_bytes;
};

/* ---- The columns ---- */

static enum status field_receive(struct reading *reading, const struct message *message, struct error *error)
{
    char format[MAX_FIELD_SIZE + 1] = "";
    if (message->kind != MESSAGE_FIELD || message->size > MAX_FIELD_SIZE)
        return helper_refuse(&reading->helper, error);
    if (helper_receive(&reading->helper, 0, format, message->size, error) != STATUS_OK)
        return error->status;
    size_t format_size = strlen(format);
    if (format_size == message->size)
        return helper_refuse(&reading->helper, error);
    reading->name_bytes += message->size;
    if (reading->field_count == MAX_FIELDS || reading->name_bytes > MAX_NAME_BYTES)
        return fail(error, STATUS_TOO_LARGE, "the file has over %d columns, or %d MiB of their names", MAX_FIELDS,
                    MAX_NAME_BYTES >> 20);
    if (reading->field_count == reading->field_capacity) {
        struct field *grown = reallocarray(reading->fields, 2 * reading->field_count + 16, sizeof *grown);
        if (!grown)
            return refuse_memory_for("the file", error);
        reading->fields = grown;
        reading->field_capacity = 2 * reading->field_count + 16;
    }
    struct field *field = &reading->fields[reading->field_count++];
    *field =
        (struct field){.name = strdup(format + format_size + 1), .all_null = strcmp(format, ARROW_FORMAT_NULL) == 0};
    field->decimal = *format == 'd';
    field->unreadable = arrow_type_parse(format, &field->type);
    return field->name ? STATUS_OK : refuse_memory_for("the file", error);
}

static enum status fields_receive(struct reading *reading, struct error *error)
{
    struct message message;
    enum status status = helper_next(&reading->helper, 0, &message, error);
    while (status == STATUS_OK && message.kind != MESSAGE_END) {
        status = field_receive(reading, &message, error);
        if (status == STATUS_OK)
            status = helper_next(&reading->helper, 0, &message, error);
    }
    return status;
}

static enum status field_declare(struct table_builder *builder, struct field *field, struct error *error)
{
    struct span name = {field->name, strlen(field->name)};
    if (field->unreadable)
        return table_builder_skip(builder, name, field->unreadable, error);
    enum status status = table_builder_declare(builder, name, &field->builder, error);
    if (status != STATUS_OK || !field->builder || field->all_null)
        return status;
    const struct column_type *demand = column_builder_demand(field->builder);
    if (field->decimal && demand && dtype_table[demand->dtype].kind != KIND_FLOAT)
        field->type = column_type_string();
    return column_builder_set_type(field->builder, &field->type, error);
}

/* As in text: by its name, then by that in any letter case, then by its index. SIZE_MAX if there is none. */
static size_t field_find(const struct reading *reading, const char *column)
{
    if (!column)
        return reading->field_count == 1 ? 0 : SIZE_MAX;
    for (int caseless = 0; caseless <= 1; caseless++)
        for (size_t i = 0; i < reading->field_count; i++)
            if ((caseless ? strcasecmp : strcmp)(reading->fields[i].name, column) == 0)
                return i;
    bool digits = *column && span_has_only((struct span){column, strlen(column)}, "0123456789");
    return digits ? strtoul(column, NULL, 10) : SIZE_MAX;
}

static enum status refuse_pick(const struct reading *reading, const char *column, struct error *error)
{
    char names[300] = "";
    size_t size = 0, listed = 0;
    for (; listed < reading->field_count && size < sizeof names - 50; listed++)
        size += (size_t)snprintf(names + size, sizeof names - size, "%s\"%.40s\"", listed ? ", " : "",
                                 reading->fields[listed].name);
    const char *more = listed < reading->field_count ? " and more" : "";
    if (column)
        return fail(error, STATUS_INVALID, "the file has no column \"%.80s\"; it has %s%s", column, names, more);
    return fail(error, STATUS_INVALID,
                "the file has %zu columns; store it under /v1/tables, or pick one with column=NAME from %s%s",
                reading->field_count, names, more);
}

/* An array route reads only the column that it picks. */
static enum status fields_declare(struct reading *reading, const struct body_options *options, struct error *error)
{
    if (options->wants_table) {
        enum status status = STATUS_OK;
        for (size_t i = 0; i < reading->field_count && status == STATUS_OK; i++)
            status = field_declare(reading->builder, &reading->fields[i], error);
        return status;
    }
    size_t index = field_find(reading, options->text.column);
    if (index >= reading->field_count)
        return refuse_pick(reading, options->text.column, error);
    struct field *field = &reading->fields[index];
    if (field->unreadable)
        return fail(error, STATUS_INVALID, "the column \"%.80s\" cannot be read, since it is %s", field->name,
                    field->unreadable);
    if (field->type.kind != COLUMN_NUMBER)
        return fail(error, STATUS_INVALID, "the column \"%.80s\" is a %s, and an array holds numbers; use /v1/query",
                    field->name, column_type_name(&field->type));
    return field_declare(reading->builder, field, error);
}

/* ---- A file ---- */

/* The helper has its turn to give up first, since this host needs a new one for its own part. */
static enum status parts_read(struct reading *reading, const struct shared_source *shared,
                              const struct field_selection *selection, struct error *error)
{
    helper_close(&reading->helper);
    reading->helper = (struct helper){0};
    enum status status = arrow_parts_read(shared, table_builder_plan(reading->builder), selection, error);
    return status == STATUS_CONFLICT ? selection_read_again(selection, 0, selection->rows, error) : status;
}

static enum status table_read(struct table_builder *builder, const struct body_options *options, int descriptor,
                              uint64_t *rows, struct error *error)
{
    struct field_selection selection = {options->format, descriptor, options->length, .timeout = options->timeout};
    struct reading reading = {.builder = builder};
    const struct array_plan *plan = table_builder_plan(builder);
    bool shared = options->shared && options->format == FORMAT_PARQUET;
    enum status status = selection_open_helper(&selection, &reading.helper, error);
    if (status == STATUS_OK)
        status = fields_receive(&reading, error);
    if (status == STATUS_OK)
        status = fields_declare(&reading, options, error);
    selection.fields = reading.fields;
    selection.field_count = reading.field_count;
    if (status == STATUS_OK)
        status = selection_ask(&selection, &reading.helper, shared, error);
    *rows = selection.rows;
    if (status == STATUS_OK)
        status = table_builder_check(builder, *rows, error);
    if (status == STATUS_OK && shared && *rows > 0 && hosts_are_needed(plan->engine, plan->placement.ranks))
        status = parts_read(&reading, options->shared, &selection, error);
    else if (status == STATUS_OK)
        status = pieces_gather(&reading.helper, reading.fields, reading.field_count, *rows, error);
    helper_close(&reading.helper);
    for (size_t i = 0; i < reading.field_count; i++)
        free(reading.fields[i].name);
    free(reading.fields);
    return status;
}

/* ---- A body ---- */

struct body_spool {
    struct table_builder *builder;
    const struct body_options *options;
    struct spool spool;
};

static enum status body_spool_begin(struct table_builder *builder, const struct body_options *options, void **reader,
                                    struct error *error)
{
    struct body_spool *body = *reader = malloc(sizeof *body);
    if (!body)
        return refuse_memory_for("the file", error);
    *body = (struct body_spool){.builder = builder, .options = options};
    return STATUS_OK;
}

static enum status body_spool_feed(void *reader, struct span chunk, struct error *error)
{
    return spool_write(&((struct body_spool *)reader)->spool, chunk, error);
}

static enum status body_spool_finish(void *reader, uint64_t *rows, struct error *error)
{
    struct body_spool *body = reader;
    struct body_options options = *body->options;
    options.length = body->spool.size;
    enum status status = spool_flush(&body->spool, error);
    return status == STATUS_OK ? table_read(body->builder, &options, body->spool.descriptor, rows, error) : status;
}

static uint64_t body_spool_held(const void *reader)
{
    return ((const struct body_spool *)reader)->spool.tail_capacity;
}

static struct spool *body_spool_of(void *reader)
{
    return &((struct body_spool *)reader)->spool;
}

static void body_spool_close(void *reader)
{
    spool_close(&((struct body_spool *)reader)->spool);
    free(reader);
}

const struct table_format arrow_table_format = {
    body_spool_begin, body_spool_feed, body_spool_finish, body_spool_held, body_spool_of, body_spool_close, table_read,
};
