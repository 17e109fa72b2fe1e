/* What a call's action and parameters say of its operands. */
#ifndef DAEMON_JOBS_CALL_CALL_TRAITS_H
#define DAEMON_JOBS_CALL_CALL_TRAITS_H

#include "daemon/jobs/call/call.h"

static inline bool call_has_main(const struct call *call)
{
    return call->action->scope & SCOPES_BODY;
}

static inline bool call_takes_body(const struct call *call)
{
    return call_has_main(call) || call->action->scope == SCOPE_BATCH;
}

static inline bool call_names_main(const struct call *call)
{
    return parameters_have(&call->parameters, call->action->main.parameter) || call->parameters.path ||
           call->parameters.ipc;
}

static inline bool call_needs_no_body(const struct call *call)
{
    return call_names_main(call) || call->action->scope == SCOPE_QUERY;
}

static inline bool call_wants_matrix(const struct call *call)
{
    return call->action->kind == STORED_MATRIX;
}

static inline bool call_wants_table(const struct call *call)
{
    return call->action->scope & SCOPES_TABLE_INPUT;
}

#endif
