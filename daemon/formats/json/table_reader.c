/* The text is read twice: once to find the columns and their types, and once for the values. */
#include "daemon/formats/json/table_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/formats/json/column_type.h"
#include "daemon/formats/mapped_text.h"
#include "daemon/formats/number/json_number.h"
#include "daemon/formats/table/convert.h"
#include "daemon/no_memory.h"

#define CHUNK_BYTES ((size_t)256 << 10)

/* Records whose keys keep changing are refused here, with those that `columns` would leave out. */
#define MAX_KEYS (16 * MAX_COLUMNS)

struct json_column {
    value_set seen;
    uint64_t next_row;              /* after its last value in this pass */
    struct column_builder *builder; /* NULL if it is left out */
    bool wants_non_number;
    bool must_not_round; /* It is integers, which only a NaN has made f64. */
};

/* What a list of records needs next. */
enum list_state { LIST_OPENING, LIST_FIRST, LIST_SEPARATOR, LIST_RECORD, LIST_CLOSED };

struct json_reader {
    struct table_builder *builder;
    bool filling; /* It is the second pass. */
    struct dictionary *names;
    struct json_column *columns;
    uint64_t rows;
    enum list_state state;
    struct value_scanner scanner;
    const char *origin; /* of the text that the scanner has, */
    uint64_t offset;    /* and where that lies in the whole */
    uintptr_t window;

    /* A list that arrives in chunks waits in the spool for the second pass. */
    struct spool spool;
    char *pending; /* the start of a record */
    size_t pending_size, pending_capacity;
    uint64_t depth;
    bool in_string, in_escape;
};

/* Adds the place to the scanner's reason. */
static enum status syntax_check(const struct json_reader *reader, enum status status, struct error *error)
{
    if (status != STATUS_INVALID)
        return status;
    const struct cursor *cursor = &reader->scanner.cursor;
    struct error cause = *error;
    struct span rest = {cursor->at, MIN(cursor_left(cursor), 20)};
    uint64_t byte = reader->offset + (uint64_t)(cursor->at - reader->origin);
    if (rest.size == 0)
        return fail(error, status, "the JSON table is cut off after %" PRIu64 " bytes; send all of it", byte);
    return fail(error, status, "the JSON table is malformed at byte %" PRIu64 ", before \"%.*s\": %s", byte + 1,
                QUOTED(rest), cause.detail);
}

static enum status refuse_syntax(const struct json_reader *reader, const char *reason, struct error *error)
{
    return syntax_check(reader, fail(error, STATUS_INVALID, "%s", reason), error);
}

/* ---- Cells ---- */

static enum status column_take(struct json_reader *reader, struct json_column **column, struct error *error)
{
    struct span key;
    int32_t code;
    size_t known = dictionary_count(reader->names);
    enum status status = syntax_check(reader, key_take(&reader->scanner, &key, error), error);
    if (status == STATUS_OK)
        status = dictionary_add(reader->names, key, &code, error);
    if (status != STATUS_OK)
        return status;
    if (code == MAX_KEYS)
        return fail(error, STATUS_INVALID, "the data has more than %d columns; send fewer", MAX_COLUMNS);
    if ((size_t)code == known && (known & (known - 1)) == 0) {
        struct json_column *columns = reallocarray(reader->columns, 2 * known + 1, sizeof *columns);
        if (!columns)
            return refuse_memory_for("the JSON table", error);
        reader->columns = columns;
    }
    *column = &reader->columns[code];
    if ((size_t)code == known)
        **column = (struct json_column){0};
    return STATUS_OK;
}

static enum status refuse_repeat(const struct json_reader *reader, const struct json_column *column,
                                 struct error *error)
{
    struct span name = dictionary_text(reader->names, (int32_t)(column - reader->columns));
    return syntax_check(reader, fail(error, STATUS_INVALID, "the key \"%.*s\" is repeated", QUOTED(name)), error);
}

static enum status nulls_catch_up(const struct json_column *column, uint64_t row, struct error *error)
{
    uint64_t missing = row - column_builder_rows(column->builder);
    return missing > 0 ? column_builder_add_nulls(column->builder, missing, error) : STATUS_OK;
}

