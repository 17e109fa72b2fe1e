#include "daemon/formats/arrow/writer.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/formats/arrow/helper.h"
#include "daemon/formats/arrow/types.h"
#include "daemon/formats/spool.h"
#include "daemon/formats/table/row_reader.h"
#include "daemon/no_memory.h"

/* The most that the strings of a batch of several rows take. */
#define BATCH_TEXT_BYTES ((uint64_t)16 << 20)

struct writing {
    const struct table *table;
    struct helper helper;
    struct row_reader rows;
    size_t first, count; /* the batch, among the reader's rows */
    char *room;          /* for values that must be converted */
    size_t room_size;
};

static enum status message_send(struct writing *writing, struct message message, struct error *error)
{
    return helper_send(&writing->helper, &message, sizeof message, error);
}

static enum status field_send(struct writing *writing, const struct column *column, struct error *error)
{
    char field[ARROW_FORMAT_SIZE + MAX_COLUMN_NAME];
    arrow_type_format(&column->type, field);
    size_t size =
        (size_t)((char *)mempcpy(field + strlen(field) + 1, column->name, strnlen(column->name, MAX_COLUMN_NAME)) -
                 field);
    enum status status = message_send(writing, (struct message){.kind = MESSAGE_FIELD, .size = size}, error);
    return status == STATUS_OK ? helper_send(&writing->helper, field, size, error) : status;
}

/* ---- Batches ---- */

/* A null's is empty. */
static struct span text_at(const struct writing *writing, size_t column, size_t row)
{
    const struct column_batch *batch = &writing->rows.batches[column];
    if (batch->nulls && batch->nulls[row])
        return (struct span){"", 0};
    return dictionary_text(writing->table->columns[column].dictionary, ((const int32_t *)batch->values)[row]);
}

static uint64_t texts_measure(const struct writing *writing, size_t column, size_t count)
{
    uint64_t size = 0;
    for (size_t row = 0; writing->table->columns[column].dictionary && row < count; row++)
        size += text_at(writing, column, writing->first + row).size;
    return size;
}

static size_t batch_measure(const struct writing *writing)
{
    for (size_t count = MIN(writing->rows.count - writing->first, MAX_PIECE_ROWS);; count = (count + 1) / 2) {
        uint64_t size = 0;
        for (size_t column = 0; column < writing->table->column_count; column++)
            size += texts_measure(writing, column, count);
        if (size <= BATCH_TEXT_BYTES || count == 1)
            return count;
    }
}

static void strings_pack(const struct writing *writing, size_t column, int32_t *offsets, char *texts)
{
    offsets[0] = 0;
    for (size_t row = 0; row < writing->count; row++) {
        struct span text = text_at(writing, column, writing->first + row);
        memcpy(texts + offsets[row], text.start, text.size);
        offsets[row + 1] = offsets[row] + (int32_t)text.size;
    }
}

static void values_pack(const struct writing *writing, size_t column, enum dtype sent)
{
    enum dtype own = writing->table->columns[column].type.dtype;
    const char *values = (const char *)writing->rows.batches[column].values + writing->first * dtype_table[own].bytes;
    if (own == sent)
        memcpy(writing->room, values, writing->count * dtype_table[own].bytes);
    for (size_t row = 0; own != sent && row < writing->count; row++)
        dtype_store(sent, writing->room, row, dtype_load(own, values, row));
    /* Under a null may lie a value that a query masked, or what the memory held for another user. */
    const uint8_t *nulls = writing->rows.batches[column].nulls;
    for (size_t row = 0, width = dtype_table[sent].bytes; nulls && row < writing->count; row++)
        if (nulls[writing->first + row])
            memset(writing->room + row * width, 0, width);
}

static enum status room_provide(struct writing *writing, uint64_t size, struct error *error)
{
    if (size > (uint64_t)HELPER_MEMORY_MIB << 20)
        return fail(error, STATUS_TOO_LARGE, "a string is too long for Parquet or Arrow here; use output=csv");
    if (writing->room && size <= writing->room_size)
        return STATUS_OK;
    free(writing->room);
    writing->room = malloc(writing->room_size = size + 1);
    return writing->room ? STATUS_OK : refuse_memory_for("the reply", error);
}

