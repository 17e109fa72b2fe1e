#include "daemon/formats/input/body_reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/formats/binary/elements.h"
#include "daemon/formats/binary/npy.h"
#include "daemon/formats/binary/safetensors.h"
#include "daemon/formats/block.h"
#include "daemon/formats/codec/charset.h"
#include "daemon/formats/csv/reader.h"
#include "daemon/formats/cursor.h"
#include "daemon/formats/input/archive.h"
#include "daemon/formats/input/detect.h"
#include "daemon/formats/input/table_formats.h"
#include "daemon/formats/json/operand.h"
#include "daemon/formats/json/summary.h"
#include "daemon/formats/mapped_text.h"
#include "daemon/formats/memory_limit.h"
#include "daemon/formats/mtx/reader.h"

/* A declared length is trusted this far. Past it malloc maps pages, so growing copies nothing. */
#define RESERVE_LIMIT ((size_t)64 << 20)

/* Less JSON than this is not worth a count of its values. */
#define SUMMARY_BYTES ((size_t)1 << 20)

enum state {
    STATE_DETECT,
    STATE_JSON,
    STATE_LONG_OBJECT, /* of parameters, with a table among them */
    STATE_NPY_HEADER,
    STATE_ELEMENTS,
    STATE_MTX,
    STATE_TEXT,
    STATE_TENSOR_HEADER,
    STATE_TENSOR,
    STATE_ARCHIVE,
    STATE_TABLE
};

struct body_reader {
    struct engine *engine;
    struct body_options options;
    enum media media;
    enum state state;
    uint64_t received;
    bool has_line_end; /* in text */
    bool like_query;   /* it starts as op=sum does */
    struct charset *charset;

    /* What has to be whole before it can be read: JSON, or a header. It starts out in `head`. */
    char *held;
    size_t held_size, held_capacity;
    char head[DETECT_WINDOW];
    size_t summarised, commas; /* of JSON */

    struct binary binary;
    struct tensor tensor;
    struct mtx_reader *mtx;
    struct csv_reader *text;
    struct spool spool; /* of an archive, or a long object */
    struct mapped_text mapped;
    struct table_reading table;
};

static enum status refuse_memory(struct error *error)
{
    return fail(error, STATUS_OUT_OF_MEMORY,
                "the host has no memory left for the body; send large arrays as npy or raw, which stream");
}

static enum status refuse_size(uint64_t max_body, struct error *error)
{
    return fail(error, STATUS_TOO_LARGE, "the body is over max-body, %" PRIu64 " bytes; send less, or raise max-body",
                max_body);
}

static struct span held_text(const struct body_reader *reader)
{
    return (struct span){reader->held, reader->held_size};
}

static enum status held_grow(struct body_reader *reader, size_t needed, struct error *error)
{
    uint64_t length = reader->options.length;
    size_t capacity = 2 * needed;
    if (reader->state == STATE_JSON && length != LENGTH_UNKNOWN && !reader->charset) {
        capacity = capacity > RESERVE_LIMIT ? capacity : RESERVE_LIMIT;
        capacity = capacity < length ? capacity : length;
    }
    bool in_head = reader->held == reader->head;
    char *grown = realloc(in_head ? NULL : reader->held, capacity);
    if (!grown)
        return refuse_memory(error);
    if (in_head)
        memcpy(grown, reader->head, reader->held_size);
    reader->held = grown;
    reader->held_capacity = capacity;
    return STATUS_OK;
}

/* Moves bytes from the chunk until `target` are held, or the chunk is used up. */
static enum status held_fill(struct body_reader *reader, struct span *chunk, size_t target, struct error *error)
{
    size_t wanted = target > reader->held_size ? target - reader->held_size : 0;
    size_t size = chunk->size < wanted ? chunk->size : wanted;
    if (reader->held_size + size > reader->held_capacity) {
        enum status status = held_grow(reader, reader->held_size + size, error);
        if (status != STATUS_OK)
            return status;
    }
    memcpy(reader->held + reader->held_size, chunk->start, size);
    reader->held_size += size;
    *chunk = (struct span){chunk->start + size, chunk->size - size};
    return STATUS_OK;
}

/* The elements start `offset` bytes into the body, so some may be held already. */
static enum status elements_begin(struct body_reader *reader, struct binary_layout layout, size_t offset,
                                  struct error *error)
{
    const struct body_options *options = &reader->options;
    layout.lifetime = options->array.lifetime;
    layout.length = options->length == LENGTH_UNKNOWN ? LENGTH_UNKNOWN : options->length - offset;
    layout.limit = options->max_body - offset;
    reader->state = STATE_ELEMENTS;
    enum status status = binary_begin(&reader->binary, reader->engine, &layout, error);
    if (status != STATUS_OK)
        return status;
    return binary_feed(&reader->binary, reader->held + offset, reader->held_size - offset, error);
}

