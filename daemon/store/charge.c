#include "daemon/store/charge.h"

#include <sys/param.h>

enum status charge_take(const struct store *store, const struct record *record, const struct stored *value,
                        struct charge *charge, struct error *error)
{
    struct store_contents *contents = store->contents;
    bool keeps_owner = record->filled && strcmp(record->value.metadata.owner, value->metadata.owner) == 0;
    uint64_t growth = value->held_bytes - MIN(value->held_bytes, keeps_owner ? record->value.held_bytes : 0);
    pthread_mutex_lock(&contents->lock);
    struct usage *usage = usages_find(&contents->usages, value->metadata.owner);
    enum status status =
        usage ? quota_check(&contents->usages, store->user, growth, error) : store_refuse_memory(error);
    if (status == STATUS_OK) {
        *charge = (struct charge){usage, growth};
        usage->held += growth;
    }
    pthread_mutex_unlock(&contents->lock);
    return status;
}

void charge_return(struct store_contents *contents, struct charge charge)
{
    pthread_mutex_lock(&contents->lock);
    charge.usage->held -= charge.bytes;
    pthread_mutex_unlock(&contents->lock);
}
