/* Opens and closes the store, and loads its state folder. */
#include "daemon/store/store.h"

#include <search.h>
#include <stdlib.h>

#include "daemon/store/record.h"
#include "daemon/store/ttl.h"

enum status store_open(struct store **store, struct error *error)
{
    static const struct user administrator = ADMINISTRATOR;
    struct store_contents *contents = malloc(sizeof *contents);
    if (!contents)
        return store_refuse_memory(error);
    *contents = (struct store_contents){{contents, &administrator}, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (enum stored_kind kind = 0; kind < STORED_KIND_COUNT; kind++)
        contents->name_locks[kind] = (struct name_locks){.lock = PTHREAD_MUTEX_INITIALIZER};
    *store = &contents->administrators;
    expiries_init(&contents->expiries, ttl_on_due, *store);
    return STATUS_OK;
}

static void on_closing(void *disk, const char *name, const struct stored *value)
{
    if (value->persistent)
        disk_compact(disk, name, value);
}

void store_close(struct store *store)
{
    struct store_contents *contents = store->contents;
    expiries_stop(&contents->expiries);
    if (contents->disk)
        store_visit(store, STORED_ARRAY, on_closing, contents->disk);
    for (enum stored_kind kind = 0; kind < STORED_KIND_COUNT; kind++)
        tdestroy(contents->trees[kind], record_free);
    usages_release(&contents->usages);
    disk_close(contents->disk);
    free(contents);
}

static enum status on_loaded(void *context, const char *name, struct stored *value, struct error *error)
{
    struct store *store = context;
    struct record *record;
    struct charge charge;
    value->used = value->version;
    value->held_bytes = stored_held_bytes(value);
    enum status status = record_reserve(store->contents, stored_kind_of(value), name, &record, error);
    if (status == STATUS_OK)
        status = charge_take(store, record, value, &charge, error);
    if (status == STATUS_OK)
        record_fill(store->contents, record, value, charge);
    return status;
}

static enum status folder_load(struct store *store, const char *path, struct engine *engine, store_warner *warn,
                               struct error *error)
{
    struct error cause;
    enum status status = disk_open(path, engine, warn, &store->contents->disk, &cause);
    if (status == STATUS_OK)
        status = disk_load(store->contents->disk, on_loaded, store, &cause);
    return status == STATUS_OK ? STATUS_OK : fail(error, status, "state-dir %.160s: %s", path, cause.detail);
}

enum status store_attach(struct store *store, const char *path, struct engine *engine, store_warner *warn,
                         struct error *error)
{
    enum status status = *path ? folder_load(store, path, engine, warn, error) : STATUS_OK;
    return status == STATUS_OK ? expiries_start(&store->contents->expiries, error) : status;
}

bool store_is_durable(const struct store *store)
{
    return store->contents->disk;
}

struct store_statistics store_statistics(const struct store *store)
{
    return store_is_durable(store) ? disk_statistics(store->contents->disk) : (struct store_statistics){0};
}
