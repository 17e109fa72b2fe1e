/* The first process has the others open their devices, and makes one communicator of all the ranks. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/mpi/collectives.h"
#include "kernels/mpi/device.h"
#include "kernels/mpi/heartbeat.h"
#include "kernels/mpi/pinned.h"

/* ---- Steps on many hosts ---- */

static enum status note_failure(enum status so_far, unsigned host, const struct error *cause, struct error *error)
{
    if (so_far != STATUS_OK)
        return so_far;
    if (mpi_check_hosts(error) != STATUS_OK)
        return error->status;
    return fail(error, cause->status, "%s%s%.440s", host > 0 ? world.names[host] : "", host > 0 ? ": " : "",
                cause->detail);
}

static enum status run_on(struct engine *engine, rank_set hosts, host_step *step, struct host_call *calls,
                          struct error *error)
{
    struct order orders[MAX_RANKS];
    struct error cause;
    FOR_RANKS (host, hosts & ~RANK_BIT(0)) {
        struct packet request = packet_of(calls[host].request.bytes, calls[host].request.size);
        if (order_start(engine, host, step, request, &orders[host], &cause) != STATUS_OK) {
            mpi_lose_to_failure(0, &cause); /* Those that have begun may wait for the rest for ever. */
            return note_failure(STATUS_OK, 0, &cause, error);
        }
    }
    enum status status = STATUS_OK;
    FOR_RANKS (host, hosts)
        if ((host == 0 ? host_step_run(engine, step, calls, &cause)
                       : order_finish(&orders[host], &calls[host].reply, &cause)) != STATUS_OK)
            status = note_failure(status, host, &cause, error);
    return status;
}

static enum status run_on_hosts(struct engine *engine, rank_set ranks, host_step *step, struct host_call *calls,
                                struct error *error)
{
    rank_set hosts = 0;
    FOR_RANKS (rank, ranks)
        hosts |= RANK_BIT(engine->ranks[rank].host);
    return run_on(engine, hosts, step, calls, error);
}

static rank_set all_hosts(void)
{
    return UINT64_MAX >> (MAX_RANKS - world.count);
}

/* ---- The other processes. Each opens an engine of its own ranks, and shows steps another, which numbers them as the
 * first process does. ---- */

static struct engine *own_engine;
static warn_function *own_warn;

/* All that the others learn of the settings, beside `devices`. */
struct opening {
    uint64_t memory_limit, devices_bytes;
    unsigned cpu_threads;
};

struct opened_host {
    char name[HOST_NAME_MAX + 1];
    unsigned rank_count;
    struct error fallback;
};

struct opened_rank {
    int ordinal;
    uint64_t memory_limit;
    struct device_facts facts;
};

struct numbering {
    unsigned rank_count, hosts[MAX_RANKS];
};

/* A resident kernel saves less than the network costs. */
static enum status open_step(struct engine *engine, struct host_call *call, struct error *error)
{
    (void)engine;
    const struct opening *opening = packet_take(&call->request, sizeof *opening);
    struct engine_options options = {.devices = packet_take(&call->request, opening->devices_bytes),
                                     .dispatch = DISPATCH_LAUNCH,
                                     .park_after = INFINITY,
                                     .memory_limit = opening->memory_limit,
                                     .cpu_threads = opening->cpu_threads,
                                     .warn = own_warn,
                                     .neighbours = world.neighbours};
    enum status status = engine_open_own(&options, &own_engine, error);
    if (status != STATUS_OK)
        return status;
    struct opened_host host = {.rank_count = own_engine->rank_count, .fallback = own_engine->fallback};
    memcpy(host.name, own_engine->host_name, sizeof host.name);
    packet_put(&call->reply, &host, sizeof host);
    for (const struct rank *rank = own_engine->ranks; rank < own_engine->ranks + host.rank_count; rank++)
        packet_put(&call->reply, &(struct opened_rank){rank->ordinal, rank->memory_limit, rank->facts},
                   sizeof(struct opened_rank));
    return STATUS_OK;
}

static void name_rank(struct engine *engine, unsigned index, const char *first_name)
{
    snprintf(engine->ranks[index].name, sizeof engine->ranks[index].name, "%.3s%u", first_name, index);
}

static enum status number_step(struct engine *engine, struct host_call *call, struct error *error)
{
    const struct numbering *numbering = packet_take(&call->request, sizeof *numbering);
    const struct rank *own = own_engine->ranks;
    engine->backend = own_engine->backend;
    engine->staging = own_engine->staging;
    engine->host = world.host;
    engine->rank_count = numbering->rank_count;
    for (unsigned index = 0; index < engine->rank_count; index++) {
        struct rank *rank = &engine->ranks[index];
        name_rank(engine, index, own_engine->ranks->name);
        rank->host = numbering->hosts[index];
        if (rank->host != world.host)
            continue;
        rank->device = own->device;
        rank->ordinal = own->ordinal;
        rank->facts = own++->facts;
    }
    return pinned_open(engine, error);
}

static enum status collectives_step(struct engine *engine, struct host_call *call, struct error *error)
{
    (void)call;
    return collectives_open(engine, own_warn, error);
}

static enum status stop_step(struct engine *engine, struct host_call *call, struct error *error)
{
    (void)engine, (void)call, (void)error;
    orders_stop();
    return STATUS_OK;
}