static enum status raw_begin(struct body_reader *reader, struct error *error)
{
    const struct array_options *array = &reader->options.array;
    enum status status = options_check_raw(array, error);
    if (status != STATUS_OK)
        return status;
    struct binary_layout layout = {.dtype = array->dtype, .shape = array->has_shape ? &array->shape : NULL};
    return elements_begin(reader, layout, 0, error);
}

static enum status npy_begin(struct body_reader *reader, size_t header_size, struct error *error)
{
    struct npy_header header;
    enum status status = npy_header_parse((struct span){reader->held, header_size}, &header, error);
    if (status == STATUS_OK)
        status = options_check_dtype(&reader->options.array, header.dtype, error);
    if (status == STATUS_OK)
        status = options_check_shape(&reader->options.array, &header.shape, error);
    if (status != STATUS_OK)
        return status;
    struct binary_layout layout = {
        .dtype = header.dtype,
        .big_endian = header.big_endian,
        .fortran_order = header.fortran_order,
        .shape = &header.shape,
    };
    return elements_begin(reader, layout, header_size, error);
}

/* The chunk starts `offset` bytes into the body. What belongs to other tensors is dropped. */
static enum status tensor_feed(struct body_reader *reader, struct span chunk, uint64_t offset, struct error *error)
{
    uint64_t start = offset > reader->tensor.start ? offset : reader->tensor.start;
    uint64_t end = offset + chunk.size < reader->tensor.end ? offset + chunk.size : reader->tensor.end;
    return start < end ? binary_feed(&reader->binary, chunk.start + (start - offset), end - start, error) : STATUS_OK;
}

static enum status tensor_begin(struct body_reader *reader, size_t header_size, struct error *error)
{
    const struct body_options *options = &reader->options;
    struct tensor *tensor = &reader->tensor;
    enum status status = safetensors_pick((struct span){reader->held, header_size}, options->tensor, tensor, error);
    if (status == STATUS_OK)
        status = tensor_check_length(tensor, options->length, error);
    if (status == STATUS_OK)
        status = options_check_dtype(&options->array, tensor->dtype, error);
    if (status == STATUS_OK)
        status = options_check_shape(&options->array, &tensor->shape, error);
    if (status != STATUS_OK)
        return status;
    struct binary_layout layout = {
        .dtype = tensor->dtype,
        .shape = &tensor->shape,
        .lifetime = options->array.lifetime,
        .length = tensor->end - tensor->start,
        .limit = options->max_body - header_size,
    };
    reader->state = STATE_TENSOR;
    status = binary_begin(&reader->binary, reader->engine, &layout, error);
    return status == STATUS_OK ? tensor_feed(reader, held_text(reader), 0, error) : status;
}

/* A header whose first bytes tell its size. */
struct header_format {
    size_t preamble_size;
    enum status (*measure)(const char *preamble, size_t *size, struct error *error);
    enum status (*begin)(struct body_reader *reader, size_t header_size, struct error *error);
};

static const struct header_format npy_format = {NPY_PREAMBLE_SIZE, npy_header_measure, npy_begin};
static const struct header_format tensor_format = {SAFETENSORS_PREAMBLE_SIZE, safetensors_measure, tensor_begin};

static enum status header_feed(struct body_reader *reader, const struct header_format *format, struct span *chunk,
                               struct error *error)
{
    enum status status = held_fill(reader, chunk, format->preamble_size, error);
    if (status != STATUS_OK || reader->held_size < format->preamble_size)
        return status;
    size_t header_size = 0;
    status = format->measure(reader->held, &header_size, error);
    if (status == STATUS_OK)
        status = held_fill(reader, chunk, header_size, error);
    if (status != STATUS_OK || reader->held_size < header_size)
        return status;
    return format->begin(reader, header_size, error);
}

static enum status mtx_reading_begin(struct body_reader *reader, struct error *error)
{
    reader->state = STATE_MTX;
    enum status status = mtx_begin(reader->engine, &reader->options, &reader->mtx, error);
    return status == STATUS_OK ? mtx_feed(reader->mtx, held_text(reader), error) : status;
}

