/* What a call is refused for before it runs. */
#ifndef DAEMON_JOBS_CALL_CALL_CHECK_H
#define DAEMON_JOBS_CALL_CALL_CHECK_H

#include "daemon/jobs/call/call.h"

/* Refuses parameters that do not go together. All the parameters must have come. */
enum status call_check(const struct call *call, struct error *error);

/* Whether the user may write the name that the call stores to. */
enum status call_check_access(const struct call *call, struct error *error);

/* Refuses before the body what the store would refuse after it. The store checks the precondition again. */
enum status call_check_storing(const struct call *call, struct error *error);

/* So that an upload far beyond a quota does not take its memory until it ends. */
enum status call_check_quota(const struct call *call, struct error *error);

#endif
