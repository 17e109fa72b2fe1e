#include "daemon/formats/table/table_append.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/formats/table/row_reader.h"
#include "daemon/no_memory.h"

/* A dictionary with more texts than twice the rows starts afresh, once it has so many more, or so many bytes. */
#define UNUSED_TEXTS 1024
#define SMALL_DICTIONARY_BYTES ((uint64_t)64 << 10)

static enum status schemas_compare(const struct table *table, const struct table *more, struct error *error)
{
    bool same = table->column_count == more->column_count;
    for (size_t i = 0; same && i < table->column_count; i++)
        same = strcmp(table->columns[i].name, more->columns[i].name) == 0 &&
               column_type_equal(&table->columns[i].type, &more->columns[i].type);
    if (same)
        return STATUS_OK;
    return fail(error, STATUS_CONFLICT,
                "the table was replaced by one with other columns while the rows arrived; send them again");
}

/* ---- Codes ---- */

/* `map` has each of the column's codes in the dictionary plus 1, or 0 until it is needed. */
static enum status batch_recode(const struct row_reader *reader, uint32_t *map, struct dictionary *dictionary,
                                struct error *error)
{
    int32_t *codes = reader->batches->values;
    const uint8_t *nulls = reader->batches->nulls;
    for (size_t i = 0; i < reader->count; i++) {
        int32_t old = codes[i];
        if (nulls && nulls[i])
            continue;
        if (map[old] > 0)
            codes[i] = (int32_t)(map[old] - 1);
        else if (dictionary_add(dictionary, dictionary_text(reader->columns->dictionary, old), &codes[i], error) ==
                 STATUS_OK)
            map[old] = (uint32_t)codes[i] + 1;
        else
            return error->status;
    }
    return STATUS_OK;
}

/* The column's rows as codes of another dictionary, which gains the texts that it lacks. The caller releases *codes,
 * even after a failure. */
static enum status column_recode(struct engine *engine, const struct column *column, struct dictionary *dictionary,
                                 struct array **codes, struct error *error)
{
    uint32_t *map = calloc(dictionary_count(column->dictionary) + (size_t)1, sizeof *map);
    if (!map)
        return refuse_memory_for("the append", error);
    struct row_reader reader;
    struct placement placement = array_placement(column->values);
    enum status status = row_reader_open(&reader, column, 1, array_count(column->values), error);
    if (status == STATUS_OK)
        status = array_allocate(engine, DTYPE_CODE, &placement, codes, error);
    while (status == STATUS_OK && (status = row_reader_next(&reader, error)) == STATUS_OK && reader.count > 0) {
        status = batch_recode(&reader, map, dictionary, error);
        if (status == STATUS_OK)
            status = array_write(*codes, reader.first, reader.count, reader.batches->values, error);
    }
    row_reader_close(&reader);
    free(map);
    return status;
}

/* `longer` comes in with the table's dictionary, and keeps it if the rows add nothing, since it may have been sorted.
 */
static enum status dictionary_merge(struct engine *engine, struct column *longer, const struct column *more,
                                    struct array **codes, struct error *error)
{
    struct dictionary *old = longer->dictionary, *extended = NULL;
    enum status status = dictionary_extend(old, &extended, error);
    if (status == STATUS_OK)
        status = column_recode(engine, more, extended, codes, error);
    bool grew = status == STATUS_OK && dictionary_count(extended) > dictionary_count(old);
    longer->dictionary = grew ? extended : old;
    dictionary_release(grew ? old : extended);
    return status;
}

static bool dictionary_is_wasteful(const struct dictionary *dictionary, uint64_t rows)
{
    uint32_t count = dictionary_count(dictionary);
    return count > 2 * rows &&
           (count > 2 * rows + UNUSED_TEXTS || dictionary_texts(dictionary).offsets[count] > SMALL_DICTIONARY_BYTES);
}

static enum status dictionary_restart(struct engine *engine, struct column *column, struct error *error)
{
    struct dictionary *fresh = NULL;
    struct array *codes = NULL;
    enum status status = dictionary_create(&fresh, error);
    if (status == STATUS_OK)
        status = column_recode(engine, column, fresh, &codes, error);
    dictionary_release(column->dictionary);
    array_release(column->values);
    column->dictionary = fresh;
    column->values = codes;
    return status;
}

/* ---- Arrays ---- */

/* The arrays to append, a pair for each column's values and one for its nulls if it will have any. */
struct pairs {
    size_t count;
    struct array **old, **more; /* references */
    struct array **longer;
};

static enum status zeros_read(void *context, uint64_t first, uint64_t count, void *values, struct error *error)
{
    (void)context, (void)first, (void)error;
    memset(values, 0, count);
    return STATUS_OK;
}

