/* A GPU rank. Any thread may call in, so every function that calls CUDA first makes the rank's GPU current.
 * While a resident kernel runs, nothing here may wait for the whole device: no cudaFree, no default stream. */
#include "kernels/backend.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernels/block_cache.h"
#include "kernels/cuda/bounce.h"
#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/device_query.h"
#include "kernels/cuda/gpu.h"

/* A sleep overshoots by some 50 microseconds, which would show in any job shorter than this. */
static const double SPIN_SECONDS = 0.01;
/* By now every block has had time to give up by itself. */
enum { HUNG_SECONDS = 3 * TIMEOUT_MILLISECONDS / 1000, SLEEPS_A_SECOND = 5000 };
/* A cached block saves the pool's calls and their wait for the stream. Filling a larger one takes so long that those
 * hardly count. */
enum { CACHED_BLOCKS = 8, MOST_CACHED_BYTES = 256 << 20 };

struct device {
    struct gpu gpu;
    struct cuda_stream streams[STREAM_COUNT];
    struct block_cache block_cache;
    struct bounce_buffer bounce;
    uint64_t growth_mark;
    _Atomic bool failed;
};

/* An error that a fresh call meets again is sticky: only a new process gets rid of it. */
static enum status check(struct device *device, cudaError_t result, const char *doing, struct error *error)
{
    if (result == cudaSuccess)
        return STATUS_OK;
    cudaGetLastError();
    if (result == cudaErrorMemoryAllocation)
        return fail(error, STATUS_OUT_OF_MEMORY, "GPU %d ran out of memory while %s; delete arrays",
                    device->gpu.ordinal, doing);
    cudaError_t again = device->gpu.copies ? cudaStreamQuery(device->gpu.copies) : result;
    if (again != cudaSuccess && again != cudaErrorNotReady)
        device->failed = true;
    return fail(error, STATUS_DEVICE_FAILED, "GPU %d failed while %s: %s", device->gpu.ordinal, doing,
                cudaGetErrorString(result));
}

/* A hung kernel would make most calls wait for ever. */
static cudaError_t enter(struct device *device)
{
    return device->failed ? cudaErrorDevicesUnavailable : gpu_enter(&device->gpu);
}

static void cuda_close(struct device *device)
{
    if (enter(device) == cudaSuccess) {
        for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
            stream_close(&device->streams[stream]);
        bounce_close(&device->bounce);
        gpu_close(&device->gpu);
    }
    free(device);
}

static enum status fail_to_open(int ordinal, cudaError_t result, struct error *error)
{
    cudaGetLastError();
    if (result == cudaErrorMemoryAllocation)
        return fail(error, STATUS_OUT_OF_MEMORY, "GPU %d is full: it has no room for the kernels", ordinal);
    if (result == cudaErrorDevicesUnavailable)
        return fail(error, STATUS_DEVICE_FAILED, "GPU %d is busy: another process has it alone, or none may use it",
                    ordinal);
    return fail(error, STATUS_DEVICE_FAILED, "GPU %d failed while starting: %s", ordinal, cudaGetErrorString(result));
}

static enum status cuda_open(const struct device_options *options, struct device **opened, struct device_facts *facts,
                             struct error *error)
{
    struct device *device = calloc(1, sizeof *device);
    if (!device)
        return fail(error, STATUS_OUT_OF_MEMORY, "the host has no memory for a rank");
    device->gpu.ordinal = options->ordinal;
    device->block_cache = BLOCK_CACHE_EMPTY(CACHED_BLOCKS, MOST_CACHED_BYTES);
    struct stream_shape shapes[STREAM_COUNT] = {0};
    cudaError_t result = enter(device);
    if (result == cudaSuccess)
        result = device_query_facts(options, facts, shapes);
    if (result == cudaSuccess)
        result = gpu_open(&device->gpu);
    for (enum stream stream = 0; stream < STREAM_COUNT && result == cudaSuccess; stream++)
        result = stream_open(&device->streams[stream], shapes[stream], stream == STREAM_SMALL);
    if (result == cudaSuccess)
        result = bulk_open(&device->streams[STREAM_BULK], facts);
    if (result == cudaSuccess)
        result = device_query_memory(facts);
    enum status status = result == cudaSuccess ? device_query_check(options, facts, shapes, error)
                                               : fail_to_open(options->ordinal, result, error);
    if (status == STATUS_OK) {
        *opened = device;
        return STATUS_OK;
    }
    cuda_close(device);
    if (options->optional)
        gpu_abandon(options->ordinal);
    return status;
}

