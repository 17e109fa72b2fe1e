/* An upload fills one pinned staging buffer while the ranks copy from another. It has memory on the ranks only while it
 * moves: before that, and after a stall, what it has received waits on the host. It holds no staging buffer while it
 * waits for memory.
 */
#include "kernels/array/upload.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "kernels/array/fortran.h"
#include "kernels/array/transfer.h"
#include "kernels/runtime/rank_group.h"
#include "kernels/runtime/staging.h"

static_assert(sizeof(struct fortran_shape) == (1 + MAX_DIMENSIONS) * sizeof(uint64_t), "a shape must fit");

/* An upload of unknown size grows by pieces, each an eighth of what came before, and joins them at the end. */
enum { GROWTH_DIVISOR = 8 };

/* An upload is moving once it has received this much more, or this part of its whole. */
enum { PROGRESS_BYTES = 256 << 10, PROGRESS_DIVISOR = 16 };

/* It has stalled after this long without that. A large one gets longer, so that copying it back and forth takes a small
 * part of the time. */
#define STALL_SECONDS 1.0
#define STALL_SECONDS_A_BYTE 1e-8

struct piece {
    struct piece *earlier;
    struct array *array;
    uint64_t first, filled;
};

struct upload {
    struct engine *engine;
    enum dtype dtype;
    uint64_t count;
    struct fortran_shape fortran;
    struct array *on_host; /* A small upload has this, and needs nothing below but `received`. */
    uint64_t received;     /* bytes */
    LIST_ENTRY(upload) link;
    pthread_mutex_t lock; /* against the thread that spills */
    uint64_t received_at_progress;
    double progress_at;
    struct piece *last; /* NULL while it has no memory on the ranks. */
    char *backlog;      /* all that it has received, until then */
    bool dropped;
    char *filling, *sending;          /* staging buffers, or NULL */
    size_t pending;                   /* bytes in `filling`, or else in `partial` */
    char partial[sizeof(union wide)]; /* the start of an element, kept while the upload holds no staging buffer */
    uint64_t spilled;                 /* its part of the engine's total */
};

struct uploads {
    pthread_mutex_t lock;
    LIST_HEAD(, upload) list;
    _Atomic uint64_t spilled, spill_limit;
};

static enum status refuse_memory(struct error *error)
{
    return fail(error, STATUS_OUT_OF_MEMORY, "the host has no memory for an upload");
}

enum status uploads_open(struct engine *engine, struct error *error)
{
    engine->uploads = calloc(1, sizeof *engine->uploads);
    if (!engine->uploads)
        return refuse_memory(error);
    pthread_mutex_init(&engine->uploads->lock, NULL);
    return STATUS_OK;
}

void uploads_close(struct engine *engine)
{
    if (engine->uploads)
        pthread_mutex_destroy(&engine->uploads->lock);
    free(engine->uploads);
}

/* ---- Staging buffers ---- */

/* Every rank reads the whole staging buffer and keeps the elements that fall in its shard. */
static enum status scatter_buffer(struct upload *upload, uint64_t count, struct error *error)
{
    struct array *array = upload->last->array;
    struct rank_group rank_group;
    enum status status = rank_group_claim_operands(&rank_group, array, NULL, STREAM_SMALL, INFINITY, error);
    if (status != STATUS_OK)
        return status;
    struct job jobs[MAX_RANKS];
    union outcome outcomes[MAX_RANKS];
    FOR_RANKS (rank, rank_group.ranks) {
        const struct shard *shard = &array->shards[rank];
        void *shape = memcpy(upload->engine->ranks[rank].argument_buffer, &upload->fortran, sizeof upload->fortran);
        jobs[rank] = (struct job){
            .kind = JOB_SCATTER,
            .dtype = (uint8_t)array->dtype,
            .data = (uintptr_t)upload->filling,
            .other = (uintptr_t)shard->memory,
            .count = count,
            .first = upload->last->filled,
            .target = {(uintptr_t)shape, shard->first, shard->count},
        };
    }
    status = rank_group_run(&rank_group, jobs, outcomes, error);
    rank_group_release(&rank_group, NULL);
    upload->last->filled += count;
    return status;
}

