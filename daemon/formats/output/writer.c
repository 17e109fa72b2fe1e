#include "daemon/formats/output/writer.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/formats/binary/npy.h"
#include "daemon/formats/output/json_string.h"
#include "daemon/formats/output/scalar.h"
#include "daemon/no_memory.h"

/* A piece is large enough to hide the fixed cost of array_read behind copying or formatting it. */
#define BINARY_PIECE_BYTES ((size_t)1 << 20)
#define TEXT_PIECE_ITEMS ((size_t)32 << 10)

#define PRODUCED_PIECE_BYTES ((size_t)64 << 10)

/* An array with no elements takes no memory, so nothing else bounds its JSON. */
#define HOLLOW_ITEMS_MAX ((uint64_t)1 << 27)

/* What is written: `items` things in `shape`. They are elements, or in the JSON of an empty array its innermost []. */
struct layout {
    enum output output;
    enum dtype dtype;
    struct shape shape;
    bool hollow;
    uint64_t items;
    size_t piece_items;
    size_t item_size; /* exact for binary, and the most for text */
};

struct writer {
    struct layout layout;
    struct array *array;  /* NULL for a scalar, which is put in `elements` */
    struct array *nulls;  /* NULL if no element is null */
    bool *marks;          /* one piece's nulls */
    bool null;            /* The scalar is. */
    struct column column; /* its type and dictionary alone */
    char *string_piece;   /* Strings have no bound, so their piece is apart, and grows. */
    size_t string_room;
    struct producer producer; /* If it has one, that is its one item. */
    struct writer *next;
    uint64_t first;                 /* the array's element that is item 0 */
    uint64_t written;               /* items */
    uint64_t index[MAX_DIMENSIONS]; /* of the next item */
    uint64_t length;
    size_t room;
    struct span after;
    char *piece, *piece_next, *piece_end;
    union wide elements[]; /* one piece's, followed by the room for `marks`, `after` and `piece` */
};

static bool is_binary(enum output output)
{
    return output == OUTPUT_NPY || output == OUTPUT_RAW;
}

static enum dtype written_dtype(const struct layout *layout)
{
    return layout->output == OUTPUT_NPY && !npy_has_dtype(layout->dtype) ? DTYPE_F32 : layout->dtype;
}

static struct layout layout_make(enum output output, enum dtype dtype, bool is_time, const struct shape *shape)
{
    struct layout layout = {.output = output, .dtype = dtype, .shape = *shape};
    for (unsigned axis = 0; output == OUTPUT_JSON && axis < layout.shape.dimensions; axis++)
        if (shape->extents[axis] == 0) {
            layout.hollow = true;
            layout.shape.dimensions = axis;
        }
    layout.items = shape_count(&layout.shape);
    layout.item_size = is_binary(output)
                           ? dtype_table[written_dtype(&layout)].bytes
                           : (is_time ? TIME_TEXT_SIZE + 2 : SCALAR_TEXT_SIZE) + 2 * (size_t)layout.shape.dimensions;
    size_t most = is_binary(output) ? BINARY_PIECE_BYTES / layout.item_size : TEXT_PIECE_ITEMS;
    layout.piece_items = layout.items < most ? layout.items : most;
    return layout;
}

static char *span_copy(char *at, struct span bytes)
{
    if (bytes.size > 0)
        memcpy(at, bytes.start, bytes.size);
    return at + bytes.size;
}

static char *repeat(char *at, char letter, unsigned times)
{
    for (unsigned i = 0; i < times; i++)
        *at++ = letter;
    return at;
}

static struct scalar element(const struct writer *writer, size_t position)
{
    enum dtype dtype = writer->layout.dtype;
    bool null = writer->nulls ? writer->marks[position] : writer->null;
    return (struct scalar){dtype, null, dtype_load(dtype, writer->elements, position)};
}

