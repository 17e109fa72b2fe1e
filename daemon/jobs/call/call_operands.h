/* How a call gets its operands: from its body, a file, a client's GPU memory or the store. */
#ifndef DAEMON_JOBS_CALL_CALL_OPERANDS_H
#define DAEMON_JOBS_CALL_CALL_OPERANDS_H

#include "daemon/jobs/call/call.h"

struct body_options call_body_options(struct call *call);

/* The call takes over what the body holds. */
void call_keep(struct call *call, const struct body *body);

/* Loads those that the parameters name, once the body has been kept and the call checked. */
enum status call_load_operands(struct call *call, struct error *error);

#endif