static enum status nulls_get(struct engine *engine, const struct column *column, enum lifetime lifetime,
                             struct array **nulls, struct error *error)
{
    if (column->nulls) {
        *nulls = array_retain(column->nulls);
        return STATUS_OK;
    }
    struct source zeros = {DTYPE_BOOL, array_count(column->values), .read = zeros_read};
    return array_from_source(engine, &zeros, lifetime, nulls, error);
}

/* Only the rows that go are looked at, since those that stay may be many. */
static enum status kept_nulls_count(const struct column *old, const struct column *more, uint64_t kept, uint64_t *count,
                                    struct error *error)
{
    uint64_t rows = array_count(old->values), dropped = rows + array_count(more->values) - kept, first = 0, second = 0;
    enum status status = column_count_nulls(old, 0, MIN(dropped, rows), &first, error);
    if (status == STATUS_OK)
        status = column_count_nulls(more, 0, dropped - MIN(dropped, rows), &second, error);
    *count = old->null_count + more->null_count - first - second;
    return status;
}

/* Gives the longer column all but its arrays. */
static enum status column_prepare(const struct table *table, const struct column *old, const struct column *more,
                                  struct column *longer, struct pairs *pairs, struct error *error)
{
    struct column bare = *old;
    bare.values = bare.nulls = NULL;
    if (!old->non_number[0])
        memcpy(bare.non_number, more->non_number, sizeof bare.non_number);
    size_t pair = pairs->count++;
    pairs->old[pair] = array_retain(old->values);
    bool has_codes = old->dictionary && array_count(more->values) > 0;
    if (!has_codes)
        pairs->more[pair] = array_retain(more->values);
    enum status status = column_copy(&bare, old->name, longer, error);
    if (status == STATUS_OK && has_codes)
        status = dictionary_merge(table->engine, longer, more, &pairs->more[pair], error);
    if (status == STATUS_OK)
        status = kept_nulls_count(old, more, table->rows, &longer->null_count, error);
    if (status != STATUS_OK || longer->null_count == 0)
        return status;
    pair = pairs->count++;
    status = nulls_get(table->engine, old, LIFETIME_STORED, &pairs->old[pair], error);
    return status == STATUS_OK ? nulls_get(table->engine, more, LIFETIME_REQUEST, &pairs->more[pair], error) : status;
}

static enum status columns_extend(const struct table *table, const struct table *more, struct table *longer,
                                  struct error *error)
{
    size_t most = 2 * table->column_count;
    struct array **arrays = calloc(3 * most + 1, sizeof(struct array *));
    if (!arrays)
        return refuse_memory_for("the append", error);
    struct pairs pairs = {0, arrays, arrays + most, arrays + 2 * most};
    enum status status = STATUS_OK;
    for (size_t i = 0; i < table->column_count && status == STATUS_OK; i++)
        status = column_prepare(longer, &table->columns[i], &more->columns[i], &longer->columns[i], &pairs, error);
    if (status == STATUS_OK && pairs.count > 0)
        status = columns_append(pairs.old, (const struct array *const *)pairs.more, pairs.count, longer->rows,
                                pairs.longer, error);
    for (size_t i = 0; i < table->column_count && status == STATUS_OK; i++) {
        longer->columns[i].values = *pairs.longer++;
        longer->columns[i].nulls = longer->columns[i].null_count > 0 ? *pairs.longer++ : NULL;
    }
    for (size_t i = 0; i < 2 * most; i++)
        array_release(arrays[i]);
    free((void *)arrays);
    return status;
}

enum status table_append(struct table *table, const struct table *more, uint64_t kept, struct table **longer,
                         bool *recoded, struct error *error)
{
    struct table_parts parts = {kept, table->column_count, table->skipped_count, .skipped = table->skipped};
    struct table *made = NULL, *empty = NULL;
    enum status status = schemas_compare(table, more, error);
    if (status == STATUS_OK && more->rows == 0)
        status = table_slice(table, 0, 0, &empty, error);
    if (status == STATUS_OK)
        status = table_begin(table->engine, &parts, &made, error);
    if (status == STATUS_OK) {
        made->charge = table->charge ? array_retain(table->charge) : NULL;
        status = columns_extend(table, empty ? empty : more, made, error);
    }
    table_release(empty);
    *recoded = false;
    for (size_t i = 0; i < table->column_count && status == STATUS_OK; i++) {
        struct column *column = &made->columns[i];
        if (!column->dictionary || !dictionary_is_wasteful(column->dictionary, kept))
            continue;
        *recoded = true;
        status = dictionary_restart(table->engine, column, error);
    }
    return table_complete(made, status, longer, error);
}
