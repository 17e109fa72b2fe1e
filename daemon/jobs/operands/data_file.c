#include "daemon/jobs/operands/data_file.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "daemon/formats/codec/decoder.h"
#include "daemon/formats/input/archive.h"
#include "daemon/formats/input/body_reader.h"
#include "daemon/formats/input/detect.h"
#include "daemon/formats/input/table_formats.h"
#include "daemon/formats/matrix.h"
#include "daemon/jobs/data_dir.h"
#include "daemon/jobs/operands/shared_file.h"
#include "daemon/jobs/operands/table_operand.h"
#include "daemon/no_memory.h"

#define CHUNK_SIZE ((size_t)64 << 10)

/* Takes the ending off the name, if it has it. */
static bool ending_take(struct span *name, const char *ending)
{
    size_t size = strlen(ending);
    if (name->size < size || strncasecmp(name->start + name->size - size, ending, size) != 0)
        return false;
    name->size -= size;
    return true;
}

/* The name's endings take the place of Content-Encoding and Content-Type. */
static void name_read(struct data_file *file, const char *path)
{
    struct span name = {path, strlen(path)};
    if (ending_take(&name, ".gz"))
        file->coding = &coding_gzip;
    else if (ending_take(&name, ".zst"))
        file->coding = &coding_zstd;
    if (file->options.format == FORMAT_DETECT && ending_take(&name, ".safetensors"))
        file->options.format = FORMAT_SAFETENSORS;
    if (file->options.format == FORMAT_DETECT && ending_take(&name, ".npz"))
        file->options.format = FORMAT_NPZ;
    if (ending_take(&name, ".raw") || ending_take(&name, ".bin"))
        file->options.content_type = "application/octet-stream";
}

static enum status format_settle(struct data_file *file, struct error *error)
{
    struct body_options *options = &file->options;
    char head[DETECT_WINDOW];
    size_t size = options->length < sizeof head ? options->length : sizeof head;
    enum status status = file_read(file->descriptor, 0, size, head, error);
    if (status != STATUS_OK)
        return status;
    return format_detect((struct span){head, size}, true, media_parse(options->content_type), options->array.has_dtype,
                         &options->format, error);
}

/* A file that is compressed or converted can only be read from its start, so its format is left to its reader. */
static enum status file_examine(struct data_file *file, const char *path, struct error *error)
{
    const struct body_options *options = &file->options;
    name_read(file, path);
    if (file->coding || options->charset)
        return STATUS_OK;
    enum status status = options->format == FORMAT_DETECT ? format_settle(file, error) : STATUS_OK;
    if (status == STATUS_OK)
        status = options_check_picks(options->format, options->text.column, options->tensor, error);
    file->located = status == STATUS_OK && !options->wants_table && format_is_binary(options->format) &&
                    !archive_is_needed(options);
    return file->located ? file_array_locate(file->descriptor, options, &file->array, error) : status;
}

enum status data_file_open(const struct resources *resources, const char *path, const struct body_options *options,
                           struct data_file **file, struct error *error)
{
    struct data_file *made = *file = malloc(sizeof *made);
    if (!made)
        return refuse_memory_for("the file", error);
    *made = (struct data_file){.descriptor = -1, .options = *options};
    enum status status = data_dir_open(&resources->data_dir, path, &made->descriptor, &made->options.length, error);
    if (status == STATUS_OK && hosts_count(resources->engine) > 1)
        status =
            shared_file_create(resources->data_dir.directory, path, made->descriptor, &made->options.shared, error);
    if (status == STATUS_OK)
        status = file_examine(made, path, error);
    made->whole = made->array;
    return status;
}

/* A file takes host memory as a body does. */
struct reading {
    struct body_reader *reader;
    struct decoder *decoder; /* or NULL */
    struct share share;
};

static enum status reading_feed(void *context, struct span bytes, struct error *error)
{
    struct reading *reading = context;
    enum status status = body_feed(reading->reader, bytes.start, bytes.size, error);
    if (status != STATUS_OK)
        return status;
    return share_grow(&reading->share, body_held(reading->reader) + decoder_held(reading->decoder), error);
}