static enum status cuda_drain(struct device *device, struct error *error)
{
    cudaError_t result = enter(device);
    return check(device, result == cudaSuccess ? cudaStreamSynchronize(device->gpu.copies) : result, "copying", error);
}

static enum status cuda_allocate(struct device *device, uint64_t bytes, void **memory, struct error *error)
{
    *memory = block_cache_take(&device->block_cache, bytes).memory;
    if (*memory)
        return STATUS_OK;
    cudaError_t result = enter(device);
    if (result == cudaSuccess)
        result = gpu_allocate(&device->gpu, bytes, memory);
    if (result != cudaSuccess)
        *memory = NULL;
    return check(device, result, "making room for an array", error);
}

static void free_to_pool(struct device *device, void *memory)
{
    if (memory && enter(device) == cudaSuccess)
        cudaFreeAsync(memory, device->gpu.copies);
}

static void cuda_release(struct device *device, void *memory, uint64_t bytes)
{
    free_to_pool(device, block_cache_keep(&device->block_cache, (struct cached_block){memory, bytes}).memory);
}

static void cuda_trim(struct device *device)
{
    for (void *memory; (memory = block_cache_take(&device->block_cache, 0).memory);)
        free_to_pool(device, memory);
    if (enter(device) == cudaSuccess && cudaStreamSynchronize(device->gpu.copies) == cudaSuccess)
        cudaMemPoolTrimTo(device->gpu.pool, 0);
}

static enum status cuda_allocate_pinned(struct device *device, uint64_t bytes, void **memory, struct error *error)
{
    cudaError_t result = enter(device);
    if (result == cudaSuccess)
        result = gpu_allocate_pinned(bytes, memory);
    return check(device, result, "pinning host memory", error);
}

static void cuda_release_pinned(struct device *device, void *memory)
{
    if (enter(device) == cudaSuccess)
        cudaFreeHost(memory);
}

static enum status cuda_copy(struct device *device, void *to, const struct device *source, const void *from,
                             uint64_t bytes, struct error *error)
{
    cudaError_t result = enter(device);
    if (result == cudaSuccess && source && source != device && device->bounce.memory)
        result = bounce_copy(&device->bounce, &device->gpu, to, &source->gpu, from, bytes);
    else if (result == cudaSuccess)
        result = gpu_copy(&device->gpu, to, source ? &source->gpu : NULL, from, bytes);
    return check(device, result, "copying", error);
}

static enum status cuda_copy_out(struct device *device, void *to, const void *from, uint64_t bytes, struct error *error)
{
    return cuda_copy(device, to, NULL, from, bytes, error);
}

static enum status cuda_bounce_copies(struct device *device, struct error *error)
{
    cudaError_t result = enter(device);
    return check(device, result == cudaSuccess ? bounce_open(&device->bounce) : result, "pinning host memory", error);
}

static enum status cuda_reach(struct device *device, struct device *other, struct error *error)
{
    bool can = false;
    cudaError_t result = enter(device);
    if (result == cudaSuccess)
        result = gpu_reach(&device->gpu, &other->gpu);
    if (result == cudaSuccess)
        result = gpu_can_reach(&device->gpu, &other->gpu, &can);
    if (result == cudaSuccess && !can)
        return fail(error, STATUS_DEVICE_FAILED, "GPU %d has no peer access with native atomics to GPU %d",
                    device->gpu.ordinal, other->gpu.ordinal);
    return check(device, result, "opening peer access", error);
}

static struct receive_buffer *cuda_receive_buffer(struct device *device, enum stream stream, bool near)
{
    return near ? &device->streams[stream].exchange->receive_buffer : &device->streams[stream].mailbox->receive_buffer;
}

static void cuda_peer_table(struct device *device, enum stream stream, const struct peer_table *peer_table)
{
    device->streams[stream].communicator = *peer_table;
}

static enum status cuda_start(struct device *device, enum stream index, const struct job *job, struct error *error)
{
    struct cuda_stream *stream = &device->streams[index];
    cudaError_t result = stream->shape.resident && !device->failed ? cudaSuccess : enter(device);
    return check(device, result == cudaSuccess ? stream_start(stream, job) : result, "starting a job", error);
}

static enum status cuda_start_bulk(struct device *device, const struct bulk_job *job, struct error *error)
{
    cudaError_t result = enter(device);
    return check(device, result == cudaSuccess ? bulk_start(&device->streams[STREAM_BULK], job) : result,
                 "starting a job", error);
}