static enum status send_buffer(struct upload *upload, uint64_t count, struct error *error)
{
    struct piece *piece = upload->last;
    assert(count <= piece->array->count - piece->filled);
    piece->filled += count;
    return transfer_start(piece->array, piece->filled - count, count, upload->filling, error);
}

static enum status await_sending(struct upload *upload, enum status so_far, struct error *error)
{
    if (!upload->sending)
        return so_far;
    enum status status = transfer_drain(upload->engine, communicator_all(upload->engine), so_far, error);
    staging_give(upload->engine, upload->sending);
    upload->sending = NULL;
    return status;
}

/* Sends the whole elements of the staging buffer being filled, which leaves none being filled. */
static enum status flush_buffer(struct upload *upload, struct error *error)
{
    enum status status = await_sending(upload, STATUS_OK, error);
    if (status != STATUS_OK || !upload->filling)
        return status;
    size_t size = dtype_table[upload->dtype].bytes, count = upload->pending / size;
    upload->pending %= size;
    memcpy(upload->partial, upload->filling + count * size, upload->pending);
    status = upload->fortran.dimensions > 1 ? scatter_buffer(upload, count, error) : send_buffer(upload, count, error);
    upload->sending = upload->filling;
    upload->filling = NULL;
    return status;
}

static enum status release_buffers(struct upload *upload, struct error *error)
{
    return await_sending(upload, flush_buffer(upload, error), error);
}

static enum status begin_buffer(struct upload *upload, struct error *error)
{
    enum status status = STATUS_OK;
    upload->filling = staging_take_extra(upload->engine);
    if (!upload->filling) {
        status = await_sending(upload, STATUS_OK, error);
        upload->filling = staging_take(upload->engine);
    }
    memcpy(upload->filling, upload->partial, upload->pending);
    return status;
}

/* ---- Pieces ---- */

/* Sees to it that the last piece has room for so many more bytes. */
static enum status piece_provide(struct upload *upload, uint64_t size, struct error *error)
{
    uint64_t width = dtype_table[upload->dtype].bytes;
    struct piece *last = upload->last;
    if (last && (upload->pending + size) / width <= last->array->count - last->filled)
        return STATUS_OK;
    assert(!last || upload->count == COUNT_UNKNOWN);
    enum status status = release_buffers(upload, error);
    if (status != STATUS_OK)
        return status;
    struct piece *piece = malloc(sizeof *piece);
    if (!piece)
        return refuse_memory(error);
    *piece = (struct piece){.earlier = last, .first = last ? last->first + last->filled : 0};
    uint64_t grown = (upload->pending + size) / width + piece->first / GROWTH_DIVISOR;
    status = array_create(upload->engine, upload->dtype, upload->count == COUNT_UNKNOWN ? grown : upload->count,
                          LIFETIME_STORED, &piece->array, error);
    if (status == STATUS_OK)
        upload->last = piece;
    else
        free(piece);
    return status;
}

static enum status pieces_write(struct upload *upload, const char *bytes, uint64_t size, struct error *error)
{
    enum status status = piece_provide(upload, size, error);
    for (size_t done = 0, step; done < size && status == STATUS_OK; done += step) {
        if (!upload->filling)
            status = begin_buffer(upload, error);
        step = smaller(size - done, STAGING_BUFFER_BYTES - upload->pending);
        memcpy(upload->filling + upload->pending, bytes + done, step);
        upload->pending += step;
        if (status == STATUS_OK && upload->pending == STAGING_BUFFER_BYTES)
            status = flush_buffer(upload, error);
    }
    return status == STATUS_OK && staging_is_scarce(upload->engine) ? release_buffers(upload, error) : status;
}

static enum status pieces_join(const struct upload *upload, struct array **joined, struct error *error)
{
    struct array *array = NULL;
    uint64_t count = upload->last->first + upload->last->filled;
    enum status status = array_create(upload->engine, upload->dtype, count, LIFETIME_STORED, &array, error);
    for (const struct piece *piece = upload->last; piece && status == STATUS_OK; piece = piece->earlier)
        status = transfer_between(array, piece->first, piece->array, 0, piece->filled, error);
    return array_hand_over(status, array, joined);
}

static void pieces_release(struct upload *upload)
{
    struct error unreported;
    await_sending(upload, STATUS_OK, &unreported);
    staging_give(upload->engine, upload->filling);
    upload->filling = NULL;
    upload->pending = 0;
    while (upload->last) {
        struct piece *piece = upload->last;
        upload->last = piece->earlier;
        array_release(piece->array);
        free(piece);
    }
}

