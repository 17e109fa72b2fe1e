#include "daemon/jobs/call/call.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/formats/cursor.h"
#include "daemon/formats/input/detect.h"
#include "daemon/formats/matrix.h"
#include "daemon/formats/table/table.h"
#include "daemon/jobs/call/call_check.h"
#include "daemon/jobs/call/call_operands.h"
#include "daemon/jobs/call/call_traits.h"
#include "daemon/jobs/call/spill.h"
#include "daemon/jobs/operands/slice.h"
#include "daemon/no_memory.h"
#include "daemon/query/query.h"

void call_init(struct call *call, const struct resources *resources, const struct action *action, const char *name,
               enum output output)
{
    /* Field by field, to spare every request the clearing of the envelope. */
    call->resources = resources;
    call->action = action;
    call->name = name;
    call->asynchronous = call->local = false;
    call->callbacks = (struct progress_callbacks){0};
    call->precondition = (struct precondition){0};
    call->body_is_operand = false;
    operands_init(&call->operands);
    call->parts = (struct matrix_parts){0};
    call->matrix = NULL;
    call->file = NULL;
    call->archive = NULL;
    call->table = call->schema = NULL;
    call->query = NULL;
    call->began = clock_now();
    call->reader = NULL;
    call->share = (struct share){.budget = resources->budget};
    call->decoder = NULL;
    call->envelope.count = 0;
    call->own_store = call->own_fill = call->own_q = NULL;
    call->names_listed = false;
    name_list_init(&call->names);
    parameters_init(&call->parameters, action->scope);
    call->parameters.output = output;
}

/* Before the text that the parameters point to is gone. */
static void call_list_names(struct call *call)
{
    if (call->names_listed)
        return;
    call->names_listed = true;
    const char *name;
    for (size_t i = 0; call->query && (name = query_array_name(call->query, i)); i++)
        name_list_add(&call->names, (struct span){name, strlen(name)});
    name_list_add_parameters(&call->names, &call->parameters);
}

void call_close(struct call *call)
{
    call_list_names(call);
    operands_release(&call->operands);
    matrix_parts_release(&call->parts);
    matrix_release(call->matrix);
    envelope_release(&call->envelope);
    body_close(call->reader);
    share_release(&call->share);
    decoder_close(call->decoder);
    call->decoder = NULL;
    data_file_close(call->file);
    call->file = NULL;
    archive_close(call->archive);
    call->archive = NULL;
    table_release(call->table);
    table_release(call->schema);
    call->table = call->schema = NULL;
    query_destroy(call->query);
    call->query = NULL;
    free(call->own_store);
    free(call->own_fill);
    free(call->own_q);
    call->matrix = NULL;
    call->reader = NULL;
    call->own_store = call->own_fill = call->own_q = NULL;
}

enum status call_move(struct call *call, struct call *moved, struct error *error)
{
    call_list_names(call);
    *moved = *call;
    /* The jobs of a batch are read as they run, so it takes the body along. */
    struct call *bodiless = call->action->scope == SCOPE_BATCH ? call : moved;
    bodiless->reader = NULL;
    bodiless->share = (struct share){0};
    call->file = NULL;
    call->archive = NULL;
    call->table = call->schema = NULL;
    call->query = NULL;
    moved->envelope.count = 0;
    operands_init(&call->operands);
    call->parts = (struct matrix_parts){0};
    call->matrix = NULL;

    /* Once the operands are loaded, no other parameter's text is read again. */
    const char *store = call->parameters.store;
    struct span fill = call->parameters.fill, q = call->parameters.q.text;
    moved->parameters.store = moved->own_store = store ? strdup(store) : NULL;
    moved->parameters.fill.start = moved->own_fill = fill.start ? strndup(fill.start, fill.size) : NULL;
    moved->parameters.q.text.start = moved->own_q = q.start ? strndup(q.start, q.size) : NULL;
    if ((store && !moved->own_store) || (fill.start && !moved->own_fill) || (q.start && !moved->own_q))
        return refuse_memory_for("the job", error);
    return STATUS_OK;
}

/* ---- The body ---- */

