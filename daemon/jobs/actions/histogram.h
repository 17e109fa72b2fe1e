/* A histogram as a reply, for /v1/histogram and for queries. */
#ifndef DAEMON_JOBS_ACTIONS_HISTOGRAM_H
#define DAEMON_JOBS_ACTIONS_HISTOGRAM_H

#include "daemon/jobs/call/call.h"

/* The call gives the range, the filter and the result's form. */
enum status histogram_deliver(const struct call *call, struct array *data, uint32_t count, bool omit_nan,
                              struct reply *reply, struct error *error);

#endif