static enum status chunks_feed(const struct data_file *file, struct reading *reading, struct error *error)
{
    char chunk[CHUNK_SIZE];
    struct decoder *decoder = reading->decoder;
    enum status status = STATUS_OK;
    for (uint64_t done = 0; done < file->options.length && status == STATUS_OK; done += sizeof chunk) {
        size_t size = file->options.length - done < sizeof chunk ? file->options.length - done : sizeof chunk;
        struct span bytes = {chunk, size};
        status = file_read(file->descriptor, done, size, chunk, error);
        if (status == STATUS_OK)
            status = decoder ? decoder_feed(decoder, bytes, (struct sink){reading_feed, reading}, error)
                             : reading_feed(reading, bytes, error);
    }
    return status == STATUS_OK && decoder ? decoder_check_end(decoder, error) : status;
}

static void body_release(struct body *body)
{
    if (body->kind == BODY_ARRAY)
        array_release(body->operand.array);
    if (body->kind == BODY_MATRIX)
        matrix_parts_release(&body->parts);
    if (body->kind == BODY_TABLE)
        table_release(body->table);
    if (body->kind == BODY_ARCHIVE)
        archive_close(body->archive);
}

/* A file may hold a table as a body does, but no other parameter. */
static enum status object_read(const struct resources *resources, const struct body_options *options, struct body *body,
                               struct error *error)
{
    struct envelope envelope;
    enum status status = envelope_parse(body->text, &envelope, error);
    if (status != STATUS_OK)
        return status;
    const struct envelope_member *member = envelope.members;
    *body = (struct body){.kind = BODY_TABLE};
    if (envelope.count == 1 && strcmp(member->name, "data") == 0)
        status = table_operand_load(resources, &(struct operand){FORM_OBJECT, member->text}, &options->table,
                                    &body->table, error);
    else
        status =
            fail(error, STATUS_INVALID,
                 "the file is a JSON object that is no table; save a list of records, or {\"data\": {\"a\": [...]}}");
    envelope_release(&envelope);
    return status;
}

static enum status file_parse(const struct data_file *file, const struct resources *resources, struct body *body,
                              struct error *error)
{
    struct body_options options = file->options;
    options.shared = NULL; /* The reader spools a copy. */
    if (file->located)
        options.max_body = options.length;
    if (file->coding)
        options.length = LENGTH_UNKNOWN;
    struct reading reading = {.share.budget = resources->budget};
    enum status status = body_begin(resources->engine, &options, &reading.reader, error);
    if (status == STATUS_OK && file->coding)
        status = decoder_open(file->coding, options.max_body, &reading.decoder, error);
    if (status == STATUS_OK)
        status = chunks_feed(file, &reading, error);
    if (status == STATUS_OK)
        status = body_finish(reading.reader, body, error);
    if (status == STATUS_OK && options.wants_table && body->kind == BODY_ENVELOPE)
        status = object_read(resources, &options, body, error);
    if (status == STATUS_OK) {
        status = options_check_picks(body_format(reading.reader), options.text.column, options.tensor, error);
        if (status != STATUS_OK)
            body_release(body);
    }
    decoder_close(reading.decoder);
    body_close(reading.reader);
    share_release(&reading.share);
    if (status == STATUS_OK && (body->kind == BODY_EMPTY || body->kind == BODY_ENVELOPE))
        return fail(error, STATUS_INVALID, "the file is %s; name one that holds %s",
                    body->kind == BODY_EMPTY ? "empty" : "a JSON object", options.wants_table ? "a table" : "an array");
    return status;
}

enum status data_file_load(struct data_file *file, const struct resources *resources, struct body *body,
                           struct error *error)
{
    bool as_it_is = !file->coding && !file->options.charset;
    if (as_it_is && table_format_reads_files(file->options.format))
        return table_file_read(resources->engine, file->descriptor, &file->options, body, error);
    if (as_it_is && !file->options.wants_table && archive_is_needed(&file->options)) {
        int descriptor = file->descriptor;
        struct body_options options = file->options;
        file->descriptor = -1;
        file->options.shared = NULL;
        return archive_read(resources->engine, descriptor, &options, body, error);
    }
    /* An upload transposes faster, but sends it all through the first host. */
    file->array.transposes = file->array.fortran_order && file->array.shared && file_array_can_transpose(&file->array);
    if (!file->located || (file->array.fortran_order && !file->array.transposes))
        return file_parse(file, resources, body, error);
    struct source source = file_array_source(&file->array);
    *body = (struct body){.kind = BODY_ARRAY, .operand.shape = file->array.shape};
    return array_from_source(resources->engine, &source, file->options.array.lifetime, &body->operand.array, error);
}

void data_file_close(struct data_file *file)
{
    if (file && file->descriptor >= 0)
        close(file->descriptor);
    free(file ? file->options.shared : NULL);
    free(file);
}
