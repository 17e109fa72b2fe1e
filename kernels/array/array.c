#include "kernels/array/array.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kernels/held_bytes.h"

/* No rank has this much, and below it no size computed from a count can wrap. */
#define MAX_COUNT (UINT64_C(1) << 56)

static uint64_t padded_bytes(enum dtype dtype, uint64_t count)
{
    return divide_up(count * dtype_table[dtype].bytes, VECTOR_BYTES) * VECTOR_BYTES;
}

/* ---- Placement ---- */

static bool is_spread(const struct engine *engine, uint64_t bytes)
{
    return engine->rank_count > 1 && bytes >= engine->shard_min;
}

/* The rank with the most room now, of this process if that is enough. If all have too little, the one that will have
 * the most. */
static rank_set roomiest_rank(const struct engine *engine, uint64_t bytes)
{
    unsigned now = 0, eventually = 0;
    struct room most = {0, 0};
    for (unsigned rank = 0; engine->rank_count > 1 && rank < engine->rank_count; rank++) {
        if (rank == engine->local_rank_count && most.now >= bytes)
            break;
        struct room room = memory_room(engine, rank);
        if (room.now > most.now)
            most.now = room.now, now = rank;
        if (room.eventually > most.eventually)
            most.eventually = room.eventually, eventually = rank;
    }
    return RANK_BIT(most.now >= bytes ? now : eventually);
}

rank_set array_emptiest_rank(const struct engine *engine)
{
    return roomiest_rank(engine, LEAST_ARRAY_BYTES);
}

rank_set array_choose_ranks(const struct engine *engine, uint64_t bytes)
{
    return is_spread(engine, bytes) ? communicator_all(engine)
                                    : roomiest_rank(engine, bytes > LEAST_ARRAY_BYTES ? bytes : LEAST_ARRAY_BYTES);
}

bool array_stays_on_host(const struct engine *engine, enum dtype dtype, uint64_t count, enum lifetime lifetime)
{
    return lifetime == LIFETIME_REQUEST && count <= ARGUMENT_BUFFER_COUNT &&
           (count == 0 || !is_spread(engine, count * dtype_table[dtype].bytes));
}

static struct placement placement_equal(rank_set ranks, uint64_t count)
{
    struct placement placement = {.ranks = ranks};
    uint64_t parts = rank_set_count(ranks);
    FOR_RANKS (rank, ranks)
        count -= placement.counts[rank] = divide_up(count, parts--);
    return placement;
}

/* Elements that do not fit their ranks go to the others, for as long as those have room. */
static void placement_overflow(const struct engine *engine, uint64_t row_bytes, struct placement *placement)
{
    uint64_t fitting[MAX_RANKS] = {0}, surplus = 0;
    struct placement fitted = {.ranks = communicator_all(engine)};
    FOR_RANKS (rank, fitted.ranks) {
        fitting[rank] = memory_room(engine, rank).now / VECTOR_BYTES * VECTOR_BYTES / row_bytes;
        fitted.counts[rank] = smaller(placement->counts[rank], fitting[rank]);
        surplus += placement->counts[rank] - fitted.counts[rank];
    }
    if (surplus == 0)
        return;
    FOR_RANKS (rank, fitted.ranks) {
        uint64_t more = smaller(surplus, fitting[rank] - fitted.counts[rank]);
        fitted.counts[rank] += more;
        surplus -= more;
    }
    if (surplus == 0)
        *placement = fitted;
}

struct placement placement_choose(const struct engine *engine, uint64_t rows, uint64_t row_bytes)
{
    struct placement placement = placement_equal(array_choose_ranks(engine, rows * row_bytes), rows);
    if (memory_is_restoring(engine) && row_bytes > 0)
        placement_overflow(engine, row_bytes, &placement);
    return placement;
}

struct placement array_placement(const struct array *array)
{
    struct placement placement = {.ranks = array->ranks};
    FOR_RANKS (rank, array->ranks)
        placement.counts[rank] = array->shards[rank].count;
    return placement;
}

bool array_lies_at(const struct array *array, const struct placement *placement)
{
    bool alike = array->ranks == placement->ranks;
    FOR_RANKS (rank, array->ranks)
        alike &= array->shards[rank].count == placement->counts[rank];
    return alike;
}