static void non_number_offer(struct json_column *column, struct span text)
{
    struct column_type real = column_type_number(DTYPE_F64);
    union wide value;
    struct error ignored;
    column->wants_non_number = text.size == 0 || text_convert(text, &real, &value, &ignored) == STATUS_OK;
    if (!column->wants_non_number)
        column_builder_note_non_number(column->builder, text);
}

static enum status refuse_rounding(const struct json_column *column, uint64_t row, struct span text,
                                   struct error *error)
{
    return fail(error, STATUS_INVALID,
                "row %" PRIu64
                " of the column \"%.80s\": %.*s would be rounded, since only f64 holds the NaN beside it; "
                "write null for a missing integer, or ask for f64 with types=",
                row + 1, column_builder_name(column->builder), QUOTED(text));
}

static enum status cell_take(struct json_reader *reader, struct json_column *column, uint64_t row, struct error *error)
{
    struct json_value value;
    enum status status = syntax_check(reader, value_take(&reader->scanner, &value, error), error);
    column->next_row = row + 1;
    if (status == STATUS_OK && !reader->filling)
        column->seen = value_set_add(column->seen, &value);
    if (status != STATUS_OK || !column->builder || value.kind == VALUE_NULL)
        return status;
    if (column->must_not_round && value.kind == VALUE_INTEGER && value.text.size > F64_EXACT_DIGITS &&
        !json_integer_fits_f64(value.text))
        return refuse_rounding(column, row, value.text, error);
    if (column->wants_non_number)
        non_number_offer(column, value.text);
    status = nulls_catch_up(column, row, error);
    return status == STATUS_OK ? column_builder_add_text(column->builder, value.text, error) : status;
}

/* ---- The two forms ---- */

static enum status next_item(struct json_reader *reader, size_t count, char closing, bool *more, struct error *error)
{
    mapped_text_advance(&reader->window, reader->scanner.cursor.at);
    return syntax_check(reader, separator_take(&reader->scanner.cursor, count, closing, more, error), error);
}

static enum status record_take(struct json_reader *reader, struct error *error)
{
    if (!cursor_take(&reader->scanner.cursor, '{'))
        return refuse_syntax(reader, "a record should come here, such as {\"city\": \"Oslo\", \"units\": 3}", error);
    for (size_t count = 0;; count++) {
        struct json_column *column;
        bool more;
        enum status status = next_item(reader, count, '}', &more, error);
        if (status != STATUS_OK || !more)
            return status;
        status = column_take(reader, &column, error);
        if (status == STATUS_OK)
            status = column->next_row > reader->rows ? refuse_repeat(reader, column, error)
                                                     : cell_take(reader, column, reader->rows, error);
        if (status != STATUS_OK)
            return status;
    }
}

/* The text may end anywhere but inside a record. */
static enum status records_take(struct json_reader *reader, struct error *error)
{
    struct cursor *cursor = &reader->scanner.cursor;
    while (!cursor_done(cursor)) {
        enum list_state state = reader->state;
        if (state == LIST_CLOSED)
            return refuse_syntax(reader, "more follows the list's closing ]", error);
        if (state == LIST_OPENING) {
            if (!cursor_take(cursor, '['))
                return refuse_syntax(reader, "a table is a list of records, or {\"data\": {\"a\": [...]}}", error);
            reader->state = LIST_FIRST;
        } else if (state != LIST_RECORD && cursor_take(cursor, ']')) {
            reader->state = LIST_CLOSED;
        } else if (state == LIST_SEPARATOR) {
            if (!cursor_take(cursor, ','))
                return refuse_syntax(reader, "a comma or ] should come here", error);
            reader->state = LIST_RECORD;
        } else {
            if (record_take(reader, error) != STATUS_OK)
                return error->status;
            reader->rows++;
            reader->state = LIST_SEPARATOR;
        }
    }
    return STATUS_OK;
}

static enum status list_take(struct json_reader *reader, struct json_column *column, struct error *error)
{
    if (!cursor_take(&reader->scanner.cursor, '['))
        return refuse_syntax(reader, "a column's list of values should come here", error);
    for (uint64_t row = 0;; row++) {
        bool more;
        enum status status = next_item(reader, row, ']', &more, error);
        if (status == STATUS_OK && more)
            status = cell_take(reader, column, row, error);
        if (status != STATUS_OK || !more)
            return status;
    }
}

