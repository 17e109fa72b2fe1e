#include "daemon/jobs/call.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/formats/cursor.h"
#include "daemon/formats/input/detect.h"
#include "daemon/formats/matrix.h"
#include "daemon/formats/table/table.h"
#include "daemon/jobs/ipc_operand.h"
#include "daemon/jobs/matrix_operand.h"
#include "daemon/jobs/query_operand.h"
#include "daemon/jobs/slice.h"
#include "daemon/jobs/table_operand.h"
#include "daemon/no_memory.h"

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

/* ---- Operands ---- */

static bool call_has_main(const struct call *call)
{
    return call->action->scope & SCOPES_BODY;
}

static bool call_takes_body(const struct call *call)
{
    return call_has_main(call) || call->action->scope == SCOPE_BATCH;
}

static bool call_names_main(const struct call *call)
{
    return parameters_have(&call->parameters, call->action->main.parameter) || call->parameters.path ||
           call->parameters.ipc;
}

static bool call_needs_no_body(const struct call *call)
{
    return call_names_main(call) || call->action->scope == SCOPE_QUERY;
}

static bool call_wants_matrix(const struct call *call)
{
    return call->action->kind == STORED_MATRIX;
}

static bool call_wants_table(const struct call *call)
{
    return call->action->scope & SCOPES_TABLE_INPUT;
}

static struct table_options call_table_options(const struct call *call)
{
    return (struct table_options){call->parameters.columns, call->parameters.types, call->schema};
}

static struct body_options call_body_options(struct call *call)
{
    return (struct body_options){
        .format = call->parameters.format,
        .array = main_operand_options(call->action->main, &call->parameters, &call->operands),
        .table = call_table_options(call),
        .text = {.header = call->parameters.header,
                 .decimal = call->parameters.decimal,
                 .column = call->parameters.column,
                 .totals = call->parameters.totals,
                 .has_no_notes = parameters_have(&call->parameters, PARAMETER_NOTES) && !call->parameters.notes},
        .charset = call->parameters.charset,
        .tensor = call->parameters.tensor,
        .max_body = call->resources->max_body,
        .timeout = call->parameters.timeout,
        .wants_matrix = call_wants_matrix(call),
        .wants_table = call_wants_table(call),
        .wants_envelope = call->action->scope == SCOPE_BATCH,
    };
}

static void call_keep(struct call *call, const struct body *body)
{
    call->body_is_operand = body->kind != BODY_EMPTY;
    if (body->kind == BODY_ARRAY)
        *operands_find(&call->operands, call->action->main.parameter) = body->operand;
    if (body->kind == BODY_MATRIX)
        call->parts = body->parts;
    if (body->kind == BODY_TABLE)
        call->table = body->table;
    if (body->kind == BODY_ARCHIVE)
        call->archive = body->archive;
}

/* From here on the file counts as the body. */
static enum status file_take(struct call *call, struct error *error)
{
    struct body_options options = call_body_options(call);
    enum status status = data_file_open(call->resources, call->parameters.path, &options, &call->file, error);
    if (status != STATUS_OK)
        return status;
    if (call->file->located && call->action->streams && call->action->streams(call, &call->file->array))
        return STATUS_OK;
    struct body body;
    status = data_file_load(call->file, call->resources, &body, error);
    data_file_close(call->file);
    call->file = NULL;
    if (status == STATUS_OK)
        call_keep(call, &body);
    return status;
}

static enum status ipc_take(struct call *call, struct error *error)
{
    struct main_operand main = call->action->main;
    struct array_options options = main_operand_options(main, &call->parameters, &call->operands);
    return ipc_operand_load(call->resources->engine, call->parameters.ipc, &options, call->deadline,
                            operands_find(&call->operands, main.parameter), error);
}

static enum status call_load_table(struct call *call, struct error *error)
{
    struct table_options options = call_table_options(call);
    if (!parameters_have(&call->parameters, PARAMETER_DATA))
        return STATUS_OK;
    return table_operand_load(call->resources, &call->parameters.data, &options, &call->table, error);
}