static struct reservation placement_reservation(const struct placement *placement, enum dtype dtype, uint64_t count)
{
    uint64_t bytes = count * dtype_table[dtype].bytes;
    bool tiny = bytes < LEAST_ARRAY_BYTES;
    struct reservation reservation = {.overhead = tiny && placement->ranks ? LEAST_ARRAY_BYTES - bytes : 0};
    struct placement least = placement_equal(placement->ranks, tiny ? LEAST_ARRAY_BYTES : 0);
    FOR_RANKS (rank, placement->ranks)
        reservation.bytes[rank] = tiny ? least.counts[rank] : padded_bytes(dtype, placement->counts[rank]);
    return reservation;
}

/* ---- Creation ---- */

static enum status check_count(uint64_t count, struct error *error)
{
    return count <= MAX_COUNT ? STATUS_OK
                              : fail(error, STATUS_OUT_OF_MEMORY, "no rank has room for %" PRIu64 " elements", count);
}

enum status array_check_room(struct engine *engine, enum dtype dtype, uint64_t count, struct error *error)
{
    struct placement placement = placement_equal(array_choose_ranks(engine, count * dtype_table[dtype].bytes), count);
    struct reservation reservation = placement_reservation(&placement, dtype, count);
    enum status status = check_count(count, error);
    return status == STATUS_OK ? memory_check(engine, &reservation, error) : status;
}

static enum status allocate_shard(struct array *array, unsigned index, struct error *error)
{
    struct engine *engine = array->engine;
    struct device *device = engine->ranks[index].device;
    void *memory = NULL;
    uint64_t bytes = padded_bytes(array->dtype, array->shards[index].count);
    enum status status = bytes > 0 ? engine->backend->allocate(device, bytes, &memory, error) : STATUS_OK;
    if (status == STATUS_OUT_OF_MEMORY) {
        /* Ranks keep freed memory for reuse, and give it back only while parked. */
        communicator_park(engine);
        status = engine->backend->allocate(device, bytes, &memory, error);
    }
    array->shards[index].memory = memory;
    return status;
}

static void destroy(struct array *array)
{
    array_release(array->owner);
    FOR_RANKS (rank, array->owner ? 0 : array->ranks)
        if (array->shards[rank].memory)
            array->engine->backend->release(array->engine->ranks[rank].device, array->shards[rank].memory,
                                            padded_bytes(array->dtype, array->shards[rank].count));
    memory_release(array->engine, &array->reservation);
    free(array);
}

static enum status create(struct engine *engine, const struct placement *placement, enum dtype dtype, uint64_t count,
                          struct array **created, struct error *error)
{
    struct reservation reservation = placement_reservation(placement, dtype, count);
    enum status status = check_count(count, error);
    if (status == STATUS_OK && placement->ranks)
        status = memory_reserve(engine, &reservation, count, error);
    if (status != STATUS_OK)
        return status;
    struct array *array = malloc(sizeof *array + (placement->ranks ? 0 : padded_bytes(dtype, count)));
    if (!array) {
        memory_release(engine, &reservation);
        return fail(error, STATUS_OUT_OF_MEMORY, "the host has no memory for an array");
    }
    *array =
        (struct array){.engine = engine, .references = 1, .dtype = dtype, .count = count, .ranks = placement->ranks};
    array->reservation = reservation;
    uint64_t first = 0;
    FOR_RANKS (rank, placement->ranks) {
        array->shards[rank] = (struct shard){.first = first, .count = placement->counts[rank]};
        first += placement->counts[rank];
        if (status == STATUS_OK)
            status = allocate_shard(array, rank, error);
    }
    if (status == STATUS_OK)
        *created = array;
    else
        destroy(array);
    return status;
}

enum status array_create_on(struct engine *engine, rank_set ranks, enum dtype dtype, uint64_t count,
                            struct array **created, struct error *error)
{
    struct placement placement = placement_equal(ranks, count);
    return create(engine, &placement, dtype, count, created, error);
}

enum status array_create(struct engine *engine, enum dtype dtype, uint64_t count, enum lifetime lifetime,
                         struct array **array, struct error *error)
{
    bool on_host = array_stays_on_host(engine, dtype, count, lifetime);
    struct placement placement =
        placement_equal(on_host ? 0 : array_choose_ranks(engine, count * dtype_table[dtype].bytes), count);
    if (lifetime == LIFETIME_STORED && memory_is_restoring(engine))
        placement_overflow(engine, dtype_table[dtype].bytes, &placement);
    return create(engine, &placement, dtype, count, array, error);
}

