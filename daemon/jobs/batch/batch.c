#include "daemon/jobs/batch/batch.h"

#include <stdlib.h>

#include "daemon/jobs/actions/actions.h"
#include "daemon/jobs/actions/reduce.h"
#include "daemon/jobs/batch/batch_group.h"
#include "daemon/jobs/params/suggestion.h"
#include "daemon/jobs/reply/document.h"
#include "daemon/no_memory.h"

static const struct action *const kinds[] = {
    &reduce_action, &scan_action, &quantile_action, &histogram_action, &query_action, &spmv_action, &solve_action, NULL,
};

struct batch {
    struct call *call;
    struct batch_results results;
    struct batch_group group;
    struct envelope envelope; /* of the job at hand */
    struct call job;
};

/* ---- One job ---- */

static enum status kind_parse(const struct envelope_member *member, const struct action **action, struct error *error)
{
    if (!member->string)
        return fail(error, STATUS_INVALID, "job must be a string, such as \"reduce\"");
    for (size_t i = 0; kinds[i]; i++)
        if (strcmp(member->string, kinds[i]->job) == 0) {
            *action = kinds[i];
            return STATUS_OK;
        }
    struct suggestion suggestion = {.unknown = {member->string, strlen(member->string)}};
    for (size_t i = 0; kinds[i]; i++)
        suggestion_offer(&suggestion, kinds[i]->job);
    return suggestion_refuse(&suggestion, "job", error);
}

static bool names_kind(const struct envelope_member *member)
{
    return strcmp(member->name, "job") == 0;
}

static enum status kind_find(const struct envelope *envelope, const struct action **action, struct error *error)
{
    const struct envelope_member *found = NULL;
    for (size_t i = 0; i < envelope->count; i++) {
        if (!names_kind(&envelope->members[i]))
            continue;
        if (found)
            return fail(error, STATUS_INVALID, "job is given twice; give it once");
        found = &envelope->members[i];
    }
    if (!found)
        return fail(error, STATUS_INVALID, "job is missing; say which kind this is, such as \"job\": \"reduce\"");
    return kind_parse(found, action, error);
}

static enum status on_progress(void *call, struct progress progress, struct error *error)
{
    return call_watch(call, progress, error);
}

/* Only an asynchronous batch is cancelled as a whole, and it can still be after one of its jobs has stored. */
static enum status on_step(void *context, struct error *error)
{
    const struct call *call = context;
    return call->asynchronous ? call_watch(call, (struct progress){0}, error) : STATUS_OK;
}

static enum status job_load(struct batch *batch, struct error *error)
{
    struct parameters *parameters = &batch->job.parameters;
    enum status status = on_step(batch->call, error);
    for (size_t i = 0; i < batch->envelope.count && status == STATUS_OK; i++)
        if (!names_kind(&batch->envelope.members[i]))
            status = parameters_add_member(parameters, &batch->envelope.members[i], error);
    if (status != STATUS_OK)
        return status;
    if (parameters->output != OUTPUT_JSON)
        return fail(error, STATUS_INVALID, "a batch replies in JSON; leave output out, or give store in its place");
    double left = batch->call->deadline - batch->job.began;
    if (left <= 0)
        return fail(error, STATUS_TIMEOUT, "the batch's time ran out before this job; give it a longer timeout");
    if (!parameters_have(parameters, PARAMETER_TIMEOUT) || parameters->timeout > left)
        parameters->timeout = left;
    return call_finish(&batch->job, error);
}

static void waiting_run(struct batch *batch)
{
    group_run(&batch->group, batch->call->resources->engine, &batch->results);
}

