#include "daemon/store/record.h"

#include <search.h>
#include <stdlib.h>

#include "daemon/store/rights.h"

static int name_compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

struct record *record_find(const struct store *store, enum stored_kind kind, const char *name)
{
    struct record **slot = store_shows(store, name) ? tfind(name, &store->contents->trees[kind], name_compare) : NULL;
    return slot && (*slot)->filled ? *slot : NULL;
}

enum status record_check(const struct record *record, const char *name, const struct precondition *precondition,
                         struct error *error)
{
    return precondition_check(precondition, name, record && record->filled ? &record->value.version : NULL, error);
}

void record_free(void *node)
{
    struct record *record = node;
    if (record && record->filled)
        stored_unpin(&record->value);
    free(record);
}

/* ---- Steps of a change ---- */

enum status record_reserve(struct store_contents *contents, enum stored_kind kind, const char *name,
                           struct record **record, struct error *error)
{
    struct record *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return store_refuse_memory(error);
    memcpy(fresh->name, name, strlen(name) + 1);
    fresh->expiry = (struct expiry){.kind = kind, .name = fresh->name};
    pthread_mutex_lock(&contents->lock);
    struct record **slot = tsearch(fresh, &contents->trees[kind], name_compare);
    *record = slot ? *slot : NULL;
    pthread_mutex_unlock(&contents->lock);
    if (*record != fresh)
        free(fresh);
    return *record ? STATUS_OK : store_refuse_memory(error);
}

enum status record_require(struct store *store, enum stored_kind kind, const char *name,
                           const struct precondition *precondition, struct record **record, struct error *error)
{
    pthread_mutex_lock(&store->contents->lock);
    *record = record_find(store, kind, name);
    pthread_mutex_unlock(&store->contents->lock);
    return *record ? record_check(*record, name, precondition, error) : store_refuse_missing(kind, name, error);
}

static void totals_remove(struct store_totals *totals, const struct record *record)
{
    if (!record->filled)
        return;
    totals->count--;
    totals->bytes -= stored_bytes(&record->value);
    record->usage->held -= record->value.held_bytes;
}

void record_fill(struct store_contents *contents, struct record *record, const struct stored *value,
                 struct charge charge)
{
    struct store_totals *totals = &contents->totals[stored_kind_of(value)];
    bool was_filled = record->filled;
    struct stored before = record->value;
    stored_pin(value);
    pthread_mutex_lock(&contents->lock);
    totals_remove(totals, record);
    record->value = *value;
    record->used = value->used;
    record->usage = charge.usage;
    record->filled = true;
    totals->count++;
    totals->bytes += stored_bytes(value);
    charge.usage->held += value->held_bytes - charge.bytes;
    pthread_mutex_unlock(&contents->lock);
    expiry_set(&contents->expiries, &record->expiry, metadata_expiry(&value->metadata, value->version));
    if (was_filled)
        stored_unpin(&before);
}

void record_drop(struct store_contents *contents, enum stored_kind kind, struct record *record)
{
    pthread_mutex_lock(&contents->lock);
    tdelete(record, &contents->trees[kind], name_compare);
    totals_remove(&contents->totals[kind], record);
    pthread_mutex_unlock(&contents->lock);
    expiry_set(&contents->expiries, &record->expiry, 0);
    record_free(record);
}

static enum status record_remove_file(struct disk *disk, enum stored_kind kind, const struct record *record,
                                      struct error *error)
{
    return record->value.persistent ? disk_remove(disk, kind, record->name, error) : STATUS_OK;
}

static enum status record_write_file(struct disk *disk, const struct record *record, const struct stored *value,
                                     struct file_source source, struct error *error)
{
    if (!value->persistent)
        return record_remove_file(disk, stored_kind_of(value), record, error);
    return source.extension ? disk_append(disk, record->name, value, source.extension, error)
                            : disk_put(disk, record->name, value, source.parts, error);
}

enum status record_write(struct store *store, struct record *record, const struct stored *value,
                         struct file_source source, struct error *error)
{
    struct charge charge;
    enum status status = charge_take(store, record, value, &charge, error);
    if (status != STATUS_OK)
        return status;
    status = record_write_file(store->contents->disk, record, value, source, error);
    if (status == STATUS_OK)
        record_fill(store->contents, record, value, charge);
    else
        charge_return(store->contents, charge);
    return status;
}

enum status record_delete(struct store_contents *contents, enum stored_kind kind, struct record *record,
                          struct error *error)
{
    enum status status = record_remove_file(contents->disk, kind, record, error);
    if (status == STATUS_OK)
        record_drop(contents, kind, record);
    return status;
}
