/* An asynchronous job's reply as JSON text on the host, where it holds none of the devices' memory. */
#ifndef DAEMON_JOBS_ASYNC_STORED_REPLY_H
#define DAEMON_JOBS_ASYNC_STORED_REPLY_H

#include "daemon/jobs/async/job_table.h"
#include "daemon/jobs/call/call.h"

/* How many replies the job table keeps, of what size in all, and for how long. */
#define KEPT_JOBS 1024
#define KEPT_BYTES ((size_t)256 << 20)
#define KEPT_SECONDS 600

/* Starts as zeros. */
struct stored_reply {
    char *text;  /* from malloc */
    size_t room; /* how much of it was reserved */
};

/* Refuses a finished call whose matrix has too many rows for the result to be kept, before hours go into it. */
enum status stored_reply_check(const struct call *call, struct error *error);

/* Comes before the job, so that one that has stored its result is not then reported as failed for want of memory. */
enum status stored_reply_reserve(const struct call *call, struct stored_reply *stored, struct error *error);

/* Fills the room that was reserved. Without one, a long text is given up if the entry's job is cancelled, or it
 * outgrows KEPT_BYTES. */
enum status stored_reply_write(struct reply *reply, struct job_entry *entry, struct stored_reply *stored,
                               struct error *error);

/* From malloc; NULL if there is no memory left. */
char *stored_reply_of_problem(const struct error *error);

#endif
