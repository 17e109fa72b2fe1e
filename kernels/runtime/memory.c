#include "kernels/runtime/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kernels/runtime/memory_turns.h"

static _Thread_local struct memory_account *current;

/* ---- Reservations ---- */

/* Restoring is held only to the ranks' limits together, since the values once lay on them in another order, and only
 * by the values' own bytes, since 0.1.0 counted no more. */
static enum status check_restoring(const struct engine *engine, uint64_t bytes, struct error *error)
{
    uint64_t limit = 0, stored = 0;
    FOR_RANKS (rank, communicator_all(engine)) {
        limit += smaller(engine->ranks[rank].memory_limit, UINT64_MAX / 2 / MAX_RANKS);
        stored += engine->memory->stored[rank];
    }
    stored -= engine->memory->stored_overhead;
    if (stored + bytes <= limit + (engine->memory->automatic_limit ? limit / 8 : 0))
        return STATUS_OK;
    return fail(error, STATUS_OUT_OF_MEMORY, "the ranks need %" PRIu64 " bytes, and memory-limit gives them %" PRIu64,
                stored + bytes, limit);
}

static enum status reservation_check(const struct engine *engine, const struct reservation *reservation,
                                     struct error *error)
{
    if (engine->memory->restoring)
        return check_restoring(engine, total_of(engine, reservation->bytes) - reservation->overhead, error);
    return memory_check_eventually(engine, current, reservation->bytes, error);
}

static void account_list(struct memory_account *account)
{
    struct memory *memory = account->engine->memory;
    if (account->number)
        return;
    account->number = ++memory->last_number;
    clock_condition_init(&account->decided);
    TAILQ_INSERT_TAIL(&memory->accounts, account, link);
}

/* The job's estimate goes by the elements of its first operand. One that could never be met was too high, and the
 * job then gets most of the room. */
static void headroom_estimate(struct memory_account *account, const uint64_t *bytes, uint64_t count)
{
    const struct engine *engine = account->engine;
    uint64_t total = total_of(engine, bytes);
    bool first_operand = !account->attempting && account->working_bytes > 0 && !holds_memory(account);
    FOR_RANKS (rank, communicator_all(engine)) {
        double estimate = (double)count * (double)account->working_bytes * (double)bytes[rank] / (double)total;
        uint64_t most = excess(unstored(engine, rank) - unstored(engine, rank) / SMALL_PART, bytes[rank]);
        account->headroom[rank] = first_operand ? (uint64_t)fmin(estimate, (double)most + 1) : 0;
    }
}

static double operand_deadline(const struct memory_account *account)
{
    return fmin(account->deadline, clock_now() + account->timeout);
}

/* An attempt does not wait here, where it may hold locks and other memory. It fails, and notes all that it needs. */
static enum status room_obtain(struct memory_account *account, const uint64_t *bytes, uint64_t count,
                               struct error *error)
{
    account_list(account);
    headroom_estimate(account, bytes, count);
    if (memory_may_take(account, bytes))
        return STATUS_OK;
    FOR_RANKS (rank, communicator_all(account->engine)) {
        account->wanted[rank] = bytes[rank];
        account->asked[rank] = account->held[rank] + bytes[rank];
    }
    if (!account->attempting)
        return memory_await_credit(account, operand_deadline(account), error);
    account->fell_short = true;
    return fail(error, STATUS_OUT_OF_MEMORY, "other requests hold the memory that this one needs; try again");
}

static void charge(struct engine *engine, struct memory_account *account, struct reservation *reservation)
{
    FOR_RANKS (rank, communicator_all(engine)) {
        uint64_t bytes = reservation->bytes[rank], credited = account ? smaller(bytes, account->credit[rank]) : 0;
        engine->ranks[rank].memory_used += bytes - credited;
        if (!account)
            continue;
        account->credit[rank] -= credited;
        account->held[rank] += bytes;
        if (!account->attempting)
            account->operands[rank] = account->held[rank];
    }
    reservation->account = account ? account->number : 0;
}