/* Steps the index, closing the arrays that end here and opening as many for the next item. */
static char *punctuation_write(struct writer *writer, char *at)
{
    const struct shape *shape = &writer->layout.shape;
    unsigned axis = shape->dimensions;
    for (; axis > 0 && ++writer->index[axis - 1] == shape->extents[axis - 1]; axis--) {
        writer->index[axis - 1] = 0;
        *at++ = ']';
    }
    if (axis == 0)
        return at;
    *at++ = ',';
    return repeat(at, '[', shape->dimensions - axis);
}

static char *text_item_write(struct writer *writer, size_t position, char *at)
{
    char room[TIME_TEXT_SIZE];
    struct span text = column_format(&writer->column, writer->elements, position, room);
    return writer->layout.output == OUTPUT_JSON ? punctuation_write(writer, json_string_write(at, text))
                                                : stpcpy(span_copy(at, text), "\n");
}

static char *item_write(struct writer *writer, size_t position, char *at)
{
    if (writer->layout.hollow)
        return punctuation_write(writer, stpcpy(at, "[]"));
    struct scalar scalar = element(writer, position);
    if (writer->column.type.kind != COLUMN_NUMBER && !scalar.null)
        return text_item_write(writer, position, at);
    if (writer->layout.output == OUTPUT_JSON)
        return punctuation_write(writer, at + scalar_format_json(&scalar, at));
    if (writer->layout.output == OUTPUT_TEXT)
        return stpcpy(at + scalar_format_text(&scalar, at), "\n");
    union wide stored;
    dtype_store(written_dtype(&writer->layout), &stored, 0, scalar.value);
    return span_copy(at, (struct span){(const char *)&stored, writer->layout.item_size});
}

static enum status elements_read(struct writer *writer, size_t count, void *destination, struct error *error)
{
    uint64_t first = writer->first + writer->written;
    enum status status = array_read(writer->array, first, count, destination, error);
    return status == STATUS_OK && writer->nulls ? array_read(writer->nulls, first, count, writer->marks, error)
                                                : status;
}

/* Lowers the count to as many strings as make a piece, and moves the piece to where it has room for them. */
static enum status strings_fit(struct writer *writer, size_t *count, struct error *error)
{
    size_t used = (size_t)(writer->piece_end - writer->piece), needed = 0, fitting = 0;
    for (; fitting < *count && needed < 2 * BINARY_PIECE_BYTES; fitting++) {
        struct scalar code = element(writer, fitting);
        size_t size = code.null ? 0 : dictionary_text(writer->column.dictionary, (int32_t)code.value.integer).size;
        needed += JSON_STRING_SIZE(size) + writer->layout.item_size;
    }
    *count = fitting;
    needed += used + writer->after.size;
    if (needed <= writer->string_room)
        return STATUS_OK;
    char *piece = malloc(needed);
    if (!piece)
        return refuse_memory_for("the reply", error);
    writer->piece_end = span_copy(piece, (struct span){writer->piece, used});
    free(writer->string_piece);
    writer->piece = writer->piece_next = writer->string_piece = piece;
    writer->string_room = needed;
    return STATUS_OK;
}

static enum status piece_produce(struct writer *writer, struct error *error)
{
    const struct producer *producer = &writer->producer;
    for (size_t left = PRODUCED_PIECE_BYTES, size = 0; left > 0 && writer->written == 0; left -= size) {
        enum status status = producer->read(producer->context, writer->piece_end, left, &size, error);
        if (status != STATUS_OK)
            return status;
        writer->piece_end += size;
        writer->written = size == 0;
    }
    return STATUS_OK;
}

