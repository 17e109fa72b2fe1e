#include "daemon/formats/input/archive.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/formats/binary/safetensors.h"
#include "daemon/formats/binary/tensor_choice.h"
#include "daemon/formats/codec/zip_file.h"
#include "daemon/formats/input/body_reader.h"
#include "daemon/formats/utf8.h"
#include "daemon/no_memory.h"

#define NPY_ENDING ".npy"

struct member {
    const char *name;     /* a key of the archive's `names` */
    struct tensor tensor; /* of safetensors */
    uint64_t zip_index, size;
};

struct archive {
    struct engine *engine;
    int descriptor;
    struct shared_source *shared;
    uint64_t length;
    struct array_options options;
    struct zip_reader *zip; /* NULL for safetensors */
    json_t *names;          /* an object, used as a set */
    struct member *members;
    size_t count, capacity;
    uint64_t limit, used; /* bytes of the members; they may overlap, or be compressed */
};

/* ---- Listing ---- */

static enum status name_add(struct archive *archive, const char *name, const char **kept, struct error *error)
{
    if (json_object_get(archive->names, name))
        return fail(error, STATUS_INVALID, "several tensors are named \"%.80s\"; save the file again", name);
    if (!utf8_is_valid((struct span){name, strlen(name)}))
        return fail(error, STATUS_INVALID, "the name \"%.80s\" is not UTF-8; save the file again", name);
    if (json_object_set_new(archive->names, name, json_null()) != 0)
        return refuse_memory_for("the list of tensors", error);
    *kept = json_object_iter_key(json_object_iter_at(archive->names, name));
    return STATUS_OK;
}

static enum status member_add(struct archive *archive, const char *name, struct member member, uint64_t bytes,
                              struct error *error)
{
    if (bytes > archive->limit - archive->used)
        return fail(error, STATUS_TOO_LARGE,
                    "the file expands to more than max-body, %" PRIu64 " bytes; send less, or raise max-body",
                    archive->limit);
    archive->used += bytes;
    if (archive->count == archive->capacity) {
        struct member *grown = reallocarray(archive->members, 2 * archive->capacity + 1, sizeof *grown);
        if (!grown)
            return refuse_memory_for("the list of tensors", error);
        archive->members = grown;
        archive->capacity = 2 * archive->capacity + 1;
    }
    enum status status = name_add(archive, name, &member.name, error);
    if (status == STATUS_OK)
        archive->members[archive->count++] = member;
    return status;
}

static enum status tensor_add(void *context, const char *name, const struct tensor *tensor, struct error *error)
{
    struct archive *archive = context;
    enum status status = tensor_check_length(tensor, archive->length, error);
    if (status == STATUS_OK)
        status = options_check_dtype(&archive->options, tensor->dtype, error);
    if (status == STATUS_OK)
        status = options_check_shape(&archive->options, &tensor->shape, error);
    if (status != STATUS_OK)
        return tensor_blame(name, error);
    return member_add(archive, name, (struct member){.tensor = *tensor}, tensor->end - tensor->start, error);
}

static enum status safetensors_list(struct archive *archive, struct error *error)
{
    char *header;
    size_t size;
    enum status status = file_header_read(archive->descriptor, FORMAT_SAFETENSORS, &header, &size, error);
    if (status == STATUS_OK)
        status = safetensors_visit((struct span){header, size}, tensor_add, archive, error);
    free(header);
    return status;
}

/* As for numpy, a member that is no .npy file is no array. */
static enum status zip_member_offer(struct archive *archive, struct tensor_choice *choice, uint64_t index,
                                    struct error *error)
{
    struct zip_member found;
    if (zip_reader_describe(archive->zip, index, &found, error) != STATUS_OK)
        return error->status;
    size_t size = strlen(found.name);
    if (size < strlen(NPY_ENDING) || strcmp(found.name + size - strlen(NPY_ENDING), NPY_ENDING) != 0)
        return STATUS_OK;
    char *name = strndup(found.name, size - strlen(NPY_ENDING));
    if (!name)
        return refuse_memory_for("the list of tensors", error);
    enum status status = STATUS_OK;
    if (tensor_choice_offer(choice, name) && (archive->count == 0 || tensor_is_every(choice->wanted)))
        status = member_add(archive, name, (struct member){.zip_index = index, .size = found.size},
                            MAX(found.size, found.packed_size), error);
    free(name);
    return status;
}

