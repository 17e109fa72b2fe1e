/* The table of asynchronous jobs: what state each is in, and the replies of those that have ended.
 * It runs nothing. Every function may be called from any thread. */
#ifndef DAEMON_JOBS_ASYNC_JOB_TABLE_H
#define DAEMON_JOBS_ASYNC_JOB_TABLE_H

#include "daemon/jobs/call/progress.h"
#include "daemon/user.h"
#include "kernels/engine.h"

/* 128 random bits in hexadecimal, and a NUL. */
#define JOB_ID_SIZE 33

struct job_table;
struct job_entry;

enum job_state { JOB_QUEUED, JOB_RUNNING, JOB_DONE, JOB_FAILED, JOB_CANCELLED };

struct job_table_limits {
    unsigned active; /* jobs that have not ended */
    /* Beyond any of these, the jobs that ended first are forgotten. */
    unsigned kept;
    uint64_t bytes;
    double seconds;
};

struct job_table_totals {
    uint64_t active, kept, bytes;
};

struct job_view {
    char id[JOB_ID_SIZE];
    const char *job;
    const struct user *owner;
    uint64_t created; /* in nanoseconds since 1970 */
    enum job_state state;
    bool iterates, has_progress;
    struct progress progress;
    const char *reply; /* JSON, or NULL */
};

typedef double job_table_clock(void);

enum status job_table_open(const struct job_table_limits *limits, job_table_clock *now, struct job_table **table,
                           struct error *error);

/* Cancels every job that has not ended, and admits no more. */
void job_table_stop(struct job_table *table);

/* Every job must have ended. NULL is fine. */
void job_table_close(struct job_table *table);

struct job_table_totals job_table_measure(struct job_table *table);

/* ---- For whoever runs a job. An entry is valid until its job_table_end, which must come. ---- */

/* `job` is a constant, and the owner outlives the table. Refuses one too many as STATUS_BUSY. */
enum status job_table_admit(struct job_table *table, const struct user *owner, const char *job, bool iterates,
                            struct job_entry **entry, struct job_view *view, struct error *error);

/* Marks the job as running, or gives STATUS_CANCELLED. `progress` may be NULL. */
enum status job_table_proceed(struct job_entry *entry, const struct progress *progress, struct error *error);

/* For cancellation_watch. */
const _Atomic bool *job_table_cancellation(const struct job_entry *entry);

/* Gives STATUS_CANCELLED, or else sees to it that the job can no longer be cancelled. */
enum status job_table_commit(struct job_entry *entry, struct error *error);

/* Takes `reply`, which is from malloc or NULL. */
void job_table_end(struct job_entry *entry, enum status outcome, char *reply);

/* ---- For clients. Only the administrator sees another's job. To others its id is unknown: STATUS_NOT_FOUND. ---- */

/* Gives those that are queued or running, the oldest first, with the job table locked. */
typedef void job_table_lister(void *context, const struct job_view *view);
void job_table_list(struct job_table *table, const struct user *user, job_table_lister *lister, void *context);

/* The job table is not locked meanwhile, so the visitor may take its time over a long reply. */
typedef enum status job_table_visitor(void *context, const struct job_view *view, struct error *error);
enum status job_table_visit(struct job_table *table, const struct user *user, const char *id,
                            job_table_visitor *visitor, void *context, struct error *error);

/* Cancels a job that can be cancelled, and waits up to that long for it to end. Forgets any other. */
enum status job_table_delete(struct job_table *table, const struct user *user, const char *id, double timeout_seconds,
                             struct error *error);

#endif
