#include "daemon/http/request/request_body.h"

#include <inttypes.h>

#include "daemon/http/request/answer.h"
#include "daemon/no_memory.h"

/* A refused body up to this size is read to its end, which keeps the connection usable. */
#define DISCARD_MAX ((uint64_t)1 << 20)

/* A larger one is answered at once and read for this long: closing on unread bytes resets the connection, and a
 * client that reads only after it has sent everything would never see the answer. */
#define LINGER_SECONDS 10U

static void lingering_begin(struct request *request)
{
    answer_record_problem(request);
    respond_during_upload(&request->target, &request->error);
    request->phase = PHASE_LINGERING;
    rate_check_begin(&request->connection->rate_check, AWAITS_BODY);
    request->linger_until = clock_now() + LINGER_SECONDS;
    MHD_set_connection_option(request->target.connection, MHD_CONNECTION_OPTION_TIMEOUT, LINGER_SECONDS);
}

void request_body_discard(struct request *request)
{
    call_close(&request->call);
    request->phase = PHASE_DISCARDING;
    bool much_left = request->length != LENGTH_UNKNOWN && request->length - request->received > DISCARD_MAX;
    if (much_left || request->error.status == STATUS_TOO_LARGE)
        lingering_begin(request);
}

enum status request_body_begin(struct request *request)
{
    memory_account_use(request->account = memory_account_open(request->server->resources.engine));
    if (!request->account)
        return refuse_memory_for("the request", &request->error);
    const struct coding *coding = NULL;
    enum status status = headers_coding(&request->headers, &coding, &request->error);
    if (status != STATUS_OK)
        return status;
    uint64_t length = coding && request->length > 0 ? LENGTH_UNKNOWN : request->length;
    status = call_begin(&request->call, request->headers.content_type, length, &request->error);
    return status == STATUS_OK && coding ? call_decode(&request->call, coding, &request->error) : status;
}

static void slow_body_refuse(struct request *request)
{
    request->server->load.refusals[REFUSAL_SLOW]++;
    if (request->phase == PHASE_READING)
        error_set(&request->error, STATUS_BUSY,
                  "the body came slower than min-rate, %" PRIu64
                  " bytes a second, for too long; send it from a file, or raise grace-period",
                  request->server->settings->min_rate);
    call_close(&request->call);
    lingering_begin(request);
}

enum MHD_Result request_body_take(struct request *request, const char *chunk, size_t size)
{
    request->received += size;
    counter_add(&request->server->metrics.received_bytes, size);
    if (request->phase == PHASE_LINGERING)
        return clock_now() < request->linger_until ? MHD_YES : MHD_NO;
    if (request->received < request->length && rate_check_is_overdue(&request->connection->rate_check)) {
        slow_body_refuse(request);
    } else if (request->phase == PHASE_DISCARDING) {
        request->discarded += size;
        if (request->discarded > DISCARD_MAX)
            lingering_begin(request);
    } else if (call_feed(&request->call, chunk, size, &request->error) != STATUS_OK) {
        request_body_discard(request);
    }
    return MHD_YES;
}
