/* What stored arrays, tables and matrices have in common. Each works on the kind of the call's action. */
#ifndef DAEMON_JOBS_ACTIONS_CATALOG_H
#define DAEMON_JOBS_ACTIONS_CATALOG_H

#include "daemon/jobs/call/call.h"

/* What describes the value. NULL without memory. */
json_t *catalog_entry(const struct engine *engine, const char *name, const struct stored *value);

/* Readies a value for store_put, as the call's parameters say. */
void catalog_stamp(const struct call *call, struct stored *value);

/* Stores the value under the call's name, and replies with its description. `parts` is as for store_put. */
enum status catalog_put(const struct call *call, struct stored value, const struct matrix_parts *parts,
                        struct reply *reply, struct error *error);

/* Stores a job's result under the name in `store`. */
enum status catalog_store_result(const struct call *call, struct stored value, struct error *error);

/* Appends the call's data to the array or table of its name, and replies with the description of the longer one. */
enum status catalog_append(struct call *call, struct reply *reply, struct error *error);

/* Gives the caller a reference to the value of the call's name, and the reply its version. It obeys If-Match. */
enum status catalog_get(const struct call *call, struct stored *value, struct reply *reply, struct error *error);

enum status catalog_describe(struct call *call, struct reply *reply, struct error *error);
enum status catalog_list(struct call *call, struct reply *reply, struct error *error);
enum status catalog_delete(struct call *call, struct reply *reply, struct error *error);

#endif
