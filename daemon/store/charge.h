/* How a change counts against its owner's quota. These take the store's lock. */
#ifndef DAEMON_STORE_CHARGE_H
#define DAEMON_STORE_CHARGE_H

#include "daemon/store/contents.h"

/* What a change adds to an owner's usage while it is under way, so that two cannot both take the last of a quota. */
struct charge {
    struct usage *usage;
    uint64_t bytes;
};

/* A charge ends with charge_return, or with record_fill. */
enum status charge_take(const struct store *store, const struct record *record, const struct stored *value,
                        struct charge *charge, struct error *error);

void charge_return(struct store_contents *contents, struct charge charge);

#endif
