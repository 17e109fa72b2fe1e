/* What only looks at the store, and so waits for no change. */
#include <search.h>
#include <sys/param.h>

#include "daemon/store/record.h"
#include "daemon/store/rights.h"

/* ---- Values ---- */

static struct stored record_value(const struct record *record)
{
    struct stored value = record->value;
    value.used = record->used;
    return value;
}

/* `now` is 0 unless this is a use. */
static bool value_take(const struct store *store, enum stored_kind kind, const char *name, uint64_t now,
                       struct stored *value)
{
    struct record *record = record_find(store, kind, name);
    if (record) {
        record->used = MAX(record->used, now);
        *value = record_value(record);
        stored_retain(value);
    }
    return record;
}

static enum status value_get(struct store *store, enum stored_kind kind, const char *name, uint64_t now,
                             struct stored *value, struct error *error)
{
    enum status status = store_check_access(store, name, ACCESS_READ, error);
    if (status != STATUS_OK)
        return status;
    pthread_mutex_lock(&store->contents->lock);
    bool found = value_take(store, kind, name, now, value);
    pthread_mutex_unlock(&store->contents->lock);
    return found ? STATUS_OK : store_refuse_missing(kind, name, error);
}

enum status store_get(struct store *store, enum stored_kind kind, const char *name, struct stored *value,
                      struct error *error)
{
    return value_get(store, kind, name, time_now(), value, error);
}

enum status store_peek(struct store *store, enum stored_kind kind, const char *name, struct stored *value,
                       struct error *error)
{
    return value_get(store, kind, name, 0, value, error);
}

void store_get_many(struct store *store, enum stored_kind kind, const char *const *names, size_t count,
                    struct stored *values)
{
    uint64_t now = time_now();
    pthread_mutex_lock(&store->contents->lock);
    for (size_t i = 0; i < count; i++)
        if (!value_take(store, kind, names[i], now, &values[i]))
            values[i] = (struct stored){0};
    pthread_mutex_unlock(&store->contents->lock);
}

enum status store_check_precondition(struct store *store, enum stored_kind kind, const char *name,
                                     const struct precondition *precondition, struct error *error)
{
    pthread_mutex_lock(&store->contents->lock);
    enum status status = record_check(record_find(store, kind, name), name, precondition, error);
    pthread_mutex_unlock(&store->contents->lock);
    return status;
}

struct traversal {
    const struct store *store;
    store_visitor *visitor;
    void *context;
};

static void on_node(const void *slot, VISIT moment, void *closure)
{
    const struct record *record = *(const struct record *const *)slot;
    const struct traversal *traversal = closure;
    /* What twalk calls postorder is the visit between a node's two children. */
    if ((moment == postorder || moment == leaf) && record->filled && store_shows(traversal->store, record->name)) {
        struct stored value = record_value(record);
        traversal->visitor(traversal->context, record->name, &value);
    }
}

void store_visit(struct store *store, enum stored_kind kind, store_visitor *visitor, void *context)
{
    struct traversal traversal = {store, visitor, context};
    pthread_mutex_lock(&store->contents->lock);
    twalk_r(store->contents->trees[kind], on_node, &traversal);
    pthread_mutex_unlock(&store->contents->lock);
}

/* ---- Bytes ---- */

/* What the user's usage would lose with it. */
static uint64_t record_owned_bytes(const struct record *record, const struct user *user)
{
    bool is_theirs = record && record->filled && strcmp(record->value.metadata.owner, user->name) == 0;
    return is_theirs ? record->value.held_bytes : 0;
}

uint64_t store_owned_bytes(struct store *store, enum stored_kind kind, const char *name)
{
    pthread_mutex_lock(&store->contents->lock);
    uint64_t bytes = record_owned_bytes(record_find(store, kind, name), store->user);
    pthread_mutex_unlock(&store->contents->lock);
    return bytes;
}

uint64_t store_held_bytes(struct store *store)
{
    pthread_mutex_lock(&store->contents->lock);
    uint64_t bytes = usages_held(&store->contents->usages, store->user->name);
    pthread_mutex_unlock(&store->contents->lock);
    return bytes;
}

enum status store_check_quota(struct store *store, uint64_t bytes, uint64_t replaced, struct error *error)
{
    pthread_mutex_lock(&store->contents->lock);
    enum status status = quota_check(&store->contents->usages, store->user, bytes - MIN(bytes, replaced), error);
    pthread_mutex_unlock(&store->contents->lock);
    return status;
}

struct store_totals store_measure(struct store *store, enum stored_kind kind)
{
    pthread_mutex_lock(&store->contents->lock);
    struct store_totals totals = store->contents->totals[kind];
    pthread_mutex_unlock(&store->contents->lock);
    return totals;
}
