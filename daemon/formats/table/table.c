#include "daemon/formats/table/table.h"

#include <stdlib.h>

#include "daemon/no_memory.h"
#include "daemon/spelling.h"

/* A table's arrays by number: each column's values, and then its nulls, which may be NULL. */
static struct array **array_at(const struct table *table, size_t index)
{
    struct column *column = &table->columns[index / 2];
    return index % 2 == 0 ? &column->values : &column->nulls;
}

static uint64_t row_bytes(const struct table *table)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < table->column_count; i++)
        bytes += dtype_table[table->columns[i].type.dtype].bytes + (table->columns[i].nulls != NULL);
    return bytes;
}

/* ---- Making one ---- */

enum status table_begin(struct engine *engine, const struct table_parts *parts, struct table **begun,
                        struct error *error)
{
    struct table *table = calloc(1, sizeof *table + parts->column_count * sizeof *table->columns +
                                        parts->skipped_count * sizeof *table->skipped);
    if (!table)
        return refuse_memory_for("a table", error);
    *table = (struct table){engine, parts->rows, parts->column_count, parts->skipped_count, .references = 1};
    table->columns = (struct column *)(table + 1);
    table->skipped = (struct skipped_column *)(table->columns + table->column_count);
    for (size_t i = 0; i < table->skipped_count; i++) {
        table->skipped[i] = (struct skipped_column){strdup(parts->skipped[i].name), strdup(parts->skipped[i].reason)};
        if (!table->skipped[i].name || !table->skipped[i].reason) {
            table_release(table);
            return refuse_memory_for("a table", error);
        }
    }
    *begun = table;
    return STATUS_OK;
}

static enum status names_index(struct table *table, struct error *error)
{
    enum status status = dictionary_create(&table->names, error);
    for (size_t i = 0; i < table->column_count && status == STATUS_OK; i++) {
        struct span name = {table->columns[i].name, strlen(table->columns[i].name)};
        int32_t code;
        if (name.size == 0 || name.size > MAX_COLUMN_NAME)
            return fail(error, STATUS_INVALID, "the name of the column \"%.*s\" must have 1 to %d bytes; rename it",
                        QUOTED(name), MAX_COLUMN_NAME);
        status = dictionary_add(table->names, name, &code, error);
        if (status == STATUS_OK && (size_t)code < i)
            return fail(error, STATUS_INVALID, "two columns are named \"%.*s\"; rename one", QUOTED(name));
    }
    return status;
}

static void empty_nulls_drop(struct table *table)
{
    for (struct column *column = table->columns; column < table->columns + table->column_count; column++)
        if (column->null_count == 0) {
            array_release(column->nulls);
            column->nulls = NULL;
        }
}

static enum status array_place(const struct table *table, struct array **array, const struct placement *placement,
                               struct error *error)
{
    if (!*array || array_lies_at(*array, placement))
        return STATUS_OK;
    struct array *old = *array, *placed = NULL;
    enum status status = array_allocate(table->engine, array_dtype(old), placement, &placed, error);
    if (status != STATUS_OK)
        return status;
    *array = placed;
    status = array_copy(placed, 0, old, 0, table->rows, error);
    array_release(old);
    return status;
}

/* They all follow the first of those that are spread widest. */
static enum status arrays_align(struct table *table, struct error *error)
{
    struct placement placement = {0};
    for (size_t i = 0; i < table->column_count; i++)
        if (rank_set_count(array_ranks(table->columns[i].values)) > rank_set_count(placement.ranks))
            placement = array_placement(table->columns[i].values);
    if (!placement.ranks)
        placement = placement_choose(table->engine, table->rows, row_bytes(table));
    enum status status = STATUS_OK;
    for (size_t i = 0; i < 2 * table->column_count && status == STATUS_OK; i++)
        status = array_place(table, array_at(table, i), &placement, error);
    return status;
}