/* To the reader of text, or of a table in any format. */
static enum status rows_feed(struct body_reader *reader, struct span chunk, struct error *error)
{
    reader->has_line_end = reader->has_line_end || line_measure(chunk) < chunk.size;
    return reader->text ? csv_feed(reader->text, chunk, error) : table_reading_feed(&reader->table, chunk, error);
}

static enum status tabular_begin(struct body_reader *reader, struct span start, struct error *error)
{
    reader->state = STATE_TABLE;
    enum status status = table_reading_begin(&reader->table, reader->engine, &reader->options, error);
    return status == STATUS_OK && start.size > 0 ? rows_feed(reader, start, error) : status;
}

/* An object holds parameters, and is read whole. Any other JSON is a list of records, and streams. */
static enum status tabular_json_check(struct body_reader *reader, bool last, struct error *error)
{
    struct span text = byte_order_mark_skip(held_text(reader));
    struct cursor cursor = cursor_over(text);
    bool undecided = (!last && reader->held_size < DETECT_WINDOW) || cursor_done(&cursor);
    if (undecided || cursor_peek(&cursor) != '{')
        return undecided ? STATUS_OK : tabular_begin(reader, text, error);
    if (text.size <= MAPPED_TEXT_WINDOW)
        return STATUS_OK;
    reader->state = STATE_LONG_OBJECT;
    enum status status = spool_write(&reader->spool, text, error);
    free(reader->held);
    reader->held = reader->head;
    reader->held_size = 0;
    return status;
}

static enum status text_begin(struct body_reader *reader, struct error *error)
{
    reader->state = STATE_TEXT;
    enum status status = csv_begin(reader->engine, &reader->options.text, &reader->options.array, &reader->text, error);
    return status == STATUS_OK ? rows_feed(reader, held_text(reader), error) : status;
}

/* JSON is read at its end, but its commas tell sooner that it cannot fit. An object may yet name a dtype of one byte,
 * and the jobs of a batch need not fit together. */
static enum status json_feed(struct body_reader *reader, struct span chunk, struct error *error)
{
    enum status status = held_fill(reader, &chunk, SIZE_MAX, error);
    if (status == STATUS_OK && reader->options.wants_table)
        return tabular_json_check(reader, false, error);
    if (status != STATUS_OK || reader->options.wants_envelope || reader->held_size - reader->summarised < SUMMARY_BYTES)
        return status;
    uint64_t limit = memory_limit_total(reader->engine);
    if (reader->held_size / 2 <= limit / sizeof(union wide))
        return STATUS_OK;
    struct json_summary summary = json_summary_make(span_after(held_text(reader), reader->summarised));
    reader->summarised = reader->held_size;
    reader->commas += summary.count - 1;
    struct cursor text = cursor_over(byte_order_mark_skip((struct span){reader->held, SUMMARY_BYTES}));
    const struct array_options *array = &reader->options.array;
    enum dtype dtype = cursor_peek(&text) != '[' ? DTYPE_U8 : array->has_dtype ? array->dtype : summary.dtype;
    return memory_limit_check(reader->commas, dtype_table[dtype].bytes, limit, error);
}

static enum status format_begin(struct body_reader *reader, enum format format, struct error *error)
{
    reader->options.format = format;
    if (reader->charset && (format_is_binary(format) || format >= FORMAT_NPZ))
        return fail(error, STATUS_INVALID, "charset is for text, and the data is %s; leave it out",
                    format_name(format));
    if (format_is_columnar(format) || (reader->options.wants_table && format != FORMAT_DETECT && format != FORMAT_JSON))
        return tabular_begin(reader, held_text(reader), error);
    if (archive_is_needed(&reader->options)) {
        reader->state = STATE_ARCHIVE;
        return spool_write(&reader->spool, held_text(reader), error);
    }
    if (format == FORMAT_RAW)
        return raw_begin(reader, error);
    if (format == FORMAT_MTX)
        return mtx_reading_begin(reader, error);
    if (format == FORMAT_TEXT)
        return text_begin(reader, error);
    if (format == FORMAT_SAFETENSORS)
        reader->state = STATE_TENSOR_HEADER;
    else if (format != FORMAT_DETECT)
        reader->state = format == FORMAT_NPY ? STATE_NPY_HEADER : STATE_JSON;
    return STATUS_OK;
}

static bool is_like_query(struct span head)
{
    const char *equals = memchr(head.start, '=', head.size);
    return equals && equals > head.start &&
           span_has_only((struct span){head.start, (size_t)(equals - head.start)}, "abcdefghijklmnopqrstuvwxyz0_");
}

