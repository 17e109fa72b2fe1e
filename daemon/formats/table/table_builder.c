#include "daemon/formats/table/table_builder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/formats/memory_limit.h"
#include "daemon/formats/table/column_choice.h"
#include "daemon/formats/utf8.h"
#include "daemon/no_memory.h"

/* The columns' buffers share these bytes. Each has room for a value and a null of so many rows at most. */
#define BUFFER_BYTES ((size_t)128 << 20)
#define BUFFER_ROWS ((size_t)128 << 10)

/* Of a source, with those that `columns` leaves out. */
#define MAX_SOURCE_COLUMNS ((uint32_t)1 << 20)

/* With room for a number that makes it unique. */
#define NAME_SIZE (MAX_COLUMN_NAME + 32)

struct table_builder {
    struct array_plan plan;
    struct table *schema;
    struct column_choice choice;
    struct dictionary *declared; /* every name of the source */
    uint32_t *repeats;           /* for each of those, the last number that a namesake got */
    /* In the order of the schema or of `columns`, with NULL for one that has not come; else in the source's. */
    struct column_builder **columns;
    size_t column_count, declared_count;
    struct skipped_column *skipped;
    size_t skipped_count;
};

/* Gives a list of `count` items room for one more, by doubling. NULL without memory. */
static void *list_grow(void *list, size_t count, size_t size)
{
    return (count & (count - 1)) == 0 ? reallocarray(list, 2 * count + 1, size) : list;
}

/* The names that the table must have, or NULL if it takes what comes. */
static const struct dictionary *required_names(const struct table_builder *builder)
{
    return builder->schema ? builder->schema->names : builder->choice.kept;
}

enum status table_builder_open(struct engine *engine, const struct table_options *options,
                               struct table_builder **opened, struct error *error)
{
    struct table_builder *builder = malloc(sizeof *builder);
    if (!builder)
        return refuse_memory_for("a table", error);
    *builder = (struct table_builder){.plan = {engine, BUFFER_ROWS, .rows = COUNT_UNKNOWN}, .schema = options->schema};
    enum status status = column_choice_parse(options, &builder->choice, error);
    if (status == STATUS_OK)
        status = dictionary_create(&builder->declared, error);
    if (status == STATUS_OK && required_names(builder)) {
        size_t count = dictionary_count(required_names(builder));
        builder->columns = calloc(count + 1, sizeof(struct column_builder *));
        builder->column_count = builder->columns ? count : 0;
        status = builder->columns ? STATUS_OK : refuse_memory_for("a table", error);
    }
    if (status == STATUS_OK)
        *opened = builder;
    else
        table_builder_close(builder);
    return status;
}

void table_builder_close(struct table_builder *builder)
{
    if (!builder)
        return;
    for (size_t i = 0; i < builder->column_count; i++)
        column_builder_close(builder->columns[i]);
    for (size_t i = 0; i < builder->skipped_count; i++) {
        free(builder->skipped[i].name);
        free(builder->skipped[i].reason);
    }
    free((void *)builder->columns);
    free(builder->skipped);
    free(builder->repeats);
    dictionary_release(builder->declared);
    column_choice_release(&builder->choice);
    free(builder);
}

const struct array_plan *table_builder_plan(const struct table_builder *builder)
{
    return &builder->plan;
}

uint64_t table_builder_held(const struct table_builder *builder)
{
    uint64_t bytes = dictionary_held(builder->declared);
    for (size_t i = 0; i < builder->column_count; i++)
        bytes += builder->columns[i] ? column_builder_held(builder->columns[i]) : 0;
    return bytes;
}

/* ---- Declarations ---- */

static enum status name_check(struct span name, uint32_t position, struct error *error)
{
    if (position == MAX_SOURCE_COLUMNS)
        return fail(error, STATUS_INVALID, "the data has more than %u columns; send fewer", MAX_SOURCE_COLUMNS);
    if (name.size > MAX_COLUMN_NAME)
        return fail(error, STATUS_INVALID, "the name of column %u, \"%.*s\", has more than %d bytes; rename it",
                    position + 1, QUOTED(name), MAX_COLUMN_NAME);
    if (!utf8_is_valid(name))
        return fail(error, STATUS_INVALID,
                    "the name of column %u, \"%.*s\", is not UTF-8; for text in another encoding add charset, such as "
                    "charset=windows-1252",
                    position + 1, QUOTED(name));
    if (name.size > 0 && memchr(name.start, '\0', name.size))
        return fail(error, STATUS_INVALID, "the name of column %u holds a NUL; rename it", position + 1);
    return STATUS_OK;
}

