/* Puts, appends and deletions. Each holds its name's lock throughout. */
#include <assert.h>
#include <sys/param.h>

#include "daemon/formats/table/table_append.h"
#include "daemon/store/record.h"

static void value_stamp(struct store_contents *contents, struct stored *value, double ttl)
{
    uint64_t now = time_now();
    pthread_mutex_lock(&contents->lock);
    value->used = value->version = contents->last_version = MAX(contents->last_version + 1, now);
    pthread_mutex_unlock(&contents->lock);
    value->metadata.ttl = ttl <= MAX_TTL_SECONDS ? ttl : 0;
    value->held_bytes = stored_held_bytes(value);
}

void store_stamp(struct store *store, struct stored *value, double ttl)
{
    value_stamp(store->contents, value, ttl);
    value->metadata.created = value->version;
    memcpy(value->metadata.owner, store->user->name, sizeof value->metadata.owner);
}

/* The check comes first, so that not even a wait for the lock tells of another user's name. */
static enum status change_begin(struct store *store, enum stored_kind kind, const char *name,
                                struct name_lock *name_lock, struct error *error)
{
    enum status status = store_check_access(store, name, ACCESS_WRITE, error);
    if (status == STATUS_OK)
        name_lock_acquire(&store->contents->name_locks[kind], name_lock, name);
    return status;
}

static void change_end(struct store *store, enum stored_kind kind, struct name_lock *name_lock)
{
    name_lock_release(&store->contents->name_locks[kind], name_lock);
}

static enum status record_replace(struct store *store, const char *name, const struct stored *value,
                                  const struct matrix_parts *parts, struct change *change, struct error *error)
{
    enum stored_kind kind = stored_kind_of(value);
    struct record *record;
    enum status status = record_reserve(store->contents, kind, name, &record, error);
    if (status != STATUS_OK)
        return status;
    change->version = value->version;
    change->created = !record->filled;
    status = record_check(record, name, change->precondition, error);
    if (status == STATUS_OK)
        status = record_write(store, record, value, (struct file_source){.parts = parts}, error);
    if (!record->filled)
        record_drop(store->contents, kind, record);
    return status;
}

enum status store_put(struct store *store, const char *name, const struct stored *value,
                      const struct matrix_parts *parts, struct change *change, struct error *error)
{
    assert(value->version);
    struct name_lock name_lock;
    enum status status = store_check_name(name, error);
    if (status == STATUS_OK)
        status = change_begin(store, stored_kind_of(value), name, &name_lock, error);
    if (status != STATUS_OK)
        return status;
    status = record_replace(store, name, value, parts, change, error);
    change_end(store, stored_kind_of(value), &name_lock);
    return status;
}

static enum status array_extend(const struct record *record, const struct append_request *append, struct stored *longer,
                                struct extension *extension, struct error *error)
{
    const struct shaped_array *shorter = &record->value.shaped;
    struct shape *shape = &longer->shaped.shape;
    enum status status = append_request_check(append, record->name, shorter, shape, error);
    if (status != STATUS_OK)
        return status;
    extension->elements = append->rows->array;
    extension->rows_added = shape->extents[0] - shorter->shape.extents[0];
    shape->extents[0] = MIN(shape->extents[0], append->keep);
    return array_append(shorter->array, extension->elements, shape_count(shape), &longer->shaped.array, error);
}

static enum status table_extend(const struct record *record, const struct append_request *append, struct stored *longer,
                                struct extension *extension, struct error *error)
{
    struct table *shorter = record->value.table;
    enum status status = append_request_check_at(append, record->name, shorter->rows, error);
    if (status != STATUS_OK)
        return status;
    extension->rows_added = append->table->rows;
    return table_append(shorter, append->table, MIN(shorter->rows + extension->rows_added, append->keep),
                        &longer->table, &extension->recoded, error);
}

static enum status record_extend(struct store *store, struct record *record, const struct append_request *append,
                                 struct change *change, struct error *error)
{
    struct stored longer = {.persistent = record->value.persistent, .metadata = record->value.metadata};
    struct extension extension = {.shorter = &record->value};
    enum status status = (append->table ? table_extend : array_extend)(record, append, &longer, &extension, error);
    if (status != STATUS_OK)
        return status;

    value_stamp(store->contents, &longer, append->ttl > 0 ? append->ttl : longer.metadata.ttl);
    /* Else one could get round a quota by growing the values of others. */
    if (store->user->quota != NO_QUOTA && longer.held_bytes > record->value.held_bytes)
        memcpy(longer.metadata.owner, store->user->name, sizeof longer.metadata.owner);
    status = append->approve(append->context, &longer, error);
    if (status == STATUS_OK)
        status = record_write(store, record, &longer, (struct file_source){.extension = &extension}, error);
    change->version = longer.version;
    stored_release(&longer);
    return status;
}

enum status store_append(struct store *store, const char *name, const struct append_request *append,
                         struct change *change, struct error *error)
{
    enum stored_kind kind = append->table ? STORED_TABLE : STORED_ARRAY;
    struct name_lock name_lock;
    struct record *record;
    enum status status = change_begin(store, kind, name, &name_lock, error);
    if (status != STATUS_OK)
        return status;
    status = record_require(store, kind, name, change->precondition, &record, error);
    if (status == STATUS_OK)
        status = record_extend(store, record, append, change, error);
    change_end(store, kind, &name_lock);
    return status;
}

enum status store_delete(struct store *store, enum stored_kind kind, const char *name,
                         const struct precondition *precondition, struct error *error)
{
    struct name_lock name_lock;
    struct record *record;
    enum status status = change_begin(store, kind, name, &name_lock, error);
    if (status != STATUS_OK)
        return status;
    status = record_require(store, kind, name, precondition, &record, error);
    if (status == STATUS_OK)
        status = record_delete(store->contents, kind, record, error);
    change_end(store, kind, &name_lock);
    return status;
}