/* Adds the next items to the piece, and `after` behind the last. */
static enum status piece_fill(struct writer *writer, struct error *error)
{
    if (writer->producer.read)
        return piece_produce(writer, error);
    const struct layout *layout = &writer->layout;
    uint64_t left = layout->items - writer->written;
    size_t count = left < layout->piece_items ? left : layout->piece_items;
    bool verbatim = writer->array && is_binary(layout->output) && written_dtype(layout) == layout->dtype;
    if (writer->array && !layout->hollow && count > 0) {
        void *destination = verbatim ? (void *)writer->piece_end : writer->elements;
        enum status status = elements_read(writer, count, destination, error);
        if (status == STATUS_OK && writer->column.dictionary)
            status = strings_fit(writer, &count, error);
        if (status != STATUS_OK)
            return status;
    }
    if (verbatim)
        writer->piece_end += count * layout->item_size;
    for (size_t position = 0; !verbatim && position < count; position++)
        writer->piece_end = item_write(writer, position, writer->piece_end);

    writer->written += count;
    if (writer->written == layout->items)
        writer->piece_end = span_copy(writer->piece_end, writer->after);
    return STATUS_OK;
}

static enum status writer_make(const struct layout *layout, const struct writer_options *options,
                               struct writer **writer, struct error *error)
{
    size_t element_room = layout->piece_items * dtype_table[layout->dtype].bytes;
    size_t mark_room = options->nulls ? layout->piece_items : 0;
    size_t opening_room = layout->output == OUTPUT_NPY ? NPY_WRITTEN_MAX : MAX_DIMENSIONS;
    size_t piece_room =
        options->before.size + opening_room + layout->piece_items * layout->item_size + options->after.size;
    struct writer *made = malloc(sizeof *made + element_room + mark_room + options->after.size + piece_room);
    if (!made)
        return refuse_memory_for("the reply", error);

    char *marks = (char *)made->elements + element_room;
    char *after = marks + mark_room;
    char *piece = span_copy(after, options->after);
    *made =
        (struct writer){.layout = *layout, .after = {after, options->after.size}, .piece = piece, .piece_next = piece};
    made->room = element_room + piece_room;
    made->marks = (bool *)marks;
    made->piece_end = span_copy(piece, options->before);
    *writer = made;
    return STATUS_OK;
}

/* Makes the first piece. On failure it closes the writer. */
static enum status writer_start(struct writer **started, struct error *error)
{
    struct writer *writer = *started;
    const struct layout *layout = &writer->layout;
    if (layout->output == OUTPUT_NPY)
        writer->piece_end += npy_header_write(written_dtype(layout), &layout->shape, writer->piece_end);
    if (layout->output == OUTPUT_JSON)
        writer->piece_end = repeat(writer->piece_end, '[', layout->shape.dimensions);
    enum status status = piece_fill(writer, error);
    if (status != STATUS_OK) {
        writer_close(writer);
        *started = NULL;
        return status;
    }

    uint64_t left = layout->items - writer->written;
    writer->length = (uint64_t)(writer->piece_end - writer->piece);
    if (left > 0)
        writer->length =
            is_binary(layout->output) ? writer->length + left * layout->item_size + writer->after.size : LENGTH_UNKNOWN;
    return STATUS_OK;
}

enum status writer_open(const struct shaped_array *source, const struct writer_options *options, struct writer **writer,
                        struct error *error)
{
    struct shape shape = source->shape;
    uint64_t first = 0;
    if (options->has_rows) {
        assert(shape.dimensions > 0 && options->first_row + options->row_count <= shape.extents[0]);
        shape.extents[0] = options->first_row;
        first = shape_count(&shape);
        shape.extents[0] = options->row_count;
    }
    const struct column *column = options->column;
    bool is_time = column && (column->type.kind == COLUMN_DATE || column->type.kind == COLUMN_TIMESTAMP);
    struct layout layout = layout_make(options->output, array_dtype(source->array), is_time, &shape);
    if (layout.hollow && layout.items > HOLLOW_ITEMS_MAX)
        return fail(error, STATUS_TOO_LARGE,
                    "the array has no elements, but its JSON would be over %" PRIu64 " empty lists; use output=npy",
                    HOLLOW_ITEMS_MAX);
    enum status status = writer_make(&layout, options, writer, error);
    if (status != STATUS_OK)
        return status;
    (*writer)->array = array_retain(source->array);
    (*writer)->nulls = options->nulls ? array_retain(options->nulls) : NULL;
    (*writer)->first = first;
    if (column) {
        (*writer)->column.type = column->type;
        (*writer)->column.dictionary = column->dictionary ? dictionary_retain(column->dictionary) : NULL;
    }
    return writer_start(writer, error);
}