enum status table_charge(struct table *table, struct error *error)
{
    uint64_t bytes = table->column_count * sizeof *table->columns + 2 * dictionary_held(table->names);
    for (size_t i = 0; i < table->skipped_count; i++)
        bytes += sizeof *table->skipped + strlen(table->skipped[i].name) + strlen(table->skipped[i].reason);
    enum status status = table->charge ? STATUS_OK : array_reserve(table->engine, bytes, &table->charge, error);
    for (size_t i = 0; i < table->column_count && status == STATUS_OK; i++)
        if (table->columns[i].dictionary)
            status = dictionary_charge(table->columns[i].dictionary, table->engine, error);
    return status;
}

void table_discharge(struct table *table)
{
    array_release(table->charge);
    table->charge = NULL;
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].dictionary)
            dictionary_discharge(table->columns[i].dictionary);
}

static enum status table_hand_over(struct table *table, enum status status, struct table **made)
{
    if (status == STATUS_OK)
        *made = table;
    else
        table_release(table);
    return status;
}

enum status table_complete(struct table *table, enum status so_far, struct table **completed, struct error *error)
{
    enum status status = so_far == STATUS_OK ? names_index(table, error) : so_far;
    if (status == STATUS_OK) {
        empty_nulls_drop(table);
        status = arrays_align(table, error);
    }
    if (status == STATUS_OK)
        status = table_charge(table, error);
    return table_hand_over(table, status, completed);
}

enum status table_create(struct engine *engine, const struct table_parts *parts, struct table **created,
                         struct error *error)
{
    if (parts->column_count > MAX_COLUMNS)
        return fail(error, STATUS_INVALID, "a table has at most %d columns, not %zu", MAX_COLUMNS, parts->column_count);
    struct table *table = NULL;
    enum status status = table_begin(engine, parts, &table, error);
    for (size_t i = 0; i < parts->column_count && status == STATUS_OK; i++) {
        struct column *column = &table->columns[i];
        status = column_copy(&parts->columns[i], parts->columns[i].name, column, error);
        if (status == STATUS_OK)
            status = column_count_nulls(column, 0, table->rows, &column->null_count, error);
    }
    return table_complete(table, status, created, error);
}

/* ---- Views, which take no memory of the ranks ---- */

static enum status view_begin(const struct table *table, uint64_t rows, struct dictionary *names, struct table **view,
                              struct error *error)
{
    struct table_parts parts = {rows, dictionary_count(names), table->skipped_count, .skipped = table->skipped};
    enum status status = table_begin(table->engine, &parts, view, error);
    if (status == STATUS_OK)
        (*view)->names = dictionary_retain(names);
    return status;
}

static enum status column_slice(const struct column *column, uint64_t first, uint64_t count, struct column *slice,
                                struct error *error)
{
    struct column bare = *column;
    bare.values = bare.nulls = NULL;
    enum status status = column_copy(&bare, column->name, slice, error);
    if (status == STATUS_OK)
        status = array_slice(column->values, first, count, &slice->values, error);
    if (status == STATUS_OK)
        status = column_count_nulls(column, first, count, &slice->null_count, error);
    if (status == STATUS_OK && slice->null_count > 0)
        status = array_slice(column->nulls, first, count, &slice->nulls, error);
    return status;
}

enum status table_slice(struct table *table, uint64_t first, uint64_t count, struct table **slice, struct error *error)
{
    if (count == table->rows) {
        *slice = table_retain(table);
        return STATUS_OK;
    }
    struct table *made = NULL;
    enum status status = view_begin(table, count, table->names, &made, error);
    for (size_t i = 0; i < table->column_count && status == STATUS_OK; i++)
        status = column_slice(&table->columns[i], first, count, &made->columns[i], error);
    return table_hand_over(made, status, slice);
}

