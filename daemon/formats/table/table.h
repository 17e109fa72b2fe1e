/* Named columns of one length: immutable and reference-counted. */
#ifndef DAEMON_FORMATS_TABLE_TABLE_H
#define DAEMON_FORMATS_TABLE_TABLE_H

#include "daemon/formats/table/column.h"

#define MAX_COLUMNS 16384
#define MAX_COLUMN_NAME 1024 /* bytes */

/* A column of the source that has a type which no table holds. */
struct skipped_column {
    char *name;
    char *reason; /* completes "it is", as "a list" does */
};

struct table {
    struct engine *engine;
    uint64_t rows;
    size_t column_count, skipped_count;
    struct column *columns; /* All their arrays lie on the ranks, sharded at the same rows. */
    struct skipped_column *skipped;
    /* The rest is the table's own. */
    _Atomic uint64_t references;
    struct dictionary *names; /* of the columns, in their order */
    struct array *charge;     /* has the description count against memory-limit; NULL in a view */
};

/* What a table is made of. Each column's `null_count` is found anew, and its `nulls` may be all false. */
struct table_parts {
    uint64_t rows;
    size_t column_count, skipped_count;
    const struct column *columns;
    const struct skipped_column *skipped;
};

/* Takes references of its own, and copies the arrays that do not lie as a table's must. Refuses a repeated name. */
enum status table_create(struct engine *engine, const struct table_parts *parts, struct table **created,
                         struct error *error);

/* For the other makers of tables: one with those rows and skipped columns, whose columns are all zeros. The caller
 * fills them, and then calls table_complete, which does for them what table_create does but for counting the nulls. */
enum status table_begin(struct engine *engine, const struct table_parts *parts, struct table **begun,
                        struct error *error);

/* Hands the table over if all went well `so_far` and now; else releases it. */
enum status table_complete(struct table *table, enum status so_far, struct table **completed, struct error *error);

/* Its description and dictionaries count against memory-limit once it is complete. These stop and resume that, for a
 * table that shares no dictionary with a stored one. */
void table_discharge(struct table *table);
enum status table_charge(struct table *table, struct error *error);

struct table *table_retain(struct table *table);
void table_release(struct table *table); /* NULL is fine. */

/* As array_pin and array_unpin, for all its memory. */
void table_pin(struct table *table);
void table_unpin(struct table *table);

/* NULL if it has no such column. */
const struct column *table_find(const struct table *table, struct span name);

/* The same, but refuses a skipped column with its reason, and an unknown name with the nearest known one. */
enum status table_require(const struct table *table, struct span name, const struct column **column,
                          struct error *error);

/* Says that there is no such column, and which of these names is the nearest. */
enum status column_refuse_unknown(const struct dictionary *names, struct span name, struct error *error);

/* Of the values and the nulls. */
uint64_t table_bytes(const struct table *table);
rank_set table_ranks(const struct table *table);

/* Consecutive rows, which must lie within the table. They share its memory. */
enum status table_slice(struct table *table, uint64_t first, uint64_t count, struct table **slice, struct error *error);

/* The columns of these names, in their order. They share its memory. Refuses a name as table_require does. */
enum status table_project(struct table *table, struct dictionary *names, struct table **projected, struct error *error);

/* Its names and types alone, for `schema` in a table's options. The columns have no arrays, so it keeps no memory in
 * use. */
enum status table_copy_schema(struct table *table, struct table **schema, struct error *error);

#endif