static enum status detect_feed(struct body_reader *reader, struct span *chunk, bool last, struct error *error)
{
    enum format format = FORMAT_DETECT;
    enum status status = held_fill(reader, chunk, DETECT_WINDOW, error);
    reader->like_query = reader->media == MEDIA_FORM && is_like_query(held_text(reader));
    if (status == STATUS_OK)
        status = format_detect(held_text(reader), last || reader->held_size == DETECT_WINDOW, reader->media,
                               reader->options.array.has_dtype, &format, error);
    return status == STATUS_OK ? format_begin(reader, format, error) : status;
}

/* Each state takes what it needs of the chunk, and leaves the rest to the next. */
static enum status states_feed(struct body_reader *reader, struct span chunk, bool last, struct error *error)
{
    enum status status = STATUS_OK;
    if (reader->state == STATE_DETECT)
        status = detect_feed(reader, &chunk, last, error);
    if (status == STATUS_OK && reader->state == STATE_NPY_HEADER)
        status = header_feed(reader, &npy_format, &chunk, error);
    if (status == STATUS_OK && reader->state == STATE_TENSOR_HEADER)
        status = header_feed(reader, &tensor_format, &chunk, error);
    if (status != STATUS_OK || chunk.size == 0)
        return status;
    if (reader->state == STATE_TENSOR)
        return tensor_feed(reader, chunk, reader->received - chunk.size, error);
    if (reader->state == STATE_ARCHIVE || reader->state == STATE_LONG_OBJECT)
        return spool_write(&reader->spool, chunk, error);
    if (reader->state == STATE_JSON)
        return json_feed(reader, chunk, error);
    if (reader->state == STATE_MTX)
        return mtx_feed(reader->mtx, chunk, error);
    if (reader->state == STATE_TEXT || reader->state == STATE_TABLE)
        return rows_feed(reader, chunk, error);
    return binary_feed(&reader->binary, chunk.start, chunk.size, error);
}

static enum status converted_feed(void *reader, struct span text, struct error *error)
{
    return states_feed(reader, text, false, error);
}

enum status body_begin(struct engine *engine, const struct body_options *options, struct body_reader **reader,
                       struct error *error)
{
    *reader = NULL;
    if (options->length != LENGTH_UNKNOWN && options->length > options->max_body)
        return refuse_size(options->max_body, error);
    enum media media = media_parse(options->content_type);
    if (media == MEDIA_MULTIPART)
        return fail(error, STATUS_UNSUPPORTED,
                    "the body is a multipart form, as curl -F sends; send the file itself with curl -T FILE, and put "
                    "parameters in the URL, like ?op=sum");
    struct body_reader *made = malloc(sizeof *made);
    if (!made)
        return refuse_memory(error);
    *made = (struct body_reader){
        .engine = engine,
        .options = *options,
        .media = media,
        .held = made->head,
        .held_capacity = sizeof made->head,
    };
    enum status status = options->charset ? charset_open(options->charset, &made->charset, error) : STATUS_OK;
    if (status == STATUS_OK)
        status = format_begin(made, options->format, error);
    if (status == STATUS_OK)
        *reader = made;
    else
        body_close(made);
    return status;
}

enum status body_feed(struct body_reader *reader, const void *bytes, size_t size, struct error *error)
{
    if (size > reader->options.max_body - reader->received)
        return refuse_size(reader->options.max_body, error);
    if (size > reader->options.length - reader->received)
        return fail(error, STATUS_INVALID, "the body is longer than its Content-Length; correct the header");
    reader->received += size;
    if (reader->charset)
        return charset_feed(reader->charset, (struct span){bytes, size}, (struct sink){converted_feed, reader}, error);
    return size == 0 ? STATUS_OK : states_feed(reader, (struct span){bytes, size}, false, error);
}

bool body_is_binary(const struct body_reader *reader)
{
    return reader->state != STATE_DETECT && reader->state != STATE_JSON && reader->state != STATE_LONG_OBJECT;
}

enum format body_format(const struct body_reader *reader)
{
    return reader->options.format;
}

uint64_t body_received(const struct body_reader *reader)
{
    return reader->received;
}

uint64_t body_array_bytes(const struct body_reader *reader)
{
    const struct binary *binary = &reader->binary;
    if (reader->state != STATE_ELEMENTS && reader->state != STATE_TENSOR)
        return 0;
    return binary->expected == LENGTH_UNKNOWN ? binary->received : binary->expected;
}

uint64_t body_held(const struct body_reader *reader)
{
    return reader->held_size + table_reading_held(&reader->table) + (reader->text ? csv_held(reader->text) : 0) +
           (reader->mtx ? mtx_held(reader->mtx) : 0);
}

