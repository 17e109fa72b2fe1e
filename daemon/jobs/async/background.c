#include "daemon/jobs/async/background.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/jobs/async/stored_reply.h"
#include "daemon/jobs/async/tracking.h"
#include "daemon/no_memory.h"
#include "daemon/service/log.h"

/* A thread that ends joins the one that ended before it, so only the last is ever left to be joined. */
struct background {
    struct job_table *job_table;
    struct metrics *metrics;
    pthread_mutex_t lock; /* for all below */
    pthread_cond_t some_ended;
    unsigned running;
    bool has_last;
    pthread_t last;
};

struct task {
    struct background *background;
    struct job_entry *entry;
    struct memory_account *account;
    struct call call;
};

enum status background_open(struct job_table *job_table, struct metrics *metrics, struct background **background,
                            struct error *error)
{
    struct background *made = malloc(sizeof *made);
    if (!made)
        return refuse_memory_for("asynchronous jobs", error);
    *made = (struct background){.job_table = job_table, .metrics = metrics};
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->some_ended, NULL);
    *background = made;
    return STATUS_OK;
}

void background_close(struct background *background)
{
    if (!background)
        return;
    pthread_mutex_lock(&background->lock);
    while (background->running > 0)
        pthread_cond_wait(&background->some_ended, &background->lock);
    pthread_mutex_unlock(&background->lock);
    if (background->has_last)
        pthread_join(background->last, NULL);
    pthread_cond_destroy(&background->some_ended);
    pthread_mutex_destroy(&background->lock);
    free(background);
}

/* ---- On the job's thread ---- */

static enum status on_progress(void *entry, struct progress progress, struct error *error)
{
    return job_table_proceed(entry, &progress, error);
}

static enum status on_commit(void *entry, struct error *error)
{
    return job_table_commit(entry, error);
}

/* Afterwards the job holds no memory of the devices. */
static enum status task_perform(struct task *task, struct stored_reply *stored, struct timing *timing,
                                struct error *error)
{
    struct reply reply;
    reply_init(&reply);
    task->call.callbacks = (struct progress_callbacks){on_progress, on_commit, task->entry};
    enum status status = job_table_proceed(task->entry, NULL, error);
    if (status == STATUS_OK)
        status = stored_reply_reserve(&task->call, stored, error);
    if (status == STATUS_OK)
        status = call_run(&task->call, &reply, error);
    call_close(&task->call);
    if (status == STATUS_OK)
        status = stored_reply_write(&reply, task->entry, stored, error);
    *timing = reply.timing;
    reply_release(&reply);
    return status;
}

static void task_log(const struct task *task, enum status status)
{
    const struct call *call = &task->call;
    const char *user = call->resources->store->user->name;
    double seconds = clock_now() - call->began;
    log_line(log_level_of_request(seconds), "asynchronous %s" NAME_LIST_FORMAT ": %s in %.3f ms%s%s", call->action->job,
             NAME_LIST_ARGUMENTS(&call->names), status_code(status), seconds * 1e3, *user ? ", for " : "", user);
}

static void task_run(struct task *task)
{
    const char *job = task->call.action->job;
    struct stored_reply stored = {0};
    struct error error;
    struct timing timing;
    cancellation_watch(job_table_cancellation(task->entry));
    memory_account_use(task->account);
    enum status status = task_perform(task, &stored, &timing, &error);
    memory_account_use(NULL);
    memory_account_close(task->account);
    cancellation_watch(NULL);
    if (status == STATUS_INTERNAL || status == STATUS_DEVICE_FAILED)
        log_line(LOG_LEVEL_ERROR, "an asynchronous %s failed: %s", job, error.detail);
    if (job_table_commit(task->entry, &error) != STATUS_OK)
        status = STATUS_CANCELLED;
    if (status != STATUS_OK) {
        free(stored.text);
        stored.text = stored_reply_of_problem(&error);
    }
    task_log(task, status);
    metrics_count_job(task->background->metrics, job, status, &timing);
    job_table_end(task->entry, status, stored.text);
}

static void thread_retire(struct background *background)
{
    pthread_mutex_lock(&background->lock);
    bool has_previous = background->has_last;
    pthread_t previous = background->last;
    background->last = pthread_self();
    background->has_last = true;
    background->running--;
    pthread_cond_signal(&background->some_ended);
    pthread_mutex_unlock(&background->lock);
    if (has_previous)
        pthread_join(previous, NULL);
}

static void *thread_main(void *context)
{
    struct task *task = context;
    struct background *background = task->background;
    task_run(task);
    free(task);
    thread_retire(background);
    return NULL;
}

/* ---- On the connection's thread ---- */

static enum status thread_start(struct task *task, struct error *error)
{
    struct background *background = task->background;
    pthread_t thread;
    pthread_mutex_lock(&background->lock);
    bool started = pthread_create(&thread, NULL, thread_main, task) == 0;
    background->running += started;
    pthread_mutex_unlock(&background->lock);
    if (!started)
        return fail(error, STATUS_BUSY, "the host has no thread left for the job; try again later, or lower max-queue");
    return STATUS_OK;
}

static enum status task_start(struct background *background, struct job_entry *entry, struct call *call,
                              struct memory_account *account, struct error *error)
{
    struct task *task = malloc(sizeof *task);
    if (!task)
        return refuse_memory_for("asynchronous jobs", error);
    task->background = background;
    task->entry = entry;
    task->account = account;
    enum status status = call_move(call, &task->call, error);
    if (status == STATUS_OK)
        status = thread_start(task, error);
    if (status != STATUS_OK) {
        call_close(&task->call);
        free(task);
    }
    return status;
}

enum status background_accept(struct background *background, struct call *call, struct memory_account *account,
                              char location[JOB_LOCATION_SIZE], struct reply *reply, struct error *error)
{
    struct job_entry *entry;
    struct job_view view;
    enum status status = stored_reply_check(call, error);
    if (status == STATUS_OK)
        status = job_table_admit(background->job_table, call->resources->store->user, call->action->job,
                                 call->action->iterates, &entry, &view, error);
    if (status != STATUS_OK)
        return status;
    status = task_start(background, entry, call, account, error);
    if (status != STATUS_OK) {
        struct error unreported; /* The job table may have forgotten it already. */
        job_table_end(entry, status, NULL);
        job_table_delete(background->job_table, view.owner, view.id, 0, &unreported);
        return status;
    }
    stpcpy(stpcpy(location, JOB_LOCATION_PREFIX), view.id);
    reply->location = location;
    tracking_describe(&view, reply);
    return STATUS_OK;
}