static void asynchronous_defaults_apply(struct parameters *parameters)
{
    if (!parameters_have(parameters, PARAMETER_TIMEOUT))
        parameters->timeout = INFINITY;
    if (!parameters_have(parameters, PARAMETER_OUTPUT))
        parameters->output = OUTPUT_JSON;
}

/* What a job may need on the ranks for each element of its main operand, for its result and its scratch. */
static uint64_t call_working_bytes(const struct call *call)
{
    enum { SOLVE_VECTORS = 8, SPMV_VECTORS = 3 };
    const struct parameters *parameters = &call->parameters;
    if (parameters->scope & SCOPES_MATRIX)
        return (parameters->scope == SCOPE_SOLVE ? SOLVE_VECTORS : SPMV_VECTORS) * sizeof(double);
    bool in_parts = parameters_have(parameters, PARAMETER_AXIS) || parameters_have(parameters, PARAMETER_OFFSETS);
    bool copies =
        slice_is_given(parameters) || parameters_have(parameters, PARAMETER_OTHER) || parameters->scope == SCOPE_APPEND;
    unsigned results = parameters->scope == SCOPE_SCAN ? 1 : in_parts ? MAX(parameters->op.count, 1) : 0;
    unsigned permuted = parameters->axis.count > 1 ? 1 + parameters_have(parameters, PARAMETER_OTHER) : 0;
    return (results + copies + permuted) * sizeof(double) + (call->action->job != NULL);
}

/* An operand waits for memory on its connection's thread, which must not stay silent until the connection times out. */
static void call_set_deadline(struct call *call, double body_ended)
{
    double timeout = call->parameters.timeout;
    call->deadline = body_ended + timeout;
    memory_account_expect(call_working_bytes(call), fmin(timeout, DEFAULT_TIMEOUT_SECONDS), call->deadline);
}

enum status call_begin(struct call *call, const char *content_type, uint64_t length, struct error *error)
{
    if (call->name) {
        enum status status = store_check_name(call->name, error);
        if (status != STATUS_OK)
            return status;
    }
    if (call_check_access(call, error) != STATUS_OK)
        return error->status;
    if (call->action->begin && call->action->begin(call, error) != STATUS_OK)
        return error->status;
    if (call_check_storing(call, error) != STATUS_OK)
        return error->status;
    /* Bytes are raw only for a client that has said what they are. */
    if (call->parameters.dtype_implied && media_parse(content_type) == MEDIA_OCTETS)
        content_type = NULL;
    if (call->asynchronous)
        asynchronous_defaults_apply(&call->parameters);
    call_set_deadline(call, INFINITY);
    /* With nothing else to be the operand, no bytes may still be an empty raw array. */
    if (!call_takes_body(call) || (length == 0 && call_needs_no_body(call)))
        return STATUS_OK;
    struct body_options options = call_body_options(call);
    options.content_type = content_type;
    options.length = length;
    /* `format` and `charset` then describe the file, and a body can only hold more parameters. */
    if (call->parameters.path) {
        options.format = FORMAT_JSON;
        options.charset = NULL;
    }
    return body_begin(call->resources->engine, &options, &call->reader, error);
}

enum status call_decode(struct call *call, const struct coding *coding, struct error *error)
{
    return decoder_open(coding, call->resources->max_body, &call->decoder, error);
}

static enum status plain_feed(void *context, struct span bytes, struct error *error)
{
    struct call *call = context;
    if (!call->reader)
        return fail(error, STATUS_INVALID, "this request takes no body; leave it out");
    enum status status = body_feed(call->reader, bytes.start, bytes.size, error);
    if (status == STATUS_OK)
        status = share_grow(&call->share, body_held(call->reader) + decoder_held(call->decoder), error);
    if (status != STATUS_OK || !body_is_binary(call->reader))
        return status;
    /* A refusal should not wait for the gigabytes that may follow. */
    call->body_is_operand = true;
    status = call_check(call, error);
    return status == STATUS_OK ? call_check_quota(call, error) : status;
}

enum status call_feed(struct call *call, const void *bytes, size_t size, struct error *error)
{
    struct span chunk = {bytes, size};
    return call->decoder ? decoder_feed(call->decoder, chunk, (struct sink){plain_feed, call}, error)
                         : plain_feed(call, chunk, error);
}