static enum status piece_send(struct writing *writing, size_t column, struct error *error)
{
    char format[ARROW_FORMAT_SIZE];
    const struct column_type *type = &writing->table->columns[column].type;
    enum dtype sent = arrow_type_format(type, format);
    bool strings = type->kind == COLUMN_STRING;
    const uint8_t *nulls = writing->rows.batches[column].nulls;
    struct message piece = {
        .kind = MESSAGE_PIECE,
        .column = (uint32_t)column,
        .texts = strings ? (uint32_t)writing->count : 0,
        .has_nulls = nulls != NULL,
        .rows = writing->count,
    };
    struct piece_layout layout = piece_layout(&piece, strings ? WIDTH_OF_STRINGS : dtype_table[sent].bytes);
    piece.size = layout.texts + texts_measure(writing, column, writing->count);
    if (room_provide(writing, piece.size, error) != STATUS_OK)
        return error->status;
    if (strings)
        strings_pack(writing, column, (int32_t *)writing->room, writing->room + layout.texts);
    else
        values_pack(writing, column, sent);
    if (nulls)
        memcpy(writing->room + layout.nulls, nulls + writing->first, writing->count);
    enum status status = message_send(writing, piece, error);
    return status == STATUS_OK ? helper_send(&writing->helper, writing->room, piece.size, error) : status;
}

static enum status rows_send(struct writing *writing, struct error *error)
{
    const struct table *table = writing->table;
    enum status status = row_reader_open(&writing->rows, table->columns, table->column_count, table->rows, error);
    while (status == STATUS_OK && table->column_count > 0) {
        if ((writing->first += writing->count) == writing->rows.count) {
            writing->first = 0;
            status = row_reader_next(&writing->rows, error);
        }
        if (status != STATUS_OK || writing->rows.count == 0)
            break;
        writing->count = batch_measure(writing);
        for (size_t column = 0; column < table->column_count && status == STATUS_OK; column++)
            status = piece_send(writing, column, error);
    }
    row_reader_close(&writing->rows);
    return status;
}

static enum status file_write(const struct table *table, enum format format, int descriptor, struct error *error)
{
    struct writing writing = {.table = table};
    struct message end = {.kind = MESSAGE_END};
    enum status status = helper_open(&writing.helper, &(struct helper_job){format, true, descriptor, 1, 0}, error);
    for (size_t column = 0; column < table->column_count && status == STATUS_OK; column++)
        status = field_send(&writing, &table->columns[column], error);
    if (status == STATUS_OK)
        status = message_send(&writing, end, error);
    if (status == STATUS_OK)
        status = rows_send(&writing, error);
    if (status == STATUS_OK)
        status = message_send(&writing, end, error);
    if (status == STATUS_OK)
        status = helper_next(&writing.helper, 0, &end, error);
    if (status == STATUS_OK && end.kind != MESSAGE_END)
        status = helper_refuse(&writing.helper, error);
    helper_close(&writing.helper);
    free(writing.room);
    return status;
}

/* ---- The reply ---- */

struct written {
    int descriptor;
    uint64_t size, sent;
};

static enum status written_read(void *context, char *buffer, size_t capacity, size_t *size, struct error *error)
{
    struct written *file = context;
    *size = MIN(capacity, file->size - file->sent);
    file->sent += *size;
    return file_read(file->descriptor, file->sent - *size, *size, buffer, error);
}

static void written_close(void *context)
{
    close(((struct written *)context)->descriptor);
    free(context);
}

static enum status producer_open(const struct table *table, enum format format, struct producer *producer,
                                 struct error *error)
{
    struct written *file = calloc(1, sizeof *file);
    if (!file)
        return refuse_memory_for("the reply", error);
    struct spool empty = {0};
    enum status status = spool_take_file(&empty, &file->descriptor, error);
    spool_close(&empty);
    if (status != STATUS_OK) {
        free(file);
        return status;
    }
    if (file_write(table, format, file->descriptor, error) != STATUS_OK) {
        written_close(file);
        return error->status;
    }
    file->size = (uint64_t)lseek(file->descriptor, 0, SEEK_END);
    *producer = (struct producer){.read = written_read, .close = written_close, .context = file};
    return STATUS_OK;
}

enum status arrow_producer_open(struct table *table, struct producer *producer, struct error *error)
{
    return producer_open(table, FORMAT_ARROW, producer, error);
}

enum status parquet_producer_open(struct table *table, struct producer *producer, struct error *error)
{
    return producer_open(table, FORMAT_PARQUET, producer, error);
}
