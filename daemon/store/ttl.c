#include "daemon/store/ttl.h"

#include "daemon/store/record.h"

/* An expired value whose file cannot be removed gets another try after this long. */
#define RETRY_NANOSECONDS (10 * (uint64_t)NANOSECONDS)

/* The disk has warned of any failure. */
static void record_expire(struct store_contents *contents, enum stored_kind kind, struct record *record)
{
    const struct stored *value = &record->value;
    struct error ignored;
    if (!metadata_has_expired(&value->metadata, value->version))
        expiry_set(&contents->expiries, &record->expiry, metadata_expiry(&value->metadata, value->version));
    else if (record_delete(contents, kind, record, &ignored) != STATUS_OK)
        expiry_set(&contents->expiries, &record->expiry, time_now() + RETRY_NANOSECONDS);
}

void ttl_on_due(void *context, enum stored_kind kind, const char *name)
{
    struct store *store = context;
    struct name_lock name_lock;
    struct record *record;
    struct error ignored;
    name_lock_acquire(&store->contents->name_locks[kind], &name_lock, name);
    if (record_require(store, kind, name, &(struct precondition){0}, &record, &ignored) == STATUS_OK)
        record_expire(store->contents, kind, record);
    name_lock_release(&store->contents->name_locks[kind], &name_lock);
}