static enum status lengths_check(const struct json_reader *reader, const struct json_column *column,
                                 struct error *error)
{
    if (column->next_row == reader->rows)
        return STATUS_OK;
    struct span first = dictionary_text(reader->names, 0);
    struct span name = dictionary_text(reader->names, (int32_t)(column - reader->columns));
    return fail(error, STATUS_INVALID,
                "the column \"%.*s\" has %" PRIu64 " values, but \"%.*s\" has %" PRIu64 "; give all one length",
                QUOTED(name), column->next_row, QUOTED(first), reader->rows);
}

/* After the opening brace. */
static enum status lists_take(struct json_reader *reader, struct error *error)
{
    for (size_t count = 0;; count++) {
        struct json_column *column;
        bool more;
        enum status status = next_item(reader, count, '}', &more, error);
        if (status != STATUS_OK || !more)
            return status;
        status = column_take(reader, &column, error);
        if (status == STATUS_OK)
            status = column == &reader->columns[count] ? list_take(reader, column, error)
                                                       : refuse_repeat(reader, column, error);
        if (status != STATUS_OK)
            return status;
        reader->rows = reader->columns[0].next_row;
        if (lengths_check(reader, column, error) != STATUS_OK)
            return error->status;
    }
}

/* ---- The two passes ---- */

static void text_begin(struct json_reader *reader, struct span text)
{
    reader->scanner.cursor = cursor_over(text);
    reader->origin = text.start;
}

/* The builder turns one kind of timestamp into another, and keeps the data's own if `types` names none. */
static enum status column_declare(struct json_reader *reader, int32_t code, struct error *error)
{
    struct json_column *column = &reader->columns[code];
    struct span name = dictionary_text(reader->names, code);
    column->next_row = 0;
    if (value_set_obstacle(column->seen))
        return table_builder_skip(reader->builder, name, value_set_obstacle(column->seen), error);
    enum status status = table_builder_declare(reader->builder, name, &column->builder, error);
    if (status != STATUS_OK || !column->builder || !column->seen)
        return status;
    const struct column_type *demand = column_builder_demand(column->builder);
    struct column_type type = value_set_type(column->seen);
    if (demand && (demand->kind != COLUMN_TIMESTAMP || type.kind != COLUMN_TIMESTAMP))
        type = *demand;
    column->must_not_round = !demand && type.dtype == DTYPE_F64 && !value_set_has_real_number(column->seen);
    column->wants_non_number = type.kind == COLUMN_STRING;
    return column_builder_set_type(column->builder, &type, error);
}

static enum status filling_begin(struct json_reader *reader, struct error *error)
{
    uint32_t count = dictionary_count(reader->names);
    enum status status = STATUS_OK;
    for (uint32_t code = 0; code < count && status == STATUS_OK; code++)
        status = column_declare(reader, (int32_t)code, error);
    if (status == STATUS_OK && count > 0)
        status = table_builder_check(reader->builder, reader->rows, error);
    reader->filling = true;
    reader->state = LIST_OPENING;
    reader->rows = reader->offset = 0;
    return status;
}

static enum status filling_end(const struct json_reader *reader, uint64_t *rows, struct error *error)
{
    enum status status = STATUS_OK;
    for (uint32_t code = 0; code < dictionary_count(reader->names) && status == STATUS_OK; code++)
        if (reader->columns[code].builder)
            status = nulls_catch_up(&reader->columns[code], reader->rows, error);
    *rows = reader->rows;
    return status;
}

static void reader_release(struct json_reader *reader)
{
    dictionary_release(reader->names);
    free(reader->columns);
    free(reader->scanner.unescaped);
    free(reader->pending);
    spool_close(&reader->spool);
}

/* The text is all that is left of a list of records. */
static enum status last_records_take(struct json_reader *reader, struct span text, struct error *error)
{
    text_begin(reader, text);
    enum status status = records_take(reader, error);
    return status == STATUS_OK && reader->state != LIST_CLOSED ? refuse_syntax(reader, "", error) : status;
}

static enum status whole_take(struct json_reader *reader, struct span text, struct error *error)
{
    text_begin(reader, text);
    if (!cursor_take(&reader->scanner.cursor, '{'))
        return last_records_take(reader, text, error);
    enum status status = lists_take(reader, error);
    if (status == STATUS_OK && !cursor_done(&reader->scanner.cursor))
        return refuse_syntax(reader, "more follows the closing }", error);
    return status;
}

