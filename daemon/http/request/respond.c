#include "daemon/http/request/respond.h"

#include <assert.h>
#include <gnutls/gnutls.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/formats/chars.h"
#include "daemon/http/server/route.h"
#include "daemon/jobs/reply/memory_stream.h"
#include "daemon/jobs/reply/problem.h"
#include "daemon/no_memory.h"
#include "daemon/service/log.h"
#include "daemon/store/value/precondition.h"

#define STREAM_BLOCK_SIZE ((size_t)256 << 10)
#define TIMING_TEXT_SIZE 128
#define MAX_HEADERS 12

static int response_target_socket(const struct response_target *target)
{
    return MHD_get_connection_info(target->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool response_target_has_gone(const struct response_target *target)
{
    struct pollfd watched = {.fd = response_target_socket(target), .events = POLLRDHUP};
    return poll(&watched, 1, 0) > 0;
}

/* ---- Headers ---- */

struct header_list {
    unsigned count;
    struct {
        const char *name, *value;
    } entries[MAX_HEADERS];
    char methods[METHODS_TEXT_SIZE]; /* for an entry to point at */
};

static void header_add(struct header_list *list, const char *name, const char *value)
{
    assert(list->count < MAX_HEADERS);
    list->entries[list->count].name = name;
    list->entries[list->count++].value = value;
}

static void header_add_methods(struct header_list *list, const char *name, unsigned methods)
{
    methods_format(methods, list->methods);
    header_add(list, name, list->methods);
}

static void headers_begin(struct header_list *list, const struct response_target *target)
{
    list->count = 0;
    if (target->last)
        header_add(list, "Connection", "close");
    if (target->origin) {
        header_add(list, "Access-Control-Allow-Origin", target->origin);
        header_add(list, "Access-Control-Expose-Headers",
                   "ETag, Gpureduce-Reply, Server-Timing, Retry-After, Location, Preference-Applied");
        header_add(list, "Vary", "Origin");
    }
}

static void problem_headers(struct header_list *list, const struct response_target *target,
                            const struct problem *problem)
{
    headers_begin(list, target);
    header_add(list, "Content-Type", PROBLEM_CONTENT_TYPE);
    if (problem->http_status == MHD_HTTP_METHOD_NOT_ALLOWED)
        header_add_methods(list, "Allow", target->allowed);
    if (problem->http_status == MHD_HTTP_UNAUTHORIZED)
        header_add(list, "WWW-Authenticate", "Bearer realm=\"gpureduced\"");
    if (problem->http_status == MHD_HTTP_SERVICE_UNAVAILABLE)
        header_add(list, "Retry-After", "1");
}

/* Milliseconds to three places. printf's floats would cost a small request a microsecond. */
static char *duration_write(char *text, const char *label, double seconds)
{
    uint64_t microseconds = seconds > 0 ? (uint64_t)(seconds * 1e6 + 0.5) : 0;
    text = chars_write_natural(stpcpy(text, label), microseconds / 1000);
    *text++ = '.';
    for (unsigned place = 100; place > 0; place /= 10)
        *text++ = (char)('0' + microseconds / place % 10);
    *text = '\0';
    return text;
}

static void timing_format(const struct timing *timing, char text[TIMING_TEXT_SIZE])
{
    text = duration_write(text, "read;dur=", timing->read);
    text = duration_write(text, ", queue;dur=", timing->queue);
    duration_write(text, ", compute;dur=", timing->compute);
}

/* ---- Bodies ---- */

/* A body in one buffer leaves in the same write as the header. */
static struct MHD_Response *response_copy(const struct response_target *target, const char *bytes, size_t size)
{
    counter_add(target->sent_bytes, target->head ? 0 : size);
    return MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY);
}

/* It may outlive the response target. */
struct stream {
    struct writer *writer;
    _Atomic uint64_t *sent_bytes;
};

static ssize_t on_stream_read(void *context, uint64_t position, char *buffer, size_t capacity)
{
    (void)position;
    const struct stream *stream = context;
    size_t size;
    struct error error;
    if (writer_read(stream->writer, buffer, capacity, &size, &error) != STATUS_OK) {
        log_line(LOG_LEVEL_ERROR, "a reply was cut off: %s", error.detail);
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    counter_add(stream->sent_bytes, size);
    return size > 0 ? (ssize_t)size : MHD_CONTENT_READER_END_OF_STREAM;
}

static void on_stream_end(void *context)
{
    struct stream *stream = context;
    writer_close(stream->writer);
    free(stream);
}

static struct MHD_Response *response_of_values(const struct response_target *target, struct reply *reply)
{
    struct span whole;
    if (writer_whole(reply->writer, &whole))
        return response_copy(target, whole.start, whole.size);
    struct stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct stream){reply->writer, target->sent_bytes};
    uint64_t length = writer_length(reply->writer);
    struct MHD_Response *response = MHD_create_response_from_callback(
        length == LENGTH_UNKNOWN ? MHD_SIZE_UNKNOWN : length, STREAM_BLOCK_SIZE, on_stream_read, stream, on_stream_end);
    if (!response) {
        free(stream);
        return NULL;
    }
    reply->writer = NULL;
    /* libmicrohttpd 0.9.75 sends a last chunk even after HEAD, which the client takes for the next reply. */
    if (target->head && length == LENGTH_UNKNOWN)
        MHD_set_response_options(response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
    return response;
}

static struct MHD_Response *response_of_reply(const struct response_target *target, struct reply *reply)
{
    if (reply->body == REPLY_FIELDS)
        return response_copy(target, reply->fields.text, reply->fields.size);
    if (reply->body == REPLY_DOCUMENT)
        return response_copy(target, reply->document, strlen(reply->document));
    return reply->body == REPLY_VALUES ? response_of_values(target, reply) : response_copy(target, "", 0);
}

/* ---- Sending ---- */

/* Consumes the response, which may be NULL. */
static enum MHD_Result response_queue(const struct response_target *target, unsigned http_status,
                                      const struct header_list *list, struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_YES;
    for (unsigned i = 0; i < list->count && result == MHD_YES; i++)
        result = MHD_add_response_header(response, list->entries[i].name, list->entries[i].value);
    if (result == MHD_YES)
        result = MHD_queue_response(target->connection, http_status, response);
    MHD_destroy_response(response);
    return result;
}

unsigned reply_http_status(const struct reply *reply)
{
    if (reply->location)
        return MHD_HTTP_ACCEPTED;
    return reply->body == REPLY_NOTHING ? MHD_HTTP_NO_CONTENT : reply->created ? MHD_HTTP_CREATED : MHD_HTTP_OK;
}

enum MHD_Result respond_with_reply(const struct response_target *target, struct reply *reply)
{
    struct header_list list;
    headers_begin(&list, target);
    unsigned http_status = reply_http_status(reply);
    if (reply->body != REPLY_NOTHING)
        header_add(&list, "Content-Type", reply->content_type);
    if (reply->location) {
        header_add(&list, "Location", reply->location);
        header_add(&list, "Preference-Applied", "respond-async");
    }
    if (reply->policy) {
        header_add(&list, "Content-Security-Policy", reply->policy);
        header_add(&list, "X-Content-Type-Options", "nosniff");
        header_add(&list, "Cache-Control", "no-store");
    }
    if (reply->fields_aside)
        header_add(&list, "Gpureduce-Reply", reply->fields.text);
    struct entity_tag tag;
    if (reply->has_version) {
        tag = entity_tag_of(reply->version);
        header_add(&list, "ETag", tag.text);
    }
    char timing[TIMING_TEXT_SIZE];
    if (reply->timed) {
        timing_format(&reply->timing, timing);
        header_add(&list, "Server-Timing", timing);
    }
    struct MHD_Response *response = response_of_reply(target, reply);
    /* A request that has changed nothing can still be refused. */
    if (!response && reply->body == REPLY_VALUES && !reply->stored)
        return respond_without_memory(target);
    return response_queue(target, http_status, &list, response);
}

enum MHD_Result respond_with_problem(const struct response_target *target, const struct error *error)
{
    struct problem problem;
    struct header_list list;
    problem_make(error, &problem);
    problem_headers(&list, target, &problem);
    return response_queue(target, problem.http_status, &list, response_copy(target, problem.text, problem.size));
}

enum MHD_Result respond_without_memory(const struct response_target *target)
{
    struct error error;
    refuse_memory_for("the request", &error);
    return respond_with_problem(target, &error);
}

enum MHD_Result respond_to_preflight(const struct response_target *target)
{
    struct header_list list;
    headers_begin(&list, target);
    header_add_methods(&list, "Access-Control-Allow-Methods", target->allowed);
    header_add(&list, "Access-Control-Allow-Headers",
               "Authorization, Content-Encoding, Content-Type, If-Match, If-None-Match, Prefer");
    return response_queue(target, MHD_HTTP_NO_CONTENT, &list, response_copy(target, "", 0));
}

static void problem_print(FILE *stream, const struct problem *problem, const struct header_list *list, size_t shown)
{
    fprintf(stream, "HTTP/1.1 %u %s\r\n", problem->http_status, problem->title);
    for (unsigned i = 0; i < list->count; i++)
        fprintf(stream, "%s: %s\r\n", list->entries[i].name, list->entries[i].value);
    fprintf(stream, "Content-Length: %zu\r\n\r\n%.*s", problem->size, (int)shown, problem->text);
}

/* The socket does not block, and its buffer has room for a problem unless the client has stopped reading. */
static void final_reply_send(const struct response_target *target, const char *text, size_t size)
{
    const union MHD_ConnectionInfo *tls =
        MHD_get_connection_info(target->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    if (!tls) {
        send(response_target_socket(target), text, size, MSG_NOSIGNAL);
        return;
    }
    gnutls_record_cork(tls->tls_session);
    gnutls_record_send(tls->tls_session, text, size);
    if (gnutls_record_uncork(tls->tls_session, 0) >= 0)
        gnutls_bye(tls->tls_session, GNUTLS_SHUT_WR);
}

void respond_during_upload(const struct response_target *target, const struct error *error)
{
    struct response_target closing = *target;
    closing.last = true;
    struct problem problem;
    struct header_list list;
    problem_make(error, &problem);
    problem_headers(&list, &closing, &problem);

    size_t shown = target->head ? 0 : problem.size;
    counter_add(target->sent_bytes, shown);
    char *text;
    FILE *stream = memory_stream_open(&text);
    if (stream) {
        problem_print(stream, &problem, &list, shown);
        if (fclose(stream) == 0)
            final_reply_send(target, text, strlen(text));
    }
    free(text);
    shutdown(response_target_socket(target), SHUT_WR);
}
