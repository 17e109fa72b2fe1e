#include "daemon/jobs/call/call_check.h"

#include "daemon/jobs/call/call_traits.h"

/* NULL if it stores nothing. */
static const char *call_stored_name(const struct call *call)
{
    return call->parameters.store ? call->parameters.store : call_takes_body(call) ? call->name : NULL;
}

/* ---- Parameters ---- */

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

enum status call_check(const struct call *call, struct error *error)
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

/* ---- The store ---- */

enum status call_check_access(const struct call *call, struct error *error)
{
    const char *name = call_stored_name(call);
    return name ? store_check_access(call->resources->store, name, ACCESS_WRITE, error) : STATUS_OK;
}

enum status call_check_storing(const struct call *call, struct error *error)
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

enum status call_check_quota(const struct call *call, struct error *error)
{
    struct store *store = call->resources->store;
    if (store->user->quota == NO_QUOTA || call->action->scope != SCOPE_PUT_ARRAY)
        return STATUS_OK;
    return store_check_quota(store, body_array_bytes(call->reader), store_owned_bytes(store, STORED_ARRAY, call->name),
                             error);
}