enum status json_table_read(struct table_builder *builder, struct span text, uint64_t *rows, struct error *error)
{
    struct json_reader reader = {.builder = builder};
    enum status status = dictionary_create(&reader.names, error);
    if (status == STATUS_OK)
        status = whole_take(&reader, text, error);
    if (status == STATUS_OK)
        status = filling_begin(&reader, error);
    if (status == STATUS_OK)
        status = whole_take(&reader, text, error);
    if (status == STATUS_OK)
        status = filling_end(&reader, rows, error);
    reader_release(&reader);
    return status;
}

/* ---- Chunks ---- */

/* Follows the brackets through the pending bytes from `start` on. Gives how many of all precede an unfinished record.
 */
static size_t records_measure(struct json_reader *reader, size_t start)
{
    size_t whole = 0;
    for (size_t i = start; i < reader->pending_size; i++) {
        char letter = reader->pending[i];
        if (reader->in_string) {
            reader->in_string = reader->in_escape || letter != '"';
            reader->in_escape = !reader->in_escape && letter == '\\';
            continue;
        }
        reader->in_string = letter == '"' && reader->depth > 0;
        reader->depth += letter == '{';
        reader->depth -= letter == '}' && reader->depth > 0;
        whole = reader->depth == 0 ? i + 1 : whole;
    }
    return whole;
}

/* NULL without memory. */
static char *pending_extend(struct json_reader *reader, size_t size)
{
    size_t needed = reader->pending_size + size;
    if (needed >= reader->pending_capacity) {
        char *pending = realloc(reader->pending, needed + needed / 2 + 1);
        if (!pending)
            return NULL;
        reader->pending = pending;
        reader->pending_capacity = needed + needed / 2 + 1;
    }
    reader->pending_size = needed;
    return reader->pending + needed - size;
}

/* The last `size` pending bytes are new. */
static enum status pending_take(struct json_reader *reader, size_t size, struct error *error)
{
    size_t whole = records_measure(reader, reader->pending_size - size);
    if (whole == 0)
        return STATUS_OK;
    text_begin(reader, (struct span){reader->pending, whole});
    enum status status = records_take(reader, error);
    reader->offset += whole;
    reader->pending_size -= whole;
    memmove(reader->pending, reader->pending + whole, reader->pending_size);
    return status;
}

static enum status on_begin(struct table_builder *builder, const struct body_options *options, void **begun,
                            struct error *error)
{
    (void)options;
    struct json_reader *reader = *begun = calloc(1, sizeof *reader);
    if (!reader)
        return refuse_memory_for("the JSON table", error);
    reader->builder = builder;
    return dictionary_create(&reader->names, error);
}

static enum status on_feed(void *context, struct span chunk, struct error *error)
{
    struct json_reader *reader = context;
    char *room = pending_extend(reader, chunk.size);
    if (!room)
        return refuse_memory_for("the JSON table", error);
    memcpy(room, chunk.start, chunk.size);
    enum status status = pending_take(reader, chunk.size, error);
    return status == STATUS_OK ? spool_write(&reader->spool, chunk, error) : status;
}

static enum status on_finish(void *context, uint64_t *rows, struct error *error)
{
    struct json_reader *reader = context;
    enum status status = last_records_take(reader, (struct span){reader->pending, reader->pending_size}, error);
    if (status == STATUS_OK)
        status = filling_begin(reader, error);
    for (uint64_t done = 0; done < reader->spool.size && status == STATUS_OK; done += CHUNK_BYTES) {
        size_t size = MIN(reader->spool.size - done, CHUNK_BYTES);
        char *room = pending_extend(reader, size);
        status =
            room ? spool_read(&reader->spool, done, size, room, error) : refuse_memory_for("the JSON table", error);
        if (status == STATUS_OK)
            status = pending_take(reader, size, error);
    }
    return status == STATUS_OK ? filling_end(reader, rows, error) : status;
}

static uint64_t on_held(const void *context)
{
    const struct json_reader *reader = context;
    return reader->pending_capacity + reader->scanner.capacity + reader->spool.tail_capacity +
           dictionary_held(reader->names);
}

static struct spool *on_spool(void *reader)
{
    return &((struct json_reader *)reader)->spool;
}

static void on_close(void *reader)
{
    reader_release(reader);
    free(reader);
}

const struct table_format json_table_format = {on_begin, on_feed, on_finish, on_held, on_spool, on_close, NULL};