/* ---- The backlog ---- */

static uint64_t progress_bytes(const struct upload *upload)
{
    uint64_t part = smaller(upload->count / PROGRESS_DIVISOR, PROGRESS_BYTES) * dtype_table[upload->dtype].bytes;
    return smaller(part, PROGRESS_BYTES);
}

static enum status backlog_add(struct upload *upload, const void *bytes, size_t size, struct error *error)
{
    if (!upload->backlog && !(upload->backlog = malloc(progress_bytes(upload))))
        return refuse_memory(error);
    memcpy(upload->backlog + upload->received, bytes, size);
    return STATUS_OK;
}

static void backlog_release(struct upload *upload)
{
    upload->engine->uploads->spilled -= upload->spilled;
    upload->spilled = 0;
    free(upload->backlog);
    upload->backlog = NULL;
}

/* Gives the upload memory on the ranks, with room for `more` bytes after the backlog. */
static enum status backlog_send(struct upload *upload, size_t more, struct error *error)
{
    if (upload->dropped)
        return fail(error, STATUS_BUSY, "the upload stalled while other requests waited for its memory; send it again");
    if (upload->last)
        return STATUS_OK;
    enum status status = piece_provide(upload, upload->received + more, error);
    if (status == STATUS_OK)
        status = pieces_write(upload, upload->backlog, upload->received, error);
    backlog_release(upload);
    return status;
}

/* ---- Stalls ---- */

static enum status pieces_read(struct upload *upload, char *bytes, struct error *error)
{
    uint64_t width = dtype_table[upload->dtype].bytes;
    enum status status = release_buffers(upload, error);
    for (const struct piece *piece = upload->last; piece && status == STATUS_OK; piece = piece->earlier)
        status = array_read(piece->array, 0, piece->filled, bytes + piece->first * width, error);
    memcpy(bytes + upload->received - upload->received % width, upload->partial, upload->received % width);
    return status;
}

/* Elements in Fortran order lie all over the array, so such an upload can only be dropped. */
static void upload_spill(struct upload *upload)
{
    struct uploads *uploads = upload->engine->uploads;
    struct error unreported;
    if (upload->fortran.dimensions <= 1 && uploads->spilled + upload->received <= uploads->spill_limit)
        upload->backlog = malloc(upload->received + progress_bytes(upload));
    if (upload->backlog) {
        upload->dropped = pieces_read(upload, upload->backlog, &unreported) != STATUS_OK;
        uploads->spilled += upload->spilled = upload->received;
        upload->received_at_progress = upload->received;
    } else {
        upload->dropped = memory_is_awaited(upload->engine) && upload->count != COUNT_UNKNOWN;
    }
    if (upload->backlog || upload->dropped)
        pieces_release(upload);
    upload->progress_at = clock_now();
}

/* After a failure. True if that was for other requests' sake, and the upload has waited on the host for its turn and is
 * back in one piece, with room for `more` bytes. */
static bool upload_yield(struct upload *upload, size_t more, struct error *error)
{
    if (!upload->last || !memory_account_must_yield(error))
        return false;
    upload_spill(upload);
    if (upload->last || memory_account_await_turn(error) != STATUS_OK)
        return false;
    enum status status = backlog_send(upload, more, error);
    memory_account_forgo();
    return status == STATUS_OK;
}

/* Gives it locked. One that is busy has not stalled. */
static struct upload *stalled_find(struct uploads *uploads)
{
    pthread_mutex_lock(&uploads->lock);
    struct upload *each = LIST_FIRST(&uploads->list);
    for (; each; each = LIST_NEXT(each, link)) {
        if (pthread_mutex_trylock(&each->lock) != 0)
            continue;
        if (each->last &&
            clock_now() > each->progress_at + STALL_SECONDS + (double)each->received * STALL_SECONDS_A_BYTE)
            break;
        pthread_mutex_unlock(&each->lock);
    }
    pthread_mutex_unlock(&uploads->lock);
    return each;
}

void engine_spill_stalled_uploads(struct engine *engine, uint64_t host_bytes)
{
    engine->uploads->spill_limit = host_bytes;
    for (struct upload *upload; (upload = stalled_find(engine->uploads)); pthread_mutex_unlock(&upload->lock))
        upload_spill(upload);
}