enum status array_allocate(struct engine *engine, enum dtype dtype, const struct placement *placement,
                           struct array **allocated, struct error *error)
{
    uint64_t count = 0;
    FOR_RANKS (rank, placement->ranks)
        count += placement->counts[rank];
    return create(engine, placement, dtype, count, allocated, error);
}

/* It is all overhead, so that whatever was stored is restored. */
enum status array_reserve(struct engine *engine, uint64_t bytes, struct array **reserved, struct error *error)
{
    struct array *array = NULL;
    struct reservation reservation = {.overhead = bytes > LEAST_ARRAY_BYTES ? bytes : LEAST_ARRAY_BYTES};
    struct placement shares = placement_equal(array_choose_ranks(engine, bytes), reservation.overhead);
    memcpy(reservation.bytes, shares.counts, sizeof reservation.bytes);
    enum status status = create(engine, &(struct placement){0}, DTYPE_U8, 0, &array, error);
    if (status != STATUS_OK)
        return status;
    status = memory_reserve(engine, &reservation, 0, error);
    if (status != STATUS_OK) {
        destroy(array);
        return status;
    }
    array->reservation = reservation;
    *reserved = array;
    return STATUS_OK;
}

enum status array_create_near(struct engine *engine, rank_set ranks, enum dtype dtype, uint64_t count,
                              struct array **array, struct error *error)
{
    bool spread = is_spread(engine, count * dtype_table[dtype].bytes);
    return array_create_on(engine, spread ? communicator_all(engine) : RANK_BIT(rank_set_first(ranks)), dtype, count,
                           array, error);
}

enum status array_hand_over(enum status status, struct array *array, struct array **made)
{
    if (status == STATUS_OK)
        *made = array;
    else
        array_release(array);
    return status;
}

uint64_t array_address(const struct array *array)
{
    return (uintptr_t)array->shards[rank_set_first(array->ranks)].memory;
}

enum status array_create_like(const struct array *model, enum dtype dtype, struct array **array, struct error *error)
{
    struct placement placement = array_placement(model);
    return create(model->engine, &placement, dtype, model->count, array, error);
}

struct array *array_retain(struct array *array)
{
    array->references++;
    return array;
}

void array_release(struct array *array)
{
    if (array && --array->references == 0)
        destroy(array);
}

void array_pin(struct array *array)
{
    for (; array; array = array->owner)
        memory_pin(array->engine, &array->reservation);
}

void array_unpin(struct array *array)
{
    for (; array; array = array->owner)
        memory_unpin(array->engine, &array->reservation);
}

uint64_t array_held_bytes(const struct array *array)
{
    uint64_t bytes = 0;
    for (; array; array = array->owner)
        FOR_RANKS (rank, communicator_all(array->engine))
            bytes += array->reservation.bytes[rank];
    return bytes;
}

enum dtype array_dtype(const struct array *array)
{
    return array->dtype;
}

uint64_t array_count(const struct array *array)
{
    return array->count;
}

rank_set array_ranks(const struct array *array)
{
    return array->ranks;
}

bool array_is_in_account(const struct array *array)
{
    return array->owner ? array_is_in_account(array->owner) : memory_is_in_account(array->engine, &array->reservation);
}

uint64_t array_bytes(const struct array *array)
{
    return array->count * dtype_table[array->dtype].bytes;
}

uint64_t array_largest_shard(const struct array *array)
{
    uint64_t largest = array->ranks ? 0 : array->count;
    FOR_RANKS (rank, array->ranks)
        largest = array->shards[rank].count > largest ? array->shards[rank].count : largest;
    return largest;
}

struct shard shard_overlap(const struct shard *shard, uint64_t first, uint64_t count, uint64_t size)
{
    uint64_t start = first > shard->first ? first : shard->first;
    uint64_t stop = smaller(first + count, shard->first + shard->count);
    return start < stop ? (struct shard){start, stop - start, shard->memory + (start - shard->first) * size}
                        : (struct shard){0};
}

void job_aim(struct job *job, const struct shard *shard)
{
    job->data = (uintptr_t)shard->memory;
    job->count = shard->count;
    job->first += shard->first;
}
