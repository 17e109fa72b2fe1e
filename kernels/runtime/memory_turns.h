/* Which request gets the ranks' memory next, and the state that this shares with memory.c. */
#ifndef KERNELS_RUNTIME_MEMORY_TURNS_H
#define KERNELS_RUNTIME_MEMORY_TURNS_H

#include <sys/queue.h>

#include "kernels/runtime/memory.h"

enum { SMALL_PART = 16 };

struct memory_account {
    struct engine *engine;
    uint64_t working_bytes;
    double timeout, deadline;
    bool attempting;
    bool fell_short;           /* The attempt's last reservation failed only for what other requests hold. */
    pthread_mutex_t reserving; /* Of the threads that share it, only one may wait for memory. */
    /* The rest is under the lock, once the account has a number. */
    uint64_t number;
    TAILQ_ENTRY(memory_account) link;
    uint64_t held[MAX_RANKS];
    uint64_t operands[MAX_RANKS]; /* what it holds outside attempts, and so keeps while it waits */
    uint64_t credit[MAX_RANKS];   /* granted and counted as used, but in no array yet */
    uint64_t wanted[MAX_RANKS];
    uint64_t headroom[MAX_RANKS]; /* what must remain for its job once it has what it wants */
    uint64_t asked[MAX_RANKS];    /* what it held and wanted when it last found no room */
    uint64_t peak[MAX_RANKS];     /* the most of that which has made its work start again */
    bool promised;                /* It was granted its peak, and what it releases becomes credit again. */
    bool refused;                 /* to end a deadlock */
    bool waiting;
    uint64_t least_shortfall;
    double gained_at;
    struct error outcome;
    pthread_cond_t decided;
};

struct memory {
    pthread_mutex_t lock;
    TAILQ_HEAD(, memory_account) accounts; /* those that have asked for memory, oldest first */
    uint64_t last_number;
    _Atomic unsigned open_count, waiting_count;
    _Atomic uint64_t stored[MAX_RANKS];
    _Atomic uint64_t stored_overhead; /* of all ranks */
    uint64_t priority[MAX_RANKS];     /* what the oldest waiter with priority wants of each rank, or 0 */
    double running_at;                /* when a request was last seen not to wait */
    bool automatic_limit;
    atomic_bool restoring;
};

static inline struct memory_account *oldest(const struct engine *engine)
{
    return TAILQ_FIRST(&engine->memory->accounts);
}

static inline uint64_t excess(uint64_t amount, uint64_t other)
{
    return amount > other ? amount - other : 0;
}

static inline uint64_t total_of(const struct engine *engine, const uint64_t *bytes)
{
    uint64_t total = 0;
    FOR_RANKS (rank, communicator_all(engine))
        total += bytes[rank];
    return total;
}

static inline uint64_t unstored(const struct engine *engine, unsigned rank)
{
    return excess(engine->ranks[rank].memory_limit, engine->memory->stored[rank]);
}

/* The account may be NULL. */
static inline struct room room_of(const struct engine *engine, const struct memory_account *account, unsigned rank)
{
    uint64_t free = excess(engine->ranks[rank].memory_limit, engine->ranks[rank].memory_used);
    if (!account)
        return (struct room){free, free};
    return (struct room){free + account->credit[rank], excess(unstored(engine, rank), account->held[rank])};
}

static inline bool holds_memory(const struct memory_account *account)
{
    return total_of(account->engine, account->held) + total_of(account->engine, account->credit) > 0;
}

/* ---- The lock must be held. ---- */

/* Refuses what would not fit even if every other request had ended. The account may be NULL. */
enum status memory_check_eventually(const struct engine *engine, const struct memory_account *account,
                                    const uint64_t *bytes, struct error *error);

bool memory_may_take(const struct memory_account *account, const uint64_t *bytes);

/* Ends its promise too. */
void memory_return_credit(struct memory_account *account);

/* Gives up the account's credit, and returns with one of what it wants, or a failure. */
enum status memory_await_credit(struct memory_account *account, double deadline, struct error *error);

/* Follows every change that may end a wait. */
void memory_serve_waiters(struct engine *engine);

#endif