static enum status call_load(struct call *call, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    if (!call->body_is_operand && !call_names_main(call) && !call_wants_matrix(call)) {
        const char *name = parameter_name(call->action->main.parameter);
        return fail(error, STATUS_INVALID, "%s is missing; send an array as the body, or name one with %s=NAME", name,
                    name);
    }
    enum status status = operands_load(call->resources, parameters, call->action->main, &call->operands, error);
    if (status == STATUS_OK)
        status = operands_filter_gaps(&call->operands, &call->parameters.where.filter, error);
    if (status == STATUS_OK && parameters_have(parameters, PARAMETER_MATRIX))
        status = matrix_operand_load(call->resources, &parameters->matrix, call->deadline, &call->matrix, error);
    return status;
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

static enum status every_tensor_check(const struct call *call, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    if (!tensor_is_every(parameters->tensor))
        return STATUS_OK;
    if (!(parameters->scope & (SCOPE_REDUCE | SCOPE_PUT_ARRAY)))
        return fail(error, STATUS_INVALID, "tensor=* is for /v1/reduce and for a PUT of arrays; name one tensor");
    if (parameters->store || (parameters->output != OUTPUT_JSON && parameters->scope == SCOPE_REDUCE))
        return fail(error, STATUS_INVALID,
                    "tensor=* gives many results, which only a JSON reply holds; name one tensor, or leave out %s",
                    parameters->store ? "store" : "output");
    if (precondition_is_given(&call->precondition))
        return fail(error, STATUS_INVALID, "If-Match and If-None-Match are for one name; name one tensor");
    return STATUS_OK;
}

/* NULL if it stores nothing. */
static const char *call_stored_name(const struct call *call)
{
    return call->parameters.store ? call->parameters.store : call_takes_body(call) ? call->name : NULL;
}

static enum status access_check(const struct call *call, struct error *error)
{
    const char *name = call_stored_name(call);
    return name ? store_check_access(call->resources->store, name, ACCESS_WRITE, error) : STATUS_OK;
}

/* Refuses before the body what the store would refuse after it. The store checks the precondition again. */
static enum status storing_check(const struct call *call, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    struct store *store = call->resources->store;
    const char *name = call_stored_name(call);
    if (parameters->persist && !store_is_durable(store))
        return fail(error, STATUS_INVALID,
                    "persist=true needs a state-dir, and this daemon has none, so nothing would outlive it; set "
                    "state-dir, or leave persist out");
    if (!precondition_is_given(&call->precondition) || !call_takes_body(call))
        return STATUS_OK;
    if (parameters->scope == SCOPE_BATCH)
        return fail(error, STATUS_INVALID,
                    "If-Match and If-None-Match are for one name, and a batch has none; "
                    "send the job that stores on its own");
    /* Only its result tells whether a query stores an array or a table. */
    if (parameters->store && call_wants_table(call))
        return STATUS_OK;
    enum stored_kind kind = parameters->store ? STORED_ARRAY : call->action->kind;
    return name ? store_check_precondition(store, kind, name, &call->precondition, error) : STATUS_OK;
}

enum status call_begin(struct call *call, const char *content_type, uint64_t length, struct error *error)
{
    if (call->name) {
        enum status status = store_check_name(call->name, error);
        if (status != STATUS_OK)
            return status;
    }
    if (access_check(call, error) != STATUS_OK)
        return error->status;
    if (call->action->begin && call->action->begin(call, error) != STATUS_OK)
        return error->status;
    if (storing_check(call, error) != STATUS_OK)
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

static enum status ipc_check(const struct call *call, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    enum parameter main = call->action->main.parameter;
    if (!call->local)
        return fail(error, STATUS_FORBIDDEN,
                    "ipc is only for a program on this host, over loopback or a unix socket, with no proxy and with "
                    "the header Connection: ipc; leave ipc out");
    if (call_has_main(call) && (parameters->path || parameters_have(parameters, main)))
        return fail(error, STATUS_INVALID, "%s is given twice, once by ipc; leave one out", parameter_name(main));
    if (!call_has_main(call) && parameters->output != OUTPUT_JSON)
        return fail(error, STATUS_INVALID, "ipc takes the values, so output has nothing to write; leave one out");
    return STATUS_OK;
}

/* All the parameters must have come. */
static enum status call_check(const struct call *call, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    if (parameters->ipc && ipc_check(call, error) != STATUS_OK)
        return error->status;
    if (parameters->path && (call->body_is_operand || parameters_have(parameters, call->action->main.parameter)))
        return fail(error, STATUS_INVALID, "%s is given twice, once by path; leave one out",
                    parameter_name(call->action->main.parameter));
    if (call->body_is_operand && call_names_main(call))
        return fail(error, STATUS_INVALID, "%s is given twice, as a parameter and as the body; leave one out",
                    parameter_name(call->action->main.parameter));
    enum format format = call->reader && call->body_is_operand ? body_format(call->reader) : FORMAT_DETECT;
    if (!parameters->path && options_check_picks(format, parameters->column, parameters->tensor, error) != STATUS_OK)
        return error->status;
    if (every_tensor_check(call, error) != STATUS_OK)
        return error->status;
    if (parameters_have(parameters, PARAMETER_TTL) && !call_stored_name(call))
        return fail(error, STATUS_INVALID, "ttl is for what is stored; give store=NAME too, or leave it out");
    if (call->asynchronous && call->parameters.output != OUTPUT_JSON)
        return fail(error, STATUS_INVALID,
                    "with Prefer: respond-async the reply is JSON; give store=NAME in place of output, and then read "
                    "/v1/arrays/NAME/data with that output");
    return call->action->check ? call->action->check(call, error) : STATUS_OK;
}

enum status call_decode(struct call *call, const struct coding *coding, struct error *error)
{
    return decoder_open(coding, call->resources->max_body, &call->decoder, error);
}

/* So that an upload far beyond a quota does not take its memory until it ends. */
static enum status upload_check_quota(const struct call *call, struct error *error)
{
    struct store *store = call->resources->store;
    if (store->user->quota == NO_QUOTA || call->action->scope != SCOPE_PUT_ARRAY)
        return STATUS_OK;
    return store_check_quota(store, body_array_bytes(call->reader), store_owned_bytes(store, STORED_ARRAY, call->name),
                             error);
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
    return status == STATUS_OK ? upload_check_quota(call, error) : status;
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
        status = access_check(call, error);
    if (status == STATUS_OK)
        status = storing_check(call, error);
    if (status == STATUS_OK && call->parameters.path)
        status = file_take(call, error);
    if (status == STATUS_OK && call->parameters.ipc && call_has_main(call))
        status = ipc_take(call, error);
    if (status == STATUS_OK && call_has_main(call))
        status = call_wants_table(call) ? call_load_table(call, error) : call_load(call, error);
    if (status == STATUS_OK && call->action->scope == SCOPE_QUERY)
        status = query_operand_load(call->resources, &call->parameters, call->table, &call->query, error);
    return status;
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

/* The jobs of a batch each make their own attempts. */
enum status call_run(struct call *call, struct reply *reply, struct error *error)
{
    struct attempt attempt = {call, reply, clock_now(), false};
    enum status status = call->action->scope == SCOPE_BATCH
                             ? attempt_run(&attempt, error)
                             : memory_account_run(attempt_run, &attempt, call->deadline, error);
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