/* Replaces the name by one that no earlier column has, in `room`. */
static enum status name_declare(struct table_builder *builder, struct span *name, char room[NAME_SIZE],
                                struct error *error)
{
    uint32_t position = dictionary_count(builder->declared);
    if (name_check(*name, position, error) != STATUS_OK)
        return error->status;
    uint32_t *repeats = list_grow(builder->repeats, position, sizeof *repeats);
    if (!repeats)
        return refuse_memory_for("a table", error);
    builder->repeats = repeats;
    repeats[position] = 0;
    size_t size = name->size > 0 ? (size_t)snprintf(room, NAME_SIZE, "%.*s", (int)name->size, name->start)
                                 : (size_t)snprintf(room, NAME_SIZE, "Unnamed: %u", position);
    *name = (struct span){room, size};
    int32_t code, namesake = dictionary_find(builder->declared, *name);
    while (namesake >= 0 && dictionary_find(builder->declared, *name) >= 0)
        name->size = size + (size_t)snprintf(room + size, NAME_SIZE - size, ".%u", ++repeats[namesake]);
    return dictionary_add(builder->declared, *name, &code, error);
}

static bool names_have(const struct dictionary *names, struct span name)
{
    return names && dictionary_find(names, name) >= 0;
}

/* What the schema skipped is passed over, so that a table takes more of the file that it came from. */
static bool is_left_out(const struct table_builder *builder, struct span name)
{
    for (size_t i = 0; builder->schema && i < builder->schema->skipped_count; i++)
        if (span_is(name, builder->schema->skipped[i].name))
            return true;
    return builder->choice.kept && !names_have(builder->choice.kept, name);
}

static struct type_demand demand_find(const struct table_builder *builder, struct span name)
{
    if (builder->schema)
        return (struct type_demand){.given = true, .type = table_find(builder->schema, name)->type};
    int32_t code = builder->choice.typed ? dictionary_find(builder->choice.typed, name) : -1;
    return code < 0 ? (struct type_demand){0} : builder->choice.demands[code];
}

static enum status room_check(const struct table_builder *builder, struct error *error)
{
    if (builder->declared_count + builder->skipped_count < MAX_COLUMNS)
        return STATUS_OK;
    return fail(error, STATUS_INVALID, "the data has more than %d columns; choose some with columns=a,b", MAX_COLUMNS);
}

static enum status place_find(struct table_builder *builder, struct span name, size_t *place, struct error *error)
{
    if (required_names(builder)) {
        int32_t code = dictionary_find(required_names(builder), name);
        *place = (size_t)code;
        if (code >= 0)
            return STATUS_OK;
        struct error cause;
        (void)column_refuse_unknown(required_names(builder), name, &cause);
        return fail(error, STATUS_INVALID, "the rows do not match the table, in which %s", cause.detail);
    }
    struct column_builder **columns =
        list_grow((void *)builder->columns, builder->column_count, sizeof(struct column_builder *));
    if (!columns)
        return refuse_memory_for("a table", error);
    builder->columns = columns;
    *place = builder->column_count++;
    columns[*place] = NULL;
    return STATUS_OK;
}

enum status table_builder_declare(struct table_builder *builder, struct span name, struct column_builder **column,
                                  struct error *error)
{
    char room[NAME_SIZE];
    size_t place = 0;
    *column = NULL;
    enum status status = name_declare(builder, &name, room, error);
    if (status != STATUS_OK || is_left_out(builder, name))
        return status;
    if (room_check(builder, error) != STATUS_OK || place_find(builder, name, &place, error) != STATUS_OK)
        return error->status;
    struct type_demand demand = demand_find(builder, name);
    builder->declared_count++;
    builder->plan.buffer_limit = MIN(BUFFER_ROWS, BUFFER_BYTES / (sizeof(union wide) + 1) / builder->declared_count);
    status = column_builder_open(&builder->plan, name, &demand, column, error);
    builder->columns[place] = *column;
    return status;
}

enum status table_builder_skip(struct table_builder *builder, struct span name, const char *reason, struct error *error)
{
    char room[NAME_SIZE];
    enum status status = name_declare(builder, &name, room, error);
    if (status != STATUS_OK || is_left_out(builder, name))
        return status;
    if (required_names(builder) || names_have(builder->choice.typed, name))
        return fail(error, STATUS_INVALID, "the column \"%.*s\" cannot be read, since it is %s", QUOTED(name), reason);
    if (room_check(builder, error) != STATUS_OK)
        return error->status;
    struct skipped_column *skipped = list_grow(builder->skipped, builder->skipped_count, sizeof *skipped);
    if (!skipped)
        return refuse_memory_for("a table", error);
    builder->skipped = skipped;
    skipped += builder->skipped_count++;
    *skipped = (struct skipped_column){strdup(room), strdup(reason)};
    return skipped->name && skipped->reason ? STATUS_OK : refuse_memory_for("a table", error);
}

