/* What tensor=* does: a reduction or a PUT for each tensor of the call's archive. */
#ifndef DAEMON_JOBS_ACTIONS_TENSORS_H
#define DAEMON_JOBS_ACTIONS_TENSORS_H

#include "daemon/jobs/call/call.h"

/* Runs the call's action on each, and replies with {"results": {TENSOR: reply, ...}}. One failure fails all. */
enum status tensors_run_each(struct call *call, struct reply *reply, struct error *error);

/* Stores each as NAME.TENSOR, once all have been read, and replies with {"arrays": [...]}. */
enum status tensors_put(struct call *call, struct reply *reply, struct error *error);

#endif
