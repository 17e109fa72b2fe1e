/* The list that a batch replies with, written a job at a time. Each job is counted in the metrics here. */
#ifndef DAEMON_JOBS_BATCH_BATCH_RESULTS_H
#define DAEMON_JOBS_BATCH_BATCH_RESULTS_H

#include <stdio.h>

#include "daemon/jobs/call/call.h"

/* A result with values that would take the list past this size gives way to a problem. */
#define MAX_BATCH_REPLY_BYTES ((size_t)128 << 20)

/* Starts out with the first two set. A failure to write shows in the stream. */
struct batch_results {
    FILE *stream;
    struct metrics *metrics;
    size_t count;
    struct timing timing; /* the total of the jobs */
};

/* Refuses a reply with so many numbers unless it is sure to fit. */
enum status results_check_room(const struct batch_results *results, uint64_t numbers, struct error *error);

/* `action` is NULL if the job's kind is not known. */
void results_add_problem(struct batch_results *results, const struct action *action, const struct error *error);
void results_add_fields(struct batch_results *results, const struct action *action, const struct fields *fields,
                        const struct timing *timing);
void results_add_reply(struct batch_results *results, const struct action *action, struct reply *reply);

#endif
