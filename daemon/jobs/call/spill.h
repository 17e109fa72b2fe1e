/* A call that must yield its memory to others keeps what it was sent in a spool, until its turn comes. */
#ifndef DAEMON_JOBS_CALL_SPILL_H
#define DAEMON_JOBS_CALL_SPILL_H

#include "daemon/jobs/call/call.h"

/* After a failure. STATUS_OK if that was for other requests' sake, and the call has its operands back and may try
 * again. Otherwise it can only be closed. */
enum status spill_until_turn(struct call *call, struct error *error);

#endif