/* Gives the account that held it, or NULL. */
static struct memory_account *account_discharge(const struct engine *engine, const struct reservation *reservation)
{
    struct memory_account *account = oldest(engine);
    while (account && account->number != reservation->account)
        account = TAILQ_NEXT(account, link);
    FOR_RANKS (rank, account ? communicator_all(engine) : 0) {
        account->held[rank] -= reservation->bytes[rank];
        account->operands[rank] = smaller(account->operands[rank], account->held[rank]);
    }
    return account;
}

/* Otherwise a waiter would get what the work releases between two steps, and the second would fail as before. */
static void credit_renew(struct memory_account *account, const uint64_t *released)
{
    FOR_RANKS (rank, communicator_all(account->engine)) {
        uint64_t bytes =
            smaller(released[rank], excess(account->peak[rank], account->held[rank] + account->credit[rank]));
        account->credit[rank] += bytes;
        account->engine->ranks[rank].memory_used += bytes;
    }
}

enum status memory_reserve(struct engine *engine, struct reservation *reservation, uint64_t count, struct error *error)
{
    if (current) {
        pthread_mutex_lock(&current->reserving);
        current->fell_short = false;
    }
    pthread_mutex_lock(&engine->memory->lock);
    enum status status = reservation_check(engine, reservation, error);
    if (status == STATUS_OK && current)
        status = room_obtain(current, reservation->bytes, count, error);
    if (status == STATUS_OK)
        charge(engine, current, reservation);
    pthread_mutex_unlock(&engine->memory->lock);
    if (current)
        pthread_mutex_unlock(&current->reserving);
    return status;
}

void memory_release(struct engine *engine, const struct reservation *reservation)
{
    if (total_of(engine, reservation->bytes) == 0)
        return;
    pthread_mutex_lock(&engine->memory->lock);
    struct memory_account *account = account_discharge(engine, reservation);
    FOR_RANKS (rank, communicator_all(engine))
        engine->ranks[rank].memory_used -= reservation->bytes[rank];
    if (account && account->promised)
        credit_renew(account, reservation->bytes);
    memory_serve_waiters(engine);
    pthread_mutex_unlock(&engine->memory->lock);
}

enum status memory_check(struct engine *engine, const struct reservation *reservation, struct error *error)
{
    pthread_mutex_lock(&engine->memory->lock);
    enum status status = reservation_check(engine, reservation, error);
    pthread_mutex_unlock(&engine->memory->lock);
    FOR_RANKS (index, communicator_all(engine)) {
        const struct rank *rank = &engine->ranks[index];
        if (status == STATUS_OK && reservation->bytes[index] > rank->facts.memory_total)
            status = fail(error, STATUS_OUT_OF_MEMORY, "%s needs %" PRIu64 " bytes but has %" PRIu64 " in all",
                          rank->name, reservation->bytes[index], rank->facts.memory_total);
    }
    return status;
}

void memory_pin(struct engine *engine, struct reservation *reservation)
{
    pthread_mutex_lock(&engine->memory->lock);
    if (reservation->pins++ == 0) {
        account_discharge(engine, reservation);
        reservation->account = 0;
        FOR_RANKS (rank, communicator_all(engine))
            engine->memory->stored[rank] += reservation->bytes[rank];
        engine->memory->stored_overhead += reservation->overhead;
    }
    pthread_mutex_unlock(&engine->memory->lock);
}

void memory_unpin(struct engine *engine, struct reservation *reservation)
{
    pthread_mutex_lock(&engine->memory->lock);
    if (--reservation->pins == 0) {
        FOR_RANKS (rank, communicator_all(engine))
            engine->memory->stored[rank] -= reservation->bytes[rank];
        engine->memory->stored_overhead -= reservation->overhead;
    }
    pthread_mutex_unlock(&engine->memory->lock);
}

struct room memory_room(const struct engine *engine, unsigned rank)
{
    pthread_mutex_lock(&engine->memory->lock);
    struct room room = room_of(engine, current, rank);
    pthread_mutex_unlock(&engine->memory->lock);
    return room;
}

bool memory_is_in_account(const struct engine *engine, const struct reservation *reservation)
{
    pthread_mutex_lock(&engine->memory->lock);
    bool held = current && current->number && reservation->account == current->number;
    pthread_mutex_unlock(&engine->memory->lock);
    return held;
}

