#include "kernels/runtime/memory_turns.h"

#include <inttypes.h>

#define CANCELLATION_POLL_SECONDS 0.05

/* A waiter keeps later requests from taking the room that it needs, for as long as it gets closer to it this often.
 * Those that ask for a small part of what it wants go ahead regardless. */
#define PRIORITY_SECONDS 1.0

/* A reply's arrays may be released a moment after its request has ended. */
#define STANDSTILL_SECONDS 0.5

static enum status refuse_rank(const struct rank *rank, uint64_t bytes, uint64_t left, struct error *error)
{
    return fail(error, STATUS_OUT_OF_MEMORY,
                "%s needs %" PRIu64 " bytes but has %" PRIu64 " left of its memory-limit of %" PRIu64
                "; delete arrays or raise the limit",
                rank->name, bytes, left, rank->memory_limit);
}

enum status memory_check_eventually(const struct engine *engine, const struct memory_account *account,
                                    const uint64_t *bytes, struct error *error)
{
    FOR_RANKS (rank, communicator_all(engine)) {
        uint64_t left = room_of(engine, account, rank).eventually;
        if (bytes[rank] > left)
            return refuse_rank(&engine->ranks[rank], bytes[rank], left, error);
    }
    return STATUS_OK;
}

static uint64_t shortfall_of(const struct memory_account *account, const uint64_t *bytes)
{
    uint64_t shortfall = 0;
    FOR_RANKS (rank, communicator_all(account->engine))
        shortfall += excess(bytes[rank], room_of(account->engine, account, rank).now);
    return shortfall;
}

/* One that holds memory never defers, since its end is what the others wait for. */
static bool defers(const struct memory_account *account, const uint64_t *bytes)
{
    const uint64_t *priority = account->engine->memory->priority;
    FOR_RANKS (rank, communicator_all(account->engine))
        if (priority[rank] > 0 && bytes[rank] > priority[rank] / SMALL_PART)
            return !holds_memory(account);
    return false;
}

/* An operand comes in only if its job could then run beside all the operands that are there. So the job that came last
 * can always finish, and the others after it. */
static bool leaves_headroom(const struct memory_account *account, const uint64_t *bytes)
{
    const struct engine *engine = account->engine;
    FOR_RANKS (rank, communicator_all(engine)) {
        if (account->headroom[rank] == 0)
            continue;
        uint64_t others = 0;
        for (struct memory_account *each = oldest(engine); each; each = TAILQ_NEXT(each, link))
            others += each->operands[rank];
        if (others > 0 && others + bytes[rank] + account->headroom[rank] > unstored(engine, rank))
            return false;
    }
    return true;
}

bool memory_may_take(const struct memory_account *account, const uint64_t *bytes)
{
    return shortfall_of(account, bytes) == 0 && !defers(account, bytes) && leaves_headroom(account, bytes);
}

static void wait_end(struct memory_account *account)
{
    account->waiting = false;
    account->engine->memory->waiting_count--;
    pthread_cond_signal(&account->decided);
}

static void grant(struct memory_account *account)
{
    FOR_RANKS (rank, communicator_all(account->engine)) {
        account->credit[rank] = account->wanted[rank];
        account->engine->ranks[rank].memory_used += account->wanted[rank];
        account->operands[rank] += account->attempting ? 0 : account->wanted[rank];
    }
    account->outcome.status = STATUS_OK;
    wait_end(account);
}

void memory_return_credit(struct memory_account *account)
{
    FOR_RANKS (rank, communicator_all(account->engine)) {
        account->engine->ranks[rank].memory_used -= account->credit[rank];
        account->credit[rank] = 0;
        account->operands[rank] = smaller(account->operands[rank], account->held[rank]);
    }
    account->promised = false;
}

static void priority_assert(struct memory_account *account, double now)
{
    uint64_t *priority = account->engine->memory->priority, shortfall = shortfall_of(account, account->wanted);
    if (shortfall < account->least_shortfall) {
        account->least_shortfall = shortfall;
        account->gained_at = now;
    }
    FOR_RANKS (rank, communicator_all(account->engine))
        if (priority[rank] == 0 && shortfall > 0 && now < account->gained_at + PRIORITY_SECONDS)
            priority[rank] = account->wanted[rank];
}

