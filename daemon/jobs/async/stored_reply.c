#include "daemon/jobs/async/stored_reply.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/formats/output/scalar.h"
#include "daemon/jobs/reply/memory_stream.h"
#include "daemon/jobs/reply/problem.h"
#include "daemon/no_memory.h"

#define PIECE_SIZE ((size_t)64 << 10)

/* An f64 and its comma take at most 25 bytes. */
#define KEPT_ROWS 10000000
_Static_assert((size_t)KEPT_ROWS * 25 + FIELDS_CAPACITY <= KEPT_BYTES, "a result of so many rows always fits");

#define STORE_ADVICE "give store=NAME, and then read /v1/arrays/NAME/data"

/* Long replies are written one at a time, so that all the jobs together add KEPT_BYTES at most to what is kept. */
static pthread_mutex_t long_reply_lock = PTHREAD_MUTEX_INITIALIZER;

enum status stored_reply_check(const struct call *call, struct error *error)
{
    uint64_t rows = call->matrix && !call->parameters.store ? matrix_describe(call->matrix).rows : 0;
    if (rows <= KEPT_ROWS)
        return STATUS_OK;
    return fail(error, STATUS_TOO_LARGE,
                "the result has %" PRIu64 " values, and an asynchronous job's reply holds %d; " STORE_ADVICE, rows,
                KEPT_ROWS);
}

static enum status refuse_memory(struct error *error)
{
    return fail(error, STATUS_OUT_OF_MEMORY, "the host has no memory left for the reply; " STORE_ADVICE);
}

/* Leaves out the line end that closes a body. */
static char *body_copy(struct span body)
{
    return body.size > 0 ? strndup(body.start, body.size - 1) : NULL;
}

static enum status pieces_write(struct writer *writer, struct job_entry *entry, FILE *stream, struct error *error)
{
    char piece[PIECE_SIZE];
    for (size_t total = 0, size = 0; total <= KEPT_BYTES; total += size) {
        enum status status = job_table_proceed(entry, NULL, error);
        if (status == STATUS_OK)
            status = writer_read(writer, piece, sizeof piece, &size, error);
        if (status != STATUS_OK || size == 0)
            return status;
        if (fwrite(piece, 1, size, stream) != size)
            return refuse_memory(error);
    }
    return fail(error, STATUS_TOO_LARGE, "the reply is over the %zu MiB that an asynchronous job keeps; " STORE_ADVICE,
                KEPT_BYTES >> 20);
}

static enum status long_reply_write(struct writer *writer, struct job_entry *entry, char **text, struct error *error)
{
    FILE *stream = memory_stream_open(text);
    if (!stream)
        return refuse_memory(error);
    enum status status = pieces_write(writer, entry, stream, error);
    if (fclose(stream) != 0 && status == STATUS_OK)
        status = refuse_memory(error);
    if (status == STATUS_OK) {
        (*text)[strlen(*text) - 1] = '\0';
        return STATUS_OK;
    }
    free(*text);
    *text = NULL;
    return status;
}

/* A job that stores replies with fields alone, but for a histogram's edges. */
static size_t room_needed(const struct call *call)
{
    size_t edges = call->action->scope == SCOPE_HISTOGRAM ? (size_t)call->parameters.bins + 1 : 0;
    return FIELDS_CAPACITY + edges * SCALAR_TEXT_SIZE;
}

enum status stored_reply_reserve(const struct call *call, struct stored_reply *stored, struct error *error)
{
    if (!call->parameters.store)
        return STATUS_OK;
    stored->room = room_needed(call);
    stored->text = malloc(stored->room);
    if (!stored->text)
        return refuse_memory_for("the reply", error);
    return STATUS_OK;
}

static enum status room_read(struct writer *writer, struct stored_reply *stored, size_t *size, struct error *error)
{
    enum status status;
    size_t more;
    *size = 0;
    pthread_mutex_lock(&long_reply_lock);
    do {
        assert(*size < stored->room);
        status = writer_read(writer, stored->text + *size, stored->room - *size, &more, error);
        *size += more;
    } while (status == STATUS_OK && more > 0);
    pthread_mutex_unlock(&long_reply_lock);
    return status;
}

/* The room is then cut to size, if that can be done. */
static enum status room_fill(struct reply *reply, struct stored_reply *stored, struct error *error)
{
    size_t size = reply->fields.size;
    if (reply->body == REPLY_FIELDS)
        memcpy(stored->text, reply->fields.text, size);
    else if (room_read(reply->writer, stored, &size, error) != STATUS_OK)
        return error->status;
    assert(size > 0);
    stored->text[size - 1] = '\0';
    char *fitted = realloc(stored->text, size);
    if (fitted)
        stored->text = fitted;
    return STATUS_OK;
}

enum status stored_reply_write(struct reply *reply, struct job_entry *entry, struct stored_reply *stored,
                               struct error *error)
{
    if (stored->text)
        return room_fill(reply, stored, error);
    char **text = &stored->text;
    struct span whole = {reply->fields.text, reply->fields.size};
    if (reply->body == REPLY_DOCUMENT)
        whole = (struct span){reply->document, strlen(reply->document)};
    if (reply->body != REPLY_VALUES || writer_whole(reply->writer, &whole)) {
        *text = body_copy(whole);
        return *text ? STATUS_OK : refuse_memory(error);
    }
    pthread_mutex_lock(&long_reply_lock);
    enum status status = long_reply_write(reply->writer, entry, text, error);
    pthread_mutex_unlock(&long_reply_lock);
    return status;
}

char *stored_reply_of_problem(const struct error *error)
{
    struct problem problem;
    problem_make(error, &problem);
    return body_copy((struct span){problem.text, problem.size});
}