static enum status envelope_take(struct call *call, struct span text, struct error *error)
{
    struct cursor cursor = cursor_over(text);
    if (call->action->scope == SCOPE_BATCH && cursor_peek(&cursor) == '[')
        return fail(error, STATUS_INVALID, "the body is a bare list; a batch is an object, so send {\"jobs\": [...]}");
    enum status status = envelope_parse(text, &call->envelope, error);
    if (status == STATUS_OK)
        status = parameters_add_envelope(&call->parameters, &call->envelope, error);
    if (status == STATUS_OK && !call->parameters.path && call->parameters.format != FORMAT_DETECT &&
        call->parameters.format != FORMAT_JSON)
        return fail(error, STATUS_INVALID,
                    "format names another form than JSON, but the body is a JSON object; send the data as the body "
                    "and the parameters in the query");
    return status;
}

static enum status body_take(struct call *call, struct error *error)
{
    /* Chunks that came to nothing are no body, as a length of 0 is. */
    if (!call->reader || (body_received(call->reader) == 0 && call_needs_no_body(call)))
        return STATUS_OK;
    struct body body;
    enum status status = body_finish(call->reader, &body, error);
    if (status != STATUS_OK)
        return status;
    if (body.kind == BODY_ENVELOPE)
        return envelope_take(call, body.text, error);
    call_keep(call, &body);
    return STATUS_OK;
}

static enum status decoded_body_take(struct call *call, struct error *error)
{
    bool empty = decoder_received(call->decoder) == 0;
    enum status status = empty ? STATUS_OK : decoder_check_end(call->decoder, error);
    if (status == STATUS_OK)
        status = body_take(call, error);
    /* No bytes will do for a request that needs no body, but must not pass for an empty raw array. */
    if (status == STATUS_OK && call->body_is_operand)
        status = decoder_check_end(call->decoder, error);
    decoder_close(call->decoder);
    call->decoder = NULL;
    return status;
}

enum status call_finish(struct call *call, struct error *error)
{
    double body_ended = clock_now();
    enum status status = call->decoder ? decoded_body_take(call, error) : body_take(call, error);
    call_set_deadline(call, body_ended);
    if (status == STATUS_OK)
        status = call_check(call, error);
    if (status == STATUS_OK)
        status = call_check_access(call, error);
    if (status == STATUS_OK)
        status = call_check_storing(call, error);
    return status == STATUS_OK ? call_load_operands(call, error) : status;
}

/* ---- Running ---- */

struct attempt {
    struct call *call;
    struct reply *reply;
    double first_began;
    bool repeated;
};

static enum status attempt_run(void *context, struct error *error)
{
    struct attempt *attempt = context;
    struct call *call = attempt->call;
    struct reply *reply = attempt->reply;
    double waited = attempt->repeated ? clock_now() - attempt->first_began : 0;
    if (attempt->repeated) {
        if (call->file)
            call->file->array = call->file->whole;
        reply_release(reply);
        reply_init(reply);
    }
    attempt->repeated = true;
    reply->timed = call_takes_body(call);
    reply->timing.read = attempt->first_began - call->began;
    enum status status = call->action->run(call, reply, error);
    reply->timing.queue += waited;
    return status;
}

static enum status attempts_run(struct attempt *attempt, struct error *error)
{
    while (memory_account_run(attempt_run, attempt, attempt->call->deadline, error) != STATUS_OK)
        if (spill_until_turn(attempt->call, error) != STATUS_OK)
            return error->status;
    return STATUS_OK;
}

/* The jobs of a batch each make their own attempts. */
enum status call_run(struct call *call, struct reply *reply, struct error *error)
{
    struct attempt attempt = {call, reply, clock_now(), false};
    enum status status =
        call->action->scope == SCOPE_BATCH ? attempt_run(&attempt, error) : attempts_run(&attempt, error);
    reply->timing.total = clock_now() - call->began;
    return status;
}

enum status call_watch(const struct call *call, struct progress progress, struct error *error)
{
    return call->callbacks.watch ? call->callbacks.watch(call->callbacks.context, progress, error) : STATUS_OK;
}

enum status call_commit(const struct call *call, struct error *error)
{
    return call->callbacks.commit ? call->callbacks.commit(call->callbacks.context, error) : STATUS_OK;
}