bool memory_is_awaited(const struct engine *engine)
{
    return engine->memory->waiting_count > 0;
}

/* ---- Accounts ---- */

struct memory_account *memory_account_open(struct engine *engine)
{
    struct memory_account *account = calloc(1, sizeof *account);
    if (account) {
        account->engine = engine;
        pthread_mutex_init(&account->reserving, NULL);
        engine->memory->open_count++;
    }
    return account;
}

void memory_account_close(struct memory_account *account)
{
    if (!account)
        return;
    struct memory *memory = account->engine->memory;
    memory->open_count--;
    if (account->number) {
        pthread_mutex_lock(&memory->lock);
        memory_return_credit(account);
        TAILQ_REMOVE(&memory->accounts, account, link);
        memory_serve_waiters(account->engine);
        pthread_mutex_unlock(&memory->lock);
        pthread_cond_destroy(&account->decided);
    }
    free(account);
}

void memory_account_use(struct memory_account *account)
{
    current = account;
}

struct memory_account *memory_account_current(void)
{
    return current;
}

void memory_account_expect(uint64_t working_bytes, double timeout, double deadline)
{
    if (!current)
        return;
    current->working_bytes = working_bytes;
    current->timeout = timeout;
    current->deadline = deadline;
}

/* Work that starts again is promised all that it has needed so far, so each time it gets further. */
static enum status peak_await(struct memory_account *account, double deadline, struct error *error)
{
    pthread_mutex_lock(&account->engine->memory->lock);
    FOR_RANKS (rank, communicator_all(account->engine)) {
        account->peak[rank] += excess(account->asked[rank], account->peak[rank]);
        account->wanted[rank] = excess(account->peak[rank], account->held[rank]);
        account->headroom[rank] = 0;
    }
    account->refused = false;
    enum status status = memory_await_credit(account, deadline, error);
    account->promised = status == STATUS_OK;
    pthread_mutex_unlock(&account->engine->memory->lock);
    return status;
}

void memory_account_forgo(void)
{
    struct memory_account *account = current;
    if (!account || total_of(account->engine, account->peak) == 0)
        return;
    pthread_mutex_lock(&account->engine->memory->lock);
    memory_return_credit(account);
    memset(account->peak, 0, sizeof account->peak);
    memory_serve_waiters(account->engine);
    pthread_mutex_unlock(&account->engine->memory->lock);
}

bool memory_account_must_yield(const struct error *error)
{
    return error->status == STATUS_BUSY && current && current->refused;
}

enum status memory_account_await_turn(struct error *error)
{
    return memory_account_must_yield(error) ? peak_await(current, operand_deadline(current), error) : error->status;
}

enum status memory_account_run(memory_attempt *attempt, void *context, double deadline, struct error *error)
{
    struct memory_account *account = current;
    if (!account)
        return attempt(context, error);
    enum status status;
    account->attempting = true;
    do {
        account->fell_short = account->refused = false;
        status = attempt(context, error);
    } while (status == STATUS_OUT_OF_MEMORY && account->fell_short &&
             (status = peak_await(account, deadline, error)) == STATUS_OK);
    account->attempting = false;
    if (!account->refused)
        memory_account_forgo();
    return status;
}

/* ---- The engine's part ---- */

void engine_set_restoring(struct engine *engine, bool restoring)
{
    engine->memory->restoring = restoring;
}

bool memory_is_restoring(const struct engine *engine)
{
    return engine->memory->restoring;
}

enum status engine_check_restored(const struct engine *engine, struct error *error)
{
    return check_restoring(engine, 0, error);
}

enum status memory_open(struct engine *engine, bool automatic_limit, struct error *error)
{
    engine->memory = calloc(1, sizeof *engine->memory);
    if (!engine->memory)
        return fail(error, STATUS_OUT_OF_MEMORY, "the host has no memory for the engine");
    pthread_mutex_init(&engine->memory->lock, NULL);
    TAILQ_INIT(&engine->memory->accounts);
    engine->memory->automatic_limit = automatic_limit;
    return STATUS_OK;
}

void memory_close(struct engine *engine)
{
    if (engine->memory)
        pthread_mutex_destroy(&engine->memory->lock);
    free(engine->memory);
}