enum status writer_open_scalar(const struct scalar *scalar, const struct writer_options *options,
                               struct writer **writer, struct error *error)
{
    union wide value = scalar->null ? (union wide){0} : scalar->value;
    enum status status = is_binary(options->output) ? scalar_binary_value(scalar, &value, error) : STATUS_OK;
    struct layout layout = layout_make(options->output, scalar->dtype, false, &(struct shape){0});
    if (status == STATUS_OK)
        status = writer_make(&layout, options, writer, error);
    if (status != STATUS_OK)
        return status;
    (*writer)->null = scalar->null;
    dtype_store(scalar->dtype, (*writer)->elements, 0, value);
    return writer_start(writer, error);
}

enum status writer_open_producer(const struct producer *producer, struct writer **writer, struct error *error)
{
    struct layout layout = {.output = OUTPUT_TEXT, .items = 1, .piece_items = 1, .item_size = PRODUCED_PIECE_BYTES};
    enum status status = writer_make(&layout, &(struct writer_options){0}, writer, error);
    if (status != STATUS_OK) {
        producer->close(producer->context);
        return status;
    }
    (*writer)->producer = *producer;
    return writer_start(writer, error);
}

void writer_append(struct writer *writer, struct writer *next)
{
    bool known = writer->length != LENGTH_UNKNOWN && next->length != LENGTH_UNKNOWN;
    writer->length = known ? writer->length + next->length : LENGTH_UNKNOWN;
    while (writer->next)
        writer = writer->next;
    writer->next = next;
}

uint64_t writer_length(const struct writer *writer)
{
    return writer->length;
}

uint64_t writer_held(const struct writer *writer)
{
    uint64_t bytes = 0;
    for (; writer; writer = writer->next)
        bytes += writer->room + writer->string_room + writer->producer.held;
    return bytes;
}

bool writer_whole(const struct writer *writer, struct span *bytes)
{
    *bytes = (struct span){writer->piece, (size_t)(writer->piece_end - writer->piece)};
    return writer->written == writer->layout.items && !writer->next;
}

/* Adds to the *size bytes that the buffer has, from one piece at most. */
static enum status piece_take(struct writer *writer, char *buffer, size_t capacity, size_t *size, struct error *error)
{
    if (writer->piece_next == writer->piece_end && writer->written < writer->layout.items) {
        writer->piece_next = writer->piece_end = writer->piece;
        enum status status = piece_fill(writer, error);
        if (status != STATUS_OK)
            return status;
    }
    size_t ready = (size_t)(writer->piece_end - writer->piece_next);
    size_t taken = ready < capacity - *size ? ready : capacity - *size;
    memcpy(buffer + *size, writer->piece_next, taken);
    writer->piece_next += taken;
    *size += taken;
    return STATUS_OK;
}

enum status writer_read(struct writer *writer, void *buffer, size_t capacity, size_t *size, struct error *error)
{
    for (*size = 0; writer && *size < capacity; writer = writer->next) {
        enum status status = piece_take(writer, buffer, capacity, size, error);
        if (status != STATUS_OK || writer->written < writer->layout.items)
            return status;
    }
    return STATUS_OK;
}

void writer_close(struct writer *writer)
{
    while (writer) {
        struct writer *next = writer->next;
        array_release(writer->array);
        array_release(writer->nulls);
        column_release(&writer->column);
        if (writer->producer.close)
            writer->producer.close(writer->producer.context);
        free(writer->string_piece);
        free(writer);
        writer = next;
    }
}