enum status table_project(struct table *table, struct dictionary *names, struct table **projected, struct error *error)
{
    struct table *made = NULL;
    enum status status = view_begin(table, table->rows, names, &made, error);
    for (uint32_t i = 0; i < dictionary_count(names) && status == STATUS_OK; i++) {
        const struct column *column;
        status = table_require(table, dictionary_text(names, (int32_t)i), &column, error);
        if (status == STATUS_OK)
            status = column_copy(column, column->name, &made->columns[i], error);
    }
    return table_hand_over(made, status, projected);
}

enum status table_copy_schema(struct table *table, struct table **schema, struct error *error)
{
    struct table *made = NULL;
    enum status status = view_begin(table, 0, table->names, &made, error);
    for (size_t i = 0; i < table->column_count && status == STATUS_OK; i++) {
        const struct column *column = &table->columns[i];
        status = column_copy(&(struct column){.type = column->type}, column->name, &made->columns[i], error);
    }
    return table_hand_over(made, status, schema);
}

/* ---- Holding one ---- */

struct table *table_retain(struct table *table)
{
    table->references++;
    return table;
}

void table_release(struct table *table)
{
    if (!table || --table->references > 0)
        return;
    for (size_t i = 0; i < table->column_count; i++)
        column_release(&table->columns[i]);
    for (size_t i = 0; i < table->skipped_count; i++) {
        free(table->skipped[i].name);
        free(table->skipped[i].reason);
    }
    dictionary_release(table->names);
    array_release(table->charge);
    free(table);
}

static void memory_visit(struct table *table, void (*on_array)(struct array *),
                         void (*on_dictionary)(struct dictionary *))
{
    on_array(table->charge);
    for (struct column *column = table->columns; column < table->columns + table->column_count; column++) {
        on_array(column->values);
        on_array(column->nulls);
        if (column->dictionary)
            on_dictionary(column->dictionary);
    }
}

void table_pin(struct table *table)
{
    memory_visit(table, array_pin, dictionary_pin);
}

void table_unpin(struct table *table)
{
    memory_visit(table, array_unpin, dictionary_unpin);
}

/* ---- Looking at one ---- */

const struct column *table_find(const struct table *table, struct span name)
{
    int32_t index = dictionary_find(table->names, name);
    return index < 0 ? NULL : &table->columns[index];
}

enum status table_require(const struct table *table, struct span name, const struct column **column,
                          struct error *error)
{
    *column = table_find(table, name);
    if (*column)
        return STATUS_OK;
    for (size_t i = 0; i < table->skipped_count; i++)
        if (span_is(name, table->skipped[i].name))
            return fail(error, STATUS_INVALID, "the column \"%.*s\" was skipped, since it is %s", QUOTED(name),
                        table->skipped[i].reason);
    return column_refuse_unknown(table->names, name, error);
}

enum status column_refuse_unknown(const struct dictionary *names, struct span name, struct error *error)
{
    struct span nearest = {0};
    unsigned least = 0;
    for (uint32_t code = 0; code < dictionary_count(names); code++) {
        struct span known = dictionary_text(names, (int32_t)code);
        char lower[SPELLING_COMPARED + 1] = "";
        for (size_t i = 0; i < known.size && i < SPELLING_COMPARED; i++)
            lower[i] = (char)tolower((unsigned char)known.start[i]);
        unsigned distance = spelling_distance(name.start, name.size, lower);
        if (!nearest.start || distance < least)
            nearest = known, least = distance;
    }
    if (!nearest.start)
        return fail(error, STATUS_INVALID, "there is no column \"%.*s\", nor any other", QUOTED(name));
    return fail(error, STATUS_INVALID, "there is no column \"%.*s\"; the nearest is \"%.*s\"", QUOTED(name),
                QUOTED(nearest));
}

uint64_t table_bytes(const struct table *table)
{
    return table->rows * row_bytes(table);
}

rank_set table_ranks(const struct table *table)
{
    return table->column_count > 0 ? array_ranks(table->columns[0].values) : 0;
}
