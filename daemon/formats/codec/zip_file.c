#include "daemon/formats/codec/zip_file.h"

#include <stdlib.h>
#include <sys/param.h>
#include <zip.h>

#include "daemon/formats/spool.h"
#include "daemon/no_memory.h"

/* Room for some 200,000 members, for each of which libzip takes several times as much. */
#define DIRECTORY_LIMIT ((uint64_t)16 << 20)

#define PIECE_SIZE ((size_t)64 << 10)

struct zip_reader {
    int descriptor;
    uint64_t length, offset;
    uint64_t directory_bytes; /* read while `zip` was being opened */
    zip_t *zip;
    zip_error_t source_error;
    struct error read_error; /* the cause, if the source has failed */
};

static zip_int64_t source_read(struct zip_reader *reader, void *bytes, uint64_t wanted)
{
    size_t size = MIN(wanted, reader->length - reader->offset);
    reader->directory_bytes += reader->zip ? 0 : size;
    if (reader->directory_bytes > DIRECTORY_LIMIT)
        error_set(&reader->read_error, STATUS_INVALID,
                  "the npz file's list of members is over %d MiB; save the arrays in several files",
                  (int)(DIRECTORY_LIMIT >> 20));
    else if (file_read(reader->descriptor, reader->offset, size, bytes, &reader->read_error) == STATUS_OK) {
        reader->offset += size;
        return (zip_int64_t)size;
    }
    zip_error_set(&reader->source_error, ZIP_ER_READ, 0);
    return -1;
}

static zip_int64_t source_seek(struct zip_reader *reader, void *arguments, uint64_t size)
{
    zip_int64_t offset =
        zip_source_seek_compute_offset(reader->offset, reader->length, arguments, size, &reader->source_error);
    if (offset < 0)
        return -1;
    reader->offset = (uint64_t)offset;
    return 0;
}

static zip_int64_t source_serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    struct zip_reader *reader = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        return source_read(reader, data, size);
    case ZIP_SOURCE_SEEK:
        return source_seek(reader, data, size);
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)reader->offset;
    case ZIP_SOURCE_STAT:
        *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE, .size = reader->length};
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&reader->source_error, data, size);
    default:
        return 0;
    }
}

static enum status refuse_damage(const char *cause, struct error *error)
{
    return fail(error, STATUS_INVALID, "the npz file is truncated or corrupt (%s); send the whole file, with curl -T",
                cause);
}

static enum status refuse(const struct zip_reader *reader, zip_error_t *cause, struct error *error)
{
    if (reader->read_error.status != STATUS_OK)
        return (*error = reader->read_error).status;
    if (zip_error_code_zip(cause) == ZIP_ER_MEMORY)
        return refuse_memory_for("the npz file", error);
    return refuse_damage(zip_error_strerror(cause), error);
}

enum status zip_reader_open(int descriptor, uint64_t length, struct zip_reader **reader, struct error *error)
{
    struct zip_reader *made = *reader = malloc(sizeof *made);
    if (!made)
        return refuse_memory_for("the npz file", error);
    *made = (struct zip_reader){.descriptor = descriptor, .length = length};
    zip_error_t cause;
    zip_error_init(&cause);
    zip_source_t *source = zip_source_function_create(source_serve, made, &cause);
    made->zip = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    enum status status = made->zip ? STATUS_OK : refuse(made, &cause, error);
    if (!made->zip)
        zip_source_free(source);
    zip_error_fini(&cause);
    return status;
}

uint64_t zip_reader_count(const struct zip_reader *reader)
{
    return (uint64_t)zip_get_num_entries(reader->zip, 0);
}

enum status zip_reader_describe(struct zip_reader *reader, uint64_t index, struct zip_member *member,
                                struct error *error)
{
    zip_stat_t found;
    if (zip_stat_index(reader->zip, index, 0, &found) != 0)
        return refuse(reader, zip_get_error(reader->zip), error);
    *member = (struct zip_member){found.name, found.size, found.comp_size};
    return STATUS_OK;
}

static enum status pieces_feed(const struct zip_reader *reader, zip_file_t *file, uint64_t left, struct sink sink,
                               struct error *error)
{
    char piece[PIECE_SIZE];
    for (zip_int64_t size; (size = zip_fread(file, piece, sizeof piece)) != 0; left -= (uint64_t)size) {
        if (size < 0)
            return refuse(reader, zip_file_get_error(file), error);
        if ((uint64_t)size > left)
            return refuse_damage("a member is longer than it claims", error);
        if (sink.feed(sink.context, (struct span){piece, (size_t)size}, error) != STATUS_OK)
            return error->status;
    }
    return left == 0 ? STATUS_OK : refuse_damage("a member is shorter than it claims", error);
}

enum status zip_reader_extract(struct zip_reader *reader, uint64_t index, struct sink sink, struct error *error)
{
    zip_stat_t found;
    if (zip_stat_index(reader->zip, index, 0, &found) != 0)
        return refuse(reader, zip_get_error(reader->zip), error);
    if (found.encryption_method != ZIP_EM_NONE ||
        (found.comp_method != ZIP_CM_STORE && found.comp_method != ZIP_CM_DEFLATE))
        return fail(error, STATUS_UNSUPPORTED, "it is %s; save the file with numpy.savez or savez_compressed",
                    found.encryption_method != ZIP_EM_NONE ? "encrypted" : "neither stored nor deflated");
    zip_file_t *file = zip_fopen_index(reader->zip, index, 0);
    if (!file)
        return refuse(reader, zip_get_error(reader->zip), error);
    enum status status = pieces_feed(reader, file, found.size, sink, error);
    zip_fclose(file);
    return status;
}

void zip_reader_close(struct zip_reader *reader)
{
    if (reader && reader->zip)
        zip_discard(reader->zip);
    free(reader);
}
