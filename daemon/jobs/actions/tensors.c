#include "daemon/jobs/actions/tensors.h"

#include <stdlib.h>

#include "daemon/formats/binary/tensor_choice.h"
#include "daemon/jobs/actions/catalog.h"
#include "daemon/jobs/reply/document.h"
#include "daemon/no_memory.h"

#define MAX_RESULTS_BYTES ((off_t)128 << 20)
#define PIECE_SIZE ((size_t)64 << 10)

/* ---- A job for each ---- */

/* The call lends a copy of itself, since a job slices its operands. */
static enum status tensor_run(const struct call *call, size_t index, struct reply *reply, struct error *error)
{
    struct call job = *call;
    struct data_file file;
    job.archive = NULL;
    if (archive_locate(call->archive, index, &file.array) && call->action->streams(call, &file.array))
        job.file = &file;
    else if (archive_load(call->archive, index, &job.operands.data, error) != STATUS_OK)
        return error->status;
    if (job.operands.other.array)
        array_retain(job.operands.other.array);
    if (job.operands.offsets.array)
        array_retain(job.operands.offsets.array);
    enum status status = call->action->run(&job, reply, error);
    operands_release(&job.operands);
    return status == STATUS_OK ? status : tensor_blame(archive_name(call->archive, index), error);
}

static enum status result_print(FILE *stream, const char *name, struct reply *result, struct error *error)
{
    json_t *key = json_string(name);
    bool printed = key && json_dumpf(key, stream, JSON_ENCODE_ANY) == 0;
    json_decref(key);
    if (!printed)
        return refuse_memory_for("the tensors", error);
    fputc(':', stream);
    if (result->body == REPLY_FIELDS)
        fputs(result->fields.text, stream);
    char piece[PIECE_SIZE];
    for (size_t size = 1; result->writer && size > 0 && !ferror(stream) && ftello(stream) <= MAX_RESULTS_BYTES;) {
        if (writer_read(result->writer, piece, sizeof piece, &size, error) != STATUS_OK)
            return error->status;
        fwrite(piece, 1, size, stream);
    }
    if (ftello(stream) <= MAX_RESULTS_BYTES)
        return STATUS_OK;
    return fail(error, STATUS_TOO_LARGE, "the results take over %d MiB; ask for one tensor at a time",
                (int)(MAX_RESULTS_BYTES >> 20));
}

struct results {
    const struct call *call;
    struct timing *timing;
    struct error *error; /* Its status starts as STATUS_OK. */
};

static enum status result_add(const struct results *results, size_t index, FILE *stream, struct error *error)
{
    struct reply result;
    reply_init(&result);
    enum status status = tensor_run(results->call, index, &result, error);
    if (status == STATUS_OK)
        status = result_print(stream, archive_name(results->call->archive, index), &result, error);
    results->timing->queue += result.timing.queue;
    results->timing->compute += result.timing.compute;
    reply_release(&result);
    return status;
}

static void results_print(FILE *stream, const void *subject)
{
    const struct results *results = subject;
    enum status status = STATUS_OK;
    fputs("{\"results\":{", stream);
    for (size_t i = 0; i < archive_count(results->call->archive) && status == STATUS_OK; i++) {
        fputs(i > 0 ? "," : "", stream);
        status = result_add(results, i, stream, results->error);
    }
    fputs("}}\n", stream);
    results->error->status = status;
}

enum status tensors_run_each(struct call *call, struct reply *reply, struct error *error)
{
    struct error failure = {.status = STATUS_OK};
    struct results results = {call, &reply->timing, &failure};
    enum status status = document_print(reply, output_content_type(OUTPUT_JSON), results_print, &results, error);
    return failure.status == STATUS_OK ? status : (*error = failure).status;
}

/* ---- An array for each ---- */

struct named_array {
    char name[STORE_NAME_MAX + 2]; /* A longer one is cut short, and is still too long. */
    struct stored value;
};

static enum status arrays_load(const struct call *call, struct named_array *arrays, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *tensor = archive_name(call->archive, i);
        (void)snprintf(arrays[i].name, sizeof arrays[i].name, "%s.%s", call->name, tensor);
        if (store_check_name(arrays[i].name, error) != STATUS_OK)
            return tensor_blame(tensor, error);
    }
    for (size_t i = 0; i < count; i++)
        if (archive_load(call->archive, i, &arrays[i].value.shaped, error) != STATUS_OK)
            return error->status;
    for (size_t i = 0; i < count; i++)
        catalog_stamp(call, &arrays[i].value);
    return STATUS_OK;
}

/* So that a quota refuses all of them, and not only the last. */
static enum status arrays_check_quota(const struct call *call, const struct named_array *arrays, size_t count,
                                      struct error *error)
{
    uint64_t bytes = 0, replaced = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += arrays[i].value.held_bytes;
        replaced += store_owned_bytes(call->resources->store, STORED_ARRAY, arrays[i].name);
    }
    return store_check_quota(call->resources->store, bytes, replaced, error);
}

static enum status arrays_store(const struct call *call, const struct named_array *arrays, size_t count,
                                struct reply *reply, struct error *error)
{
    json_t *entries = json_array();
    for (size_t i = 0; i < count; i++)
        entries = document_append(entries, catalog_entry(call->resources->engine, arrays[i].name, &arrays[i].value));
    if (document_from_json(reply, json_pack("{s:o}", stored_kind_plural(STORED_ARRAY), entries), error) != STATUS_OK)
        return error->status;
    for (size_t i = 0; i < count; i++) {
        struct change change = {.precondition = &call->precondition};
        struct error cause;
        if (store_put(call->resources->store, arrays[i].name, &arrays[i].value, NULL, &change, &cause) != STATUS_OK)
            return fail(error, cause.status, "%s was not stored, nor those after it, but the %zu before it were: %s",
                        arrays[i].name, i, cause.detail);
        reply->created |= change.created;
    }
    return STATUS_OK;
}

enum status tensors_put(struct call *call, struct reply *reply, struct error *error)
{
    size_t count = archive_count(call->archive);
    struct named_array *arrays = calloc(count, sizeof *arrays);
    if (!arrays)
        return refuse_memory_for("the tensors", error);
    enum status status = arrays_load(call, arrays, count, error);
    if (status == STATUS_OK)
        status = arrays_check_quota(call, arrays, count, error);
    if (status == STATUS_OK)
        status = arrays_store(call, arrays, count, reply, error);
    for (size_t i = 0; i < count; i++)
        array_release(arrays[i].value.shaped.array);
    free(arrays);
    return status;
}
