/* What the files of the store share: the records of all users, and the locks on them. */
#ifndef DAEMON_STORE_CONTENTS_H
#define DAEMON_STORE_CONTENTS_H

#include "daemon/store/expiry.h"
#include "daemon/store/name_lock.h"
#include "daemon/store/quota.h"
#include "daemon/store/store.h"

/* The name comes first, so that the tree can compare a record with a bare name. */
struct record {
    char name[STORE_NAME_MAX + 1];
    bool filled; /* Until then it only holds a place in the tree, and readers pass it by. */
    struct stored value;
    uint64_t used;       /* It is apart from the value, since readers change it. */
    struct usage *usage; /* its owner's */
    struct expiry expiry;
};

/* Releasing a value may wait for a device, so it never happens under the lock. */
struct store_contents {
    struct store administrators;
    pthread_mutex_t lock;
    struct name_locks name_locks[STORED_KIND_COUNT];
    void *trees[STORED_KIND_COUNT];
    struct store_totals totals[STORED_KIND_COUNT];
    struct usages usages;
    struct expiries expiries;
    struct disk *disk; /* NULL without a state folder */
    uint64_t last_version;
};

static inline enum status store_refuse_memory(struct error *error)
{
    return fail(error, STATUS_OUT_OF_MEMORY, "the host has no memory left for names; delete some that are stored");
}

static inline enum status store_refuse_missing(enum stored_kind kind, const char *name, struct error *error)
{
    return fail(error, STATUS_NOT_FOUND, "no %s is named \"%s\"; GET /v1/%s lists those that are stored",
                stored_kind_singular(kind), name, stored_kind_plural(kind));
}

#endif