static enum status zip_list(struct archive *archive, const char *wanted, struct error *error)
{
    struct tensor_choice choice = {.wanted = wanted};
    enum status status = zip_reader_open(archive->descriptor, archive->length, &archive->zip, error);
    for (uint64_t i = 0; status == STATUS_OK && i < zip_reader_count(archive->zip); i++)
        status = zip_member_offer(archive, &choice, i, error);
    return status == STATUS_OK ? tensor_choice_check(&choice, error) : status;
}

enum status archive_read(struct engine *engine, int descriptor, const struct body_options *options, struct body *body,
                         struct error *error)
{
    struct archive *archive = malloc(sizeof *archive);
    if (!archive) {
        close(descriptor);
        free(options->shared);
        return refuse_memory_for("the list of tensors", error);
    }
    *archive = (struct archive){.engine = engine,
                                .descriptor = descriptor,
                                .shared = options->shared,
                                .length = options->length,
                                .options = options->array,
                                .names = json_object(),
                                .limit = MAX(options->length, options->max_body)};
    enum status status = !archive->names                 ? refuse_memory_for("the list of tensors", error)
                         : options->format == FORMAT_NPZ ? zip_list(archive, options->tensor, error)
                                                         : safetensors_list(archive, error);
    if (status == STATUS_OK && tensor_is_every(options->tensor)) {
        *body = (struct body){.kind = BODY_ARCHIVE, .archive = archive};
        return STATUS_OK;
    }
    *body = (struct body){.kind = BODY_ARRAY};
    if (status == STATUS_OK)
        status = archive_load(archive, 0, &body->operand, error);
    archive_close(archive);
    return status;
}

/* ---- A tensor ---- */

size_t archive_count(const struct archive *archive)
{
    return archive->count;
}

const char *archive_name(const struct archive *archive, size_t index)
{
    return archive->members[index].name;
}

bool archive_locate(const struct archive *archive, size_t index, struct file_array *array)
{
    const struct tensor *tensor = &archive->members[index].tensor;
    *array = (struct file_array){.descriptor = archive->descriptor,
                                 .offset = tensor->start,
                                 .dtype = tensor->dtype,
                                 .shape = tensor->shape,
                                 .shared = archive->shared};
    return !archive->zip;
}

static enum status npy_feed(void *reader, struct span bytes, struct error *error)
{
    return body_feed(reader, bytes.start, bytes.size, error);
}

static enum status npy_load(struct archive *archive, const struct member *member, struct shaped_array *array,
                            struct error *error)
{
    struct body_options options = {
        .format = FORMAT_NPY, .array = archive->options, .length = member->size, .max_body = archive->limit};
    if (member->size == 0)
        return fail(error, STATUS_INVALID, "it has no bytes; save the file again");
    struct body_reader *reader;
    struct body body;
    enum status status = body_begin(archive->engine, &options, &reader, error);
    if (status == STATUS_OK)
        status = zip_reader_extract(archive->zip, member->zip_index, (struct sink){npy_feed, reader}, error);
    if (status == STATUS_OK)
        status = body_finish(reader, &body, error);
    if (status == STATUS_OK)
        *array = body.operand;
    body_close(reader);
    return status;
}

enum status archive_load(struct archive *archive, size_t index, struct shaped_array *array, struct error *error)
{
    struct file_array located;
    enum status status;
    if (archive_locate(archive, index, &located)) {
        struct source source = file_array_source(&located);
        array->shape = located.shape;
        status = array_from_source(archive->engine, &source, archive->options.lifetime, &array->array, error);
    } else {
        status = npy_load(archive, &archive->members[index], array, error);
    }
    if (status == STATUS_OK)
        return STATUS_OK;
    array->array = NULL;
    return tensor_blame(archive_name(archive, index), error);
}

void archive_close(struct archive *archive)
{
    if (!archive)
        return;
    zip_reader_close(archive->zip);
    close(archive->descriptor);
    json_decref(archive->names);
    free(archive->shared);
    free(archive->members);
    free(archive);
}