static bool fits_beside(const struct memory_account *account, const uint64_t *kept)
{
    FOR_RANKS (rank, communicator_all(account->engine))
        if (account->wanted[rank] > excess(unstored(account->engine, rank), kept[rank]))
            return false;
    return true;
}

/* Waiters keep their operands, so they can come to wait only for each other. Then the youngest is refused, and one that
 * is still loading before any job, since it loses the least work. Operands that have been deleted from the store
 * are in no account, so it is also a deadlock if no request runs at all. */
static void deadlock_break(struct engine *engine, double now)
{
    struct memory_account *youngest = NULL;
    uint64_t kept[MAX_RANKS] = {0};
    unsigned holders = 0;
    for (struct memory_account *each = oldest(engine); each; each = TAILQ_NEXT(each, link)) {
        if (!each->waiting || (holders > 0 && !holds_memory(each)))
            continue;
        youngest = holders > 0 && each->attempting && !youngest->attempting ? youngest : each;
        holders += holds_memory(each);
        FOR_RANKS (rank, communicator_all(engine))
            kept[rank] += each->held[rank];
    }
    if (engine->memory->open_count > engine->memory->waiting_count)
        engine->memory->running_at = now;
    bool some_run = now < engine->memory->running_at + STANDSTILL_SECONDS;
    for (struct memory_account *each = oldest(engine); each; each = TAILQ_NEXT(each, link)) {
        if (!each->waiting || (holders > 0 && !holds_memory(each)))
            continue;
        if (some_run ? fits_beside(each, kept) : holders == 0 && shortfall_of(each, each->wanted) == 0)
            return;
    }
    if (!youngest)
        return;
    youngest->refused = holders > 1;
    if (holders > 1)
        error_set(&youngest->outcome, STATUS_BUSY,
                  "the operands of jobs that wait for memory leave none of them room to run; try again");
    else
        error_set(&youngest->outcome, STATUS_OUT_OF_MEMORY,
                  "memory-limit leaves no room beside deleted arrays that waiting jobs still use; try again");
    wait_end(youngest);
}

void memory_serve_waiters(struct engine *engine)
{
    memset(engine->memory->priority, 0, sizeof engine->memory->priority);
    if (engine->memory->waiting_count == 0)
        return;
    double now = clock_now();
    for (struct memory_account *each = oldest(engine); each; each = TAILQ_NEXT(each, link)) {
        if (!each->waiting)
            continue;
        if (memory_check_eventually(engine, each, each->wanted, &each->outcome) != STATUS_OK)
            wait_end(each);
        else if (memory_may_take(each, each->wanted))
            grant(each);
        else
            priority_assert(each, now);
    }
    deadlock_break(engine, now);
}

static enum status wait_check(double deadline, struct error *error)
{
    if (cancellation_is_requested())
        return fail(error, STATUS_CANCELLED, "the job was cancelled while it waited for memory");
    if (clock_now() < deadline)
        return STATUS_OK;
    return fail(error, STATUS_TIMEOUT,
                "the timeout passed while other requests held the memory that this one needs; try later, or raise "
                "memory-limit");
}

enum status memory_await_credit(struct memory_account *account, double deadline, struct error *error)
{
    struct memory *memory = account->engine->memory;
    memory_return_credit(account);
    account->waiting = true;
    account->least_shortfall = UINT64_MAX;
    memory->running_at = clock_now();
    memory->waiting_count++;
    for (memory_serve_waiters(account->engine); account->waiting; memory_serve_waiters(account->engine)) {
        struct timespec until = clock_timespec(fmin(deadline, clock_now() + CANCELLATION_POLL_SECONDS));
        pthread_cond_timedwait(&account->decided, &memory->lock, &until);
        if (account->waiting && wait_check(deadline, &account->outcome) != STATUS_OK)
            wait_end(account);
    }
    if (account->outcome.status != STATUS_OK)
        *error = account->outcome;
    return account->outcome.status;
}