/* ---- The end ---- */

static enum status names_check(const struct table_builder *builder, const struct dictionary *names,
                               const char *parameter, struct error *error)
{
    for (uint32_t code = 0; names && code < dictionary_count(names); code++) {
        struct span name = dictionary_text(names, (int32_t)code);
        struct error cause;
        if (names_have(builder->declared, name))
            continue;
        (void)column_refuse_unknown(builder->declared, name, &cause);
        return fail(error, STATUS_INVALID, "%s does not match the data, in which %s", parameter, cause.detail);
    }
    return STATUS_OK;
}

static uint64_t row_bytes(const struct table_builder *builder)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < builder->column_count; i++)
        bytes += column_builder_row_bytes(builder->columns[i]);
    return bytes;
}

enum status table_builder_check(struct table_builder *builder, uint64_t rows, struct error *error)
{
    if (names_check(builder, builder->choice.kept, "columns", error) != STATUS_OK ||
        names_check(builder, builder->choice.typed, "types", error) != STATUS_OK)
        return error->status;
    for (size_t i = 0; i < builder->column_count; i++)
        if (!builder->columns[i])
            return fail(error, STATUS_INVALID,
                        "the rows lack the column \"%.*s\"; send every column of the table, with null for no value",
                        QUOTED(dictionary_text(required_names(builder), (int32_t)i)));
    struct array_plan *plan = &builder->plan;
    if (rows == COUNT_UNKNOWN || rows == plan->rows)
        return STATUS_OK;
    uint64_t limit = MIN(memory_limit_total(plan->engine), INT64_MAX);
    if (rows > limit / MAX(row_bytes(builder), 1))
        return fail(error, STATUS_OUT_OF_MEMORY,
                    "the data has %" PRIu64 " rows, which do not fit the ranks' memory-limit, %" PRIu64
                    " bytes in all; choose fewer columns with columns=a,b, or raise it",
                    rows, limit);
    plan->rows = rows;
    plan->placement = placement_choose(plan->engine, rows, row_bytes(builder));
    return STATUS_OK;
}

/* A source with no rows may name no columns either, as an empty list of records does. */
static enum status implied_declare(struct table_builder *builder, struct error *error)
{
    const struct dictionary *names = required_names(builder) ? required_names(builder) : builder->choice.typed;
    if (!names)
        return fail(error, STATUS_INVALID,
                    "the data has no columns; send some, or name those of an empty table with types=a:i64,b:string");
    enum status status = STATUS_OK;
    struct column_builder *column;
    for (uint32_t code = 0; code < dictionary_count(names) && status == STATUS_OK; code++)
        status = table_builder_declare(builder, dictionary_text(names, (int32_t)code), &column, error);
    return status;
}

static enum status lengths_check(const struct table_builder *builder, uint64_t rows, struct error *error)
{
    for (size_t i = 0; i < builder->column_count; i++)
        if (column_builder_rows(builder->columns[i]) != rows)
            return fail(error, STATUS_INVALID,
                        "the column \"%.80s\" has %" PRIu64 " rows, but the table has %" PRIu64
                        "; give all columns one length",
                        column_builder_name(builder->columns[i]), column_builder_rows(builder->columns[i]), rows);
    return STATUS_OK;
}

enum status table_builder_finish(struct table_builder *builder, uint64_t rows, struct table **table,
                                 struct error *error)
{
    enum status status =
        dictionary_count(builder->declared) == 0 && rows == 0 ? implied_declare(builder, error) : STATUS_OK;
    if (status == STATUS_OK)
        status = table_builder_check(builder, rows, error);
    if (status == STATUS_OK)
        status = lengths_check(builder, rows, error);
    /* No rows take no memory, so that a table can be trimmed when the ranks are full. */
    if (status == STATUS_OK && builder->schema && rows == 0)
        return table_copy_schema(builder->schema, table, error);
    struct table_parts parts = {rows, builder->column_count, builder->skipped_count, .skipped = builder->skipped};
    struct table *made = NULL;
    if (status == STATUS_OK)
        status = table_begin(builder->plan.engine, &parts, &made, error);
    for (size_t i = 0; i < builder->column_count && status == STATUS_OK; i++)
        status = column_builder_finish(builder->columns[i], &builder->plan.placement, &made->columns[i], error);
    return table_complete(made, status, table, error);
}