static enum status job_run_alone(struct batch *batch, struct error *error)
{
    waiting_run(batch);
    struct call *call = batch->call;
    if (share_grow(&call->share, body_held(call->reader) + (uint64_t)ftello(batch->results.stream), error) != STATUS_OK)
        return error->status;
    /* A histogram lists its edges even when it stores, and once it has stored it must not fail. */
    const struct parameters *parameters = &batch->job.parameters;
    if (batch->job.action == &histogram_action && parameters->store &&
        results_check_room(&batch->results, parameters->bins + 1, error) != STATUS_OK)
        return error->status;
    struct reply reply;
    reply_init(&reply);
    batch->job.callbacks = (struct progress_callbacks){on_progress, on_step, batch->call};
    enum status status = call_run(&batch->job, &reply, error);
    if (status == STATUS_OK)
        results_add_reply(&batch->results, batch->job.action, &reply);
    reply_release(&reply);
    return status;
}

/* Those that wait store nothing, so this job's operands may be looked up before they have run. */
static enum status job_start(struct batch *batch, const struct action *action, size_t weight, struct error *error)
{
    call_init(&batch->job, batch->call->resources, action, NULL, OUTPUT_JSON);
    enum status status = job_load(batch, error);
    if (status == STATUS_OK)
        status = reduce_is_plain(&batch->job) ? group_add(&batch->group, &batch->job, weight, error)
                                              : job_run_alone(batch, error);
    call_close(&batch->job);
    name_list_add_list(&batch->call->names, &batch->job.names);
    return status;
}

static void job_take(struct batch *batch, struct span text)
{
    const struct action *action = NULL;
    struct error error;
    enum status status = envelope_parse(text, &batch->envelope, &error);
    if (status == STATUS_OK)
        status = kind_find(&batch->envelope, &action, &error);
    if (status == STATUS_OK)
        status = job_start(batch, action, text.size, &error);
    envelope_release(&batch->envelope);
    if (status != STATUS_OK || group_is_full(&batch->group))
        waiting_run(batch);
    if (status != STATUS_OK)
        results_add_problem(&batch->results, action, &error);
}

/* ---- All of them ---- */

/* What is wrong with the list as a whole is found before any job runs. */
static enum status jobs_check(struct span jobs, struct error *error)
{
    struct items items = items_open(jobs);
    while (items.count <= MAX_BATCH_JOBS) {
        struct span text;
        enum status status = items_take_object(&items, "jobs", &text, error);
        if (status != STATUS_OK || text.size == 0)
            return status;
    }
    return fail(error, STATUS_TOO_LARGE, "a batch holds at most %d jobs; send them in several", MAX_BATCH_JOBS);
}

static enum status batch_check(const struct call *call, struct error *error)
{
    if (!parameters_have(&call->parameters, PARAMETER_JOBS) || call->body_is_operand)
        return fail(error, STATUS_INVALID,
                    "jobs is missing; send {\"jobs\": [{\"job\": \"reduce\", ...}, ...]} as the body");
    return jobs_check(call->parameters.jobs, error);
}

static void batch_print(FILE *stream, const void *subject)
{
    struct batch *batch = *(struct batch *const *)subject;
    batch->results = (struct batch_results){.stream = stream, .metrics = batch->call->resources->metrics};
    batch->group.count = batch->group.weight = 0;
    struct items items = items_open(batch->call->parameters.jobs);
    struct span text;
    struct error unused;
    fputs("{\"results\":[", stream);
    while (items_take_object(&items, "jobs", &text, &unused) == STATUS_OK && text.size > 0)
        job_take(batch, text);
    waiting_run(batch);
    fputs("]}\n", stream);
}

static enum status batch_run(struct call *call, struct reply *reply, struct error *error)
{
    struct batch *batch = malloc(sizeof *batch);
    if (!batch)
        return refuse_memory_for("the batch", error);
    batch->call = call;
    enum status status = document_print(reply, output_content_type(OUTPUT_JSON), batch_print, &batch, error);
    if (status == STATUS_OK) {
        reply->timing.queue = batch->results.timing.queue;
        reply->timing.compute = batch->results.timing.compute;
    }
    free(batch);
    return status;
}

/* A body that is not JSON is read as `data`, and then refused. */
const struct action batch_action = {
    .job = "batch",
    .scope = SCOPE_BATCH,
    .main = {PARAMETER_DATA, LIFETIME_REQUEST},
    .check = batch_check,
    .run = batch_run,
};
