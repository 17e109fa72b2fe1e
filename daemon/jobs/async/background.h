/* Runs asynchronous jobs. Each has a thread, as a synchronous one does, so all take their turns at the ranks alike. */
#ifndef DAEMON_JOBS_ASYNC_BACKGROUND_H
#define DAEMON_JOBS_ASYNC_BACKGROUND_H

#include "daemon/jobs/async/job_table.h"
#include "daemon/jobs/call/call.h"
#include "daemon/service/metrics/metrics.h"

#define JOB_LOCATION_PREFIX "/v1/jobs/"
#define JOB_LOCATION_SIZE (sizeof JOB_LOCATION_PREFIX - 1 + JOB_ID_SIZE)

struct background;

/* The job table and the metrics must outlive it. */
enum status background_open(struct job_table *job_table, struct metrics *metrics, struct background **background,
                            struct error *error);

/* Waits for every job, so job_table_stop should come first. No background_accept may be under way. NULL is fine. */
void background_close(struct background *background);

/* Takes what a finished call holds, starts its job, and makes the reply that says so. That points to `location`.
 * On success it has taken the account too. */
enum status background_accept(struct background *background, struct call *call, struct memory_account *account,
                              char location[JOB_LOCATION_SIZE], struct reply *reply, struct error *error);

#endif
