/* Finding a name's record, and the steps that change it and its file. */
#ifndef DAEMON_STORE_RECORD_H
#define DAEMON_STORE_RECORD_H

#include "daemon/store/charge.h"
#include "daemon/store/disk/disk.h"

/* NULL unless it is filled and the user may see it. The store's lock must be held. */
struct record *record_find(const struct store *store, enum stored_kind kind, const char *name);

/* The record may be NULL. */
enum status record_check(const struct record *record, const char *name, const struct precondition *precondition,
                         struct error *error);

/* Of a record, or NULL, that no other thread can reach. */
void record_free(void *node);

/* ---- Steps of a change. The name's lock keeps its record in place, and lets it be read without the store's. ---- */

/* Gives the name's record, or a new one that is not filled. So nothing can fail once the disk has changed. */
enum status record_reserve(struct store_contents *contents, enum stored_kind kind, const char *name,
                           struct record **record, struct error *error);

/* For a change to a value that must exist. */
enum status record_require(struct store *store, enum stored_kind kind, const char *name,
                           const struct precondition *precondition, struct record **record, struct error *error);

void record_fill(struct store_contents *contents, struct record *record, const struct stored *value,
                 struct charge charge);

void record_drop(struct store_contents *contents, enum stored_kind kind, struct record *record);

/* What a value's file is written from: a matrix's parts, or the rows that an append added. */
struct file_source {
    const struct matrix_parts *parts;
    const struct extension *extension;
};

/* The value reaches the disk before any reader sees it. */
enum status record_write(struct store *store, struct record *record, const struct stored *value,
                         struct file_source source, struct error *error);

enum status record_delete(struct store_contents *contents, enum stored_kind kind, struct record *record,
                          struct error *error);

#endif
