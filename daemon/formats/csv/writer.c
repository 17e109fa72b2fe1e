#include "daemon/formats/csv/writer.h"

#include <sys/param.h>

#include "daemon/formats/csv/layout/outline.h"
#include "daemon/formats/csv/syntax/number.h"
#include "daemon/formats/table/row_reader.h"
#include "daemon/no_memory.h"

/* Cells are written until there is so much text. */
#define TEXT_BYTES ((size_t)64 << 10)

struct writer {
    struct table *table;
    struct row_reader rows;
    size_t row, column; /* of the batch: the next cell to write */
    struct csv_buffer text;
    size_t sent;
    bool like_values; /* The first column's strings start with some that look like numbers or times. */
    bool like_note;   /* The last row has a word under those, so it needs further cells to show that it is a row. */
};

static enum status text_add(struct writer *writer, const char *text, struct error *error)
{
    return csv_buffer_append(&writer->text, text, strlen(text), error);
}

/* ---- Strings ---- */

static bool is_like_formula(struct span text)
{
    return span_starts_with_any(text, "\t\r") || span_starts_with_any(span_trim(text), "=+-@");
}

static enum status string_add(struct writer *writer, struct span text, struct error *error)
{
    size_t size = writer->text.size;
    bool quoted = csv_cell_needs_quotes(text, writer->table->column_count == 1);
    if (csv_buffer_resize(&writer->text, size + (1 + quoted) * text.size + strlen("\"'\""), error) != STATUS_OK)
        return error->status;
    char *end = stpcpy((char *)writer->text.start + size, quoted ? "\"" : "");
    if (is_like_formula(text))
        *end++ = '\'';
    for (const char *at = text.start; at < text.start + text.size; at++) {
        *end++ = *at;
        if (*at == '"')
            *end++ = '"';
    }
    if (quoted)
        *end++ = '"';
    writer->text.size = (size_t)(end - (char *)writer->text.start);
    return STATUS_OK;
}

/* ---- Rows ---- */

static bool is_null(const struct writer *writer, size_t column)
{
    const uint8_t *nulls = writer->rows.batches[column].nulls;
    return nulls && nulls[writer->row];
}

static bool is_last_row(const struct writer *writer)
{
    return writer->rows.first + writer->row + 1 == writer->table->rows;
}

/* A blank line is no row, nor is a last line of only commas. */
static bool null_needs_text(const struct writer *writer)
{
    const struct table *table = writer->table;
    if (writer->column > 0 || (table->column_count > 1 && !is_last_row(writer)))
        return false;
    for (size_t column = 0; column < table->column_count; column++)
        if (!is_null(writer, column))
            return false;
    return true;
}

static enum status cell_add(struct writer *writer, struct error *error)
{
    const struct column *column = &writer->table->columns[writer->column];
    bool string = column->type.kind == COLUMN_STRING;
    if (is_null(writer, writer->column) && writer->like_note)
        return text_add(writer, "NA", error);
    if (is_null(writer, writer->column))
        return null_needs_text(writer) ? text_add(writer, string ? "NA" : "\"\"", error) : STATUS_OK;
    char room[TIME_TEXT_SIZE];
    struct span text = column_format(column, writer->rows.batches[writer->column].values, writer->row, room);
    if (string && writer->column == 0 && (writer->rows.first + writer->row < SAMPLE_RECORDS || is_last_row(writer))) {
        enum cell_class class = cell_classify(span_trim(text));
        writer->like_note = writer->like_values && class == CLASS_WORD && is_last_row(writer);
        writer->like_values |= class > CLASS_WORD;
    }
    return string ? string_add(writer, text, error) : csv_buffer_append(&writer->text, text.start, text.size, error);
}

static enum status cell_end(struct writer *writer, struct error *error)
{
    bool last = ++writer->column == writer->table->column_count;
    writer->column = last ? 0 : writer->column;
    return csv_buffer_append(&writer->text, last ? "\n" : ",", 1, error);
}

static enum status header_add(struct writer *writer, struct error *error)
{
    enum status status = STATUS_OK;
    for (size_t column = 0; column < writer->table->column_count && status == STATUS_OK; column++) {
        const char *name = writer->table->columns[column].name;
        status = string_add(writer, (struct span){name, strlen(name)}, error);
        if (status == STATUS_OK)
            status = cell_end(writer, error);
    }
    return status;
}

static enum status text_fill(struct writer *writer, struct error *error)
{
    writer->text.size = writer->sent = 0;
    while (writer->text.size < TEXT_BYTES && writer->rows.count > 0 && writer->table->column_count > 0) {
        if (cell_add(writer, error) != STATUS_OK || cell_end(writer, error) != STATUS_OK)
            return error->status;
        if (writer->column > 0 || ++writer->row < writer->rows.count)
            continue;
        writer->row = 0;
        if (row_reader_next(&writer->rows, error) != STATUS_OK)
            return error->status;
    }
    return STATUS_OK;
}

/* ---- The producer ---- */

static enum status writer_read(void *context, char *buffer, size_t capacity, size_t *size, struct error *error)
{
    struct writer *writer = context;
    if (writer->sent == writer->text.size && text_fill(writer, error) != STATUS_OK)
        return error->status;
    *size = MIN(capacity, writer->text.size - writer->sent);
    memcpy(buffer, (char *)writer->text.start + writer->sent, *size);
    writer->sent += *size;
    return STATUS_OK;
}

static void writer_close(void *context)
{
    struct writer *writer = context;
    row_reader_close(&writer->rows);
    table_release(writer->table);
    free(writer->text.start);
    free(writer);
}

enum status csv_producer_open(struct table *table, struct producer *producer, struct error *error)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return refuse_memory_for("the reply", error);
    writer->table = table_retain(table);
    enum status status = csv_buffer_resize(&writer->text, TEXT_BYTES, error);
    writer->text.size = 0;
    if (status == STATUS_OK)
        status = header_add(writer, error);
    if (status == STATUS_OK)
        status = row_reader_open(&writer->rows, table->columns, table->column_count, table->rows, error);
    if (status == STATUS_OK)
        status = row_reader_next(&writer->rows, error);
    if (status != STATUS_OK) {
        writer_close(writer);
        return status;
    }
    *producer = (struct producer){writer_read, writer_close, writer, writer->rows.held + writer->text.capacity};
    return STATUS_OK;
}