enum status world_serve(warn_function *warn, struct error *error)
{
    static struct engine engine;
    own_warn = warn;
    enum status status = orders_serve(&engine, error);
    if (status != STATUS_OK)
        return status;
    collectives_close(&engine);
    pinned_close(&engine);
    engine_close(own_engine);
    return STATUS_OK;
}

/* ---- The first process ---- */

static struct device devices[MAX_RANKS];

static enum status check_host(const struct engine *engine, const struct opened_host *host,
                              const struct opened_rank *first, struct error *error)
{
    bool on_cpu = first->facts.dispatch[STREAM_BULK] == DISPATCH_CPU;
    if (on_cpu != (engine->ranks->facts.dispatch[STREAM_BULK] == DISPATCH_CPU))
        return fail(error, STATUS_DEVICE_FAILED, "host %s has GPUs, but %s has none in use: %.300s",
                    on_cpu ? engine->host_name : host->name, on_cpu ? host->name : engine->host_name,
                    (on_cpu ? host->fallback : engine->fallback).detail);
    if (engine->rank_count + host->rank_count > MAX_RANKS)
        return fail(error, STATUS_INVALID, "with host %s there are more than %d ranks; name fewer hosts or devices",
                    host->name, MAX_RANKS);
    return STATUS_OK;
}

static enum status add_rank(struct engine *engine, unsigned host, const char *host_name,
                            const struct opened_rank *opened, struct error *error)
{
    unsigned index = engine->rank_count++;
    struct rank *rank = &engine->ranks[index];
    struct device *device = &devices[index];
    *device = (struct device){engine, index, host, .copies_lock = PTHREAD_MUTEX_INITIALIZER,
                              .kept = BLOCK_CACHE_EMPTY(MOST_CACHED_BLOCKS, MOST_KEPT_BYTES)};
    *rank = (struct rank){.host = host,
                          .ordinal = opened->ordinal,
                          .host_name = memcpy(device->host_name, host_name, sizeof device->host_name),
                          .device = device,
                          .facts = opened->facts,
                          .memory_limit = opened->memory_limit};
    name_rank(engine, index, engine->ranks->name);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        pthread_mutex_init(&rank->streams[stream], NULL);
    return mpi_backend.allocate_pinned(device, sizeof *rank->argument_buffer, (void **)&rank->argument_buffer, error);
}

static enum status add_host(struct engine *engine, unsigned host, struct packet *reply, struct error *error)
{
    const struct opened_host *opened = packet_take(reply, sizeof *opened);
    const struct opened_rank *ranks = packet_take(reply, opened->rank_count * sizeof *ranks);
    enum status status = check_host(engine, opened, ranks, error);
    for (unsigned i = 0; i < opened->rank_count && status == STATUS_OK; i++)
        status = add_rank(engine, host, opened->name, &ranks[i], error);
    return status;
}

static enum status open_others(struct engine *engine, const struct engine_options *options, struct error *error)
{
    struct opening opening = {options->memory_limit, strlen(options->devices) + 1, options->cpu_threads};
    struct host_call calls[MAX_RANKS] = {0};
    rank_set others = all_hosts() & ~RANK_BIT(0);
    FOR_RANKS (host, others) {
        packet_put(&calls[host].request, &opening, sizeof opening);
        packet_put(&calls[host].request, options->devices, opening.devices_bytes);
    }
    enum status status = run_on(engine, others, open_step, calls, error);
    FOR_RANKS (host, others)
        if (status == STATUS_OK)
            status = add_host(engine, host, &calls[host].reply, error);
    host_calls_release(calls);
    return status;
}

static enum status number_others(struct engine *engine, struct error *error)
{
    struct numbering numbering = {.rank_count = engine->rank_count};
    struct host_call calls[MAX_RANKS] = {0};
    rank_set others = all_hosts() & ~RANK_BIT(0);
    for (unsigned rank = 0; rank < engine->rank_count; rank++)
        numbering.hosts[rank] = engine->ranks[rank].host;
    FOR_RANKS (host, others)
        packet_put(&calls[host].request, &numbering, sizeof numbering);
    enum status status = run_on(engine, others, number_step, calls, error);
    host_calls_release(calls);
    return status;
}

enum status world_extend_engine(struct engine *engine, const struct engine_options *options, struct error *error)
{
    struct host_call calls[MAX_RANKS] = {0};
    own_warn = options->warn;
    communicator_park(engine);
    for (unsigned rank = 0; rank < engine->rank_count; rank++) {
        devices[rank] = (struct device){engine, rank, .backend = engine->backend, .local = engine->ranks[rank].device};
        engine->ranks[rank].device = &devices[rank];
    }
    engine->backend = &mpi_backend;
    enum status status = open_others(engine, options, error);
    if (status == STATUS_OK)
        status = number_others(engine, error);
    if (status == STATUS_OK)
        status = pinned_open(engine, error);
    if (status == STATUS_OK)
        status = run_on(engine, all_hosts(), collectives_step, calls, error);
    host_calls_release(calls);
    if (status != STATUS_OK)
        return status;
    engine->run_on_hosts = run_on_hosts;
    heartbeat_tell(engine);
    return STATUS_OK;
}

/* After a start that failed halfway, the others end with this process. */
void hosts_dismiss(struct engine *engine)
{
    heartbeat_tell(NULL);
    FOR_RANKS (host, engine->run_on_hosts ? all_hosts() & ~RANK_BIT(0) : 0)
        order_post(host, stop_step, (struct packet){0}, &(struct error){0});
    collectives_close(engine);
    pinned_close(engine);
}
