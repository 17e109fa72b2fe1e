/* Reductions that their caller runs, together with others. */
#ifndef DAEMON_JOBS_ACTIONS_REDUCE_H
#define DAEMON_JOBS_ACTIONS_REDUCE_H

#include "daemon/jobs/call/call.h"

/* Whether the call reduces a whole array and stores nothing. */
bool reduce_is_plain(const struct call *call);

/* Takes the place of call_run for a plain one. The caller owns the request's arrays; its filter is the call's. */
enum status reduce_detach(struct call *call, struct reduce_request *request, struct error *error);

#endif
