/* Many jobs in one request. Each one's reply or problem is what a request of its own would have had as its body. */
#ifndef DAEMON_JOBS_BATCH_BATCH_H
#define DAEMON_JOBS_BATCH_BATCH_H

#include "daemon/jobs/call/call.h"

#define MAX_BATCH_JOBS 10000

extern const struct action batch_action;

#endif