static enum status json_finish(struct body_reader *reader, struct body *body, struct error *error)
{
    struct span text = byte_order_mark_skip(held_text(reader));
    struct cursor cursor = cursor_over(text);
    if (cursor_done(&cursor)) {
        body->kind = BODY_EMPTY;
        return STATUS_OK;
    }
    if (cursor_peek(&cursor) != '{' && !reader->options.wants_envelope)
        return json_operand_read(reader->engine, text, &reader->options.array, &body->operand, error);
    body->kind = BODY_ENVELOPE;
    body->text = text;
    return STATUS_OK;
}

static enum status long_object_finish(struct body_reader *reader, struct body *body, struct error *error)
{
    enum status status = mapped_text_open(&reader->mapped, &reader->spool, error);
    *body = (struct body){.kind = BODY_ENVELOPE, .text = reader->mapped.text};
    return status;
}

static enum status archive_finish(struct body_reader *reader, struct body *body, struct error *error)
{
    int descriptor;
    reader->options.length = reader->received;
    enum status status = spool_take_file(&reader->spool, &descriptor, error);
    return status == STATUS_OK ? archive_read(reader->engine, descriptor, &reader->options, body, error) : status;
}

static enum status state_finish(struct body_reader *reader, struct body *body, struct error *error)
{
    if (reader->state == STATE_ELEMENTS || reader->state == STATE_TENSOR)
        return binary_finish(&reader->binary, &body->operand, error);
    if (reader->received == 0) {
        body->kind = BODY_EMPTY;
        return STATUS_OK;
    }
    if (reader->state == STATE_JSON && reader->options.wants_table &&
        tabular_json_check(reader, true, error) != STATUS_OK)
        return error->status;
    if (reader->state == STATE_JSON)
        return json_finish(reader, body, error);
    if (reader->state == STATE_LONG_OBJECT)
        return long_object_finish(reader, body, error);
    if (reader->state == STATE_ARCHIVE)
        return archive_finish(reader, body, error);
    if (reader->state == STATE_MTX)
        return mtx_finish(reader->mtx, body, error);
    if (reader->options.format == FORMAT_TEXT && reader->like_query && !reader->has_line_end)
        return fail(error, STATUS_INVALID,
                    "the body is a form, which is not read; put parameters in the URL, like ?op=sum&data=NAME, or send "
                    "a JSON object, like {\"op\": \"sum\", \"data\": [1,2,3]}");
    if (reader->options.format == FORMAT_TEXT && reader->media == MEDIA_FORM && !reader->has_line_end)
        return fail(error, STATUS_INVALID,
                    "the body is text with no line end, as when curl -d @FILE runs a file's lines together; send a "
                    "file with curl -T FILE, and write numbers as a JSON array, like [1,2,3]");
    if (reader->state == STATE_TABLE)
        return table_reading_finish(&reader->table, body, error);
    if (reader->state == STATE_TEXT)
        return csv_finish(reader->text, &body->operand, error);
    return fail(error, STATUS_INVALID,
                "the %s file is truncated in its header, at byte %" PRIu64 "; send the whole file, with curl -T",
                reader->state == STATE_NPY_HEADER ? "npy" : "safetensors", reader->received);
}

enum status body_finish(struct body_reader *reader, struct body *body, struct error *error)
{
    *body = (struct body){.kind = BODY_ARRAY};
    enum status status = STATUS_OK;
    if (reader->options.length != LENGTH_UNKNOWN && reader->received < reader->options.length)
        status = fail(error, STATUS_INVALID, "the body ended after %" PRIu64 " of its %" PRIu64 " bytes; send it again",
                      reader->received, reader->options.length);
    if (status == STATUS_OK && reader->charset)
        status = charset_finish(reader->charset, (struct sink){converted_feed, reader}, error);
    if (status == STATUS_OK)
        status = states_feed(reader, (struct span){"", 0}, true, error);
    if (status == STATUS_OK)
        status = state_finish(reader, body, error);
    if (status != STATUS_OK)
        *body = (struct body){.kind = BODY_EMPTY};
    return status;
}

void body_close(struct body_reader *reader)
{
    if (!reader)
        return;
    binary_abandon(&reader->binary);
    mtx_close(reader->mtx);
    csv_close(reader->text);
    mapped_text_close(&reader->mapped);
    spool_close(&reader->spool);
    table_reading_close(&reader->table);
    charset_close(reader->charset);
    if (reader->held != reader->head)
        free(reader->held);
    free(reader);
}