/* ---- An upload ---- */

enum status upload_begin(struct engine *engine, const struct upload_plan *plan, struct upload **begun,
                         struct error *error)
{
    struct upload *upload = malloc(sizeof *upload);
    if (!upload)
        return refuse_memory(error);
    *upload = (struct upload){engine, plan->dtype, plan->count, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (unsigned axis = 0; axis < plan->fortran_dimensions; axis++)
        if (plan->fortran_shape[axis] > 1)
            upload->fortran.extents[upload->fortran.dimensions++] = plan->fortran_shape[axis];

    enum status status = STATUS_OK;
    if (upload->fortran.dimensions <= 1 && array_stays_on_host(engine, plan->dtype, plan->count, plan->lifetime))
        status = array_create(engine, plan->dtype, plan->count, plan->lifetime, &upload->on_host, error);
    else if (plan->count != COUNT_UNKNOWN)
        status = array_check_room(engine, plan->dtype, plan->count, error);
    if (status != STATUS_OK) {
        free(upload);
        return status;
    }
    if (!upload->on_host) {
        pthread_mutex_lock(&engine->uploads->lock);
        LIST_INSERT_HEAD(&engine->uploads->list, upload, link);
        pthread_mutex_unlock(&engine->uploads->lock);
    }
    *begun = upload;
    return STATUS_OK;
}

static enum status ranks_write(struct upload *upload, const void *bytes, size_t size, struct error *error)
{
    bool moving = upload->received + size - upload->received_at_progress >= progress_bytes(upload);
    if (!moving && !upload->last && !upload->dropped)
        return backlog_add(upload, bytes, size, error);
    enum status status = backlog_send(upload, size, error);
    if (status == STATUS_OK)
        status = pieces_write(upload, bytes, size, error);
    if (status != STATUS_OK && upload_yield(upload, size, error))
        status = pieces_write(upload, bytes, size, error);
    if (moving) {
        upload->received_at_progress = upload->received + size;
        upload->progress_at = clock_now();
    }
    return status;
}

enum status upload_write(struct upload *upload, const void *bytes, size_t size, struct error *error)
{
    if (size == 0)
        return STATUS_OK;
    enum status status = STATUS_OK;
    pthread_mutex_lock(&upload->lock);
    if (upload->on_host) {
        assert(upload->received + size <= array_bytes(upload->on_host));
        memcpy(upload->on_host->values + upload->received, bytes, size);
    } else {
        status = ranks_write(upload, bytes, size, error);
    }
    if (status == STATUS_OK)
        upload->received += size;
    else
        pieces_release(upload);
    pthread_mutex_unlock(&upload->lock);
    return status;
}

static enum status ranks_finish(struct upload *upload, struct array **array, struct error *error)
{
    enum status status = backlog_send(upload, 0, error);
    if (status == STATUS_OK)
        status = release_buffers(upload, error);
    if (status != STATUS_OK)
        return status;
    if (upload->last->earlier || upload->last->filled < upload->last->array->count)
        return pieces_join(upload, array, error);
    *array = array_retain(upload->last->array);
    return STATUS_OK;
}

enum status upload_finish(struct upload *upload, struct array **array, struct error *error)
{
    enum status status = STATUS_OK;
    pthread_mutex_lock(&upload->lock);
    if (upload->on_host)
        *array = array_retain(upload->on_host);
    else
        status = ranks_finish(upload, array, error);
    if (status != STATUS_OK && upload_yield(upload, 0, error))
        status = ranks_finish(upload, array, error);
    pieces_release(upload);
    pthread_mutex_unlock(&upload->lock);
    upload_abandon(upload);
    return status;
}

void upload_abandon(struct upload *upload)
{
    if (!upload)
        return;
    if (!upload->on_host) {
        pthread_mutex_lock(&upload->engine->uploads->lock);
        LIST_REMOVE(upload, link);
        pthread_mutex_unlock(&upload->engine->uploads->lock);
    }
    pthread_mutex_lock(&upload->lock);
    pieces_release(upload);
    backlog_release(upload);
    pthread_mutex_unlock(&upload->lock);
    pthread_mutex_destroy(&upload->lock);
    array_release(upload->on_host);
    free(upload);
}