/* Gives cudaErrorNotReady if the kernel hangs. A kernel whose blocks gave up ends without an outcome. */
static cudaError_t sleep_until_over(struct device *device, struct cuda_stream *stream, double deadline,
                                    union outcome *outcome, bool *answered)
{
    cudaError_t result = cudaErrorNotReady;
    /* Sleeps are counted, not timed, so that a process that was paused does not take its GPU for hung. */
    for (unsigned sleeps = 0; result == cudaErrorNotReady && !*answered && sleeps < HUNG_SECONDS * SLEEPS_A_SECOND;
         sleeps++) {
        stream_cancel(stream, clock_now() > deadline || stream_timed_out_ranks(stream) != 0);
        usleep(1000000 / SLEEPS_A_SECOND);
        result = enter(device);
        if (result == cudaSuccess)
            result = cudaStreamQuery(stream->handle);
        *answered = stream_poll(stream, 0, outcome);
    }
    stream_cancel(stream, false);
    return result;
}

static enum status cuda_wait(struct device *device, enum stream index, double deadline, union outcome *outcome,
                             rank_set *timed_out, struct error *error)
{
    struct cuda_stream *stream = &device->streams[index];
    bool answered = stream_poll(stream, SPIN_SECONDS, outcome);
    cudaError_t result = answered ? cudaSuccess : sleep_until_over(device, stream, deadline, outcome, &answered);
    if (answered)
        return STATUS_OK;
    if (result == cudaErrorNotReady) {
        device->failed = true;
        return fail(error, STATUS_DEVICE_FAILED, "GPU %d has not answered for over %d seconds", device->gpu.ordinal,
                    HUNG_SECONDS);
    }
    if (result != cudaSuccess)
        return check(device, result, "running a job", error);
    *timed_out |= stream_timed_out_ranks(stream);
    if (clock_now() > deadline)
        return fail(error, STATUS_TIMEOUT, "the job did not finish within its timeout; raise timeout");
    return fail(error, STATUS_DEVICE_FAILED, "the kernel's blocks gave up waiting for each other; try again");
}

/* A failure shows again when the rank wakes. */
static void cuda_park(struct device *device)
{
    for (enum stream stream = 0; stream < STREAM_COUNT && enter(device) == cudaSuccess; stream++)
        stream_park(&device->streams[stream]);
}

/* The empty job ends only when every resident block has its SM, before a launched kernel can crowd them. */
static enum status cuda_wake(struct device *device, bool resident, struct error *error)
{
    device->streams[STREAM_SMALL].shape.resident = resident;
    cudaError_t result = enter(device);
    if (result == cudaSuccess)
        result = stream_wake(&device->streams[STREAM_BULK]);
    if (result == cudaSuccess)
        result = stream_wake(&device->streams[STREAM_SMALL]);
    struct job empty_job = {.kind = JOB_REDUCE, .blocks = (uint8_t)device->streams[STREAM_SMALL].shape.blocks};
    union outcome outcome;
    rank_set timed_out = 0;
    enum status status = check(device, result, "starting its kernel", error);
    if (status == STATUS_OK)
        status = cuda_start(device, STREAM_SMALL, &empty_job, error);
    return status == STATUS_OK ? cuda_wait(device, STREAM_SMALL, INFINITY, &outcome, &timed_out, error) : status;
}

static bool cuda_was_preempted(struct device *device)
{
    bool stalled = stream_take_preempted(&device->streams[STREAM_SMALL]);
    return !gpu_pools_grew(&device->growth_mark) && stalled;
}

static bool cuda_has_failed(const struct device *device)
{
    return device->failed;
}

const struct backend cuda_backend = {
    .open = cuda_open,
    .close = cuda_close,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .allocate_pinned = cuda_allocate_pinned,
    .release_pinned = cuda_release_pinned,
    .copy = cuda_copy,
    .copy_out = cuda_copy_out,
    .drain = cuda_drain,
    .bounce_copies = cuda_bounce_copies,
    .reach = cuda_reach,
    .receive_buffer = cuda_receive_buffer,
    .peer_table = cuda_peer_table,
    .start = cuda_start,
    .start_bulk = cuda_start_bulk,
    .wait = cuda_wait,
    .park = cuda_park,
    .wake = cuda_wake,
    .was_preempted = cuda_was_preempted,
    .trim = cuda_trim,
    .has_failed = cuda_has_failed,
};
