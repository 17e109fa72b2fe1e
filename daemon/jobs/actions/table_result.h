/* Sends a table where `output` or `store` says. */
#ifndef DAEMON_JOBS_ACTIONS_TABLE_RESULT_H
#define DAEMON_JOBS_ACTIONS_TABLE_RESULT_H

#include "daemon/jobs/call/call.h"

/* Makes the table the reply's body. The caller may describe it in the reply's fields, and then sets `fields_aside`. */
enum status table_result_write(const struct call *call, struct table *table, struct reply *reply, struct error *error);

/* Stores it under the name in `store`. The caller makes the reply's body first, since nothing may fail afterwards. */
enum status table_result_store(const struct call *call, struct table *table, struct reply *reply, struct error *error);

#endif
