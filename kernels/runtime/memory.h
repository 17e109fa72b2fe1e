/* The accounting of the ranks' memory: what is stored, what each request holds, and who waits for room. */
#ifndef KERNELS_RUNTIME_MEMORY_H
#define KERNELS_RUNTIME_MEMORY_H

#include "kernels/runtime/communicator.h"

/* What one array counts against memory-limit. It starts out as zeros but for `bytes` and `overhead`. */
struct reservation {
    uint64_t bytes[MAX_RANKS];
    uint64_t overhead; /* how much of all those a tiny array counts beyond its elements */
    uint64_t account;  /* the number of the account that holds it, or 0 */
    unsigned pins;
};

/* With an automatic limit, restoring may go a little over it, since what is free differs from start to start. */
enum status memory_open(struct engine *engine, bool automatic_limit, struct error *error);
void memory_close(struct engine *engine);

/* On all its ranks or none. It may wait, as engine.h says of accounts. `count` is the array's elements. */
enum status memory_reserve(struct engine *engine, struct reservation *reservation, uint64_t count, struct error *error);
void memory_release(struct engine *engine, const struct reservation *reservation);

/* Refuses what would not fit even if every other request had ended. Reserves nothing. */
enum status memory_check(struct engine *engine, const struct reservation *reservation, struct error *error);

void memory_pin(struct engine *engine, struct reservation *reservation);
void memory_unpin(struct engine *engine, struct reservation *reservation);

/* What the calling thread could have of a rank: at once, and once every other request has ended. */
struct room {
    uint64_t now, eventually;
};

struct room memory_room(const struct engine *engine, unsigned rank);

bool memory_is_in_account(const struct engine *engine, const struct reservation *reservation);
bool memory_is_awaited(const struct engine *engine);
bool memory_is_restoring(const struct engine *engine);

#endif
