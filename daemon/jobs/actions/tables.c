/* What can be done to stored tables. */
#include "daemon/formats/table/column_choice.h"
#include "daemon/jobs/actions/actions.h"
#include "daemon/jobs/actions/catalog.h"
#include "daemon/jobs/actions/table_result.h"
#include "daemon/jobs/operands/slice.h"

static enum status refuse_missing(struct error *error)
{
    return fail(error, STATUS_INVALID,
                "the table is missing; send Parquet, Arrow, text with a header or a JSON list of records as the body, "
                "or name a file with path");
}

static enum status put_run(struct call *call, struct reply *reply, struct error *error)
{
    return call->table ? catalog_put(call, (struct stored){.table = call->table}, NULL, reply, error)
                       : refuse_missing(error);
}

/* The store checks the columns again, since the table may be replaced while the body arrives. */
static enum status append_begin(struct call *call, struct error *error)
{
    struct stored stored;
    enum status status = store_peek(call->resources->store, STORED_TABLE, call->name, &stored, error);
    if (status != STATUS_OK)
        return status;
    status = table_copy_schema(stored.table, &call->schema, error);
    stored_release(&stored);
    return status;
}

static enum status append_run(struct call *call, struct reply *reply, struct error *error)
{
    return call->table ? catalog_append(call, reply, error) : refuse_missing(error);
}

static enum status rows_write(const struct call *call, struct table *table, struct reply *reply, struct error *error)
{
    struct shape shape = shape_flat(table->rows);
    struct table *slice = NULL;
    struct rows rows;
    enum status status = slice_select(&call->parameters, &shape, &rows, error);
    if (status == STATUS_OK)
        status = table_slice(table, rows.first, rows.count, &slice, error);
    if (status == STATUS_OK)
        status = table_result_write(call, slice, reply, error);
    table_release(slice);
    return status;
}

static enum status read_run(struct call *call, struct reply *reply, struct error *error)
{
    struct stored stored;
    enum status status = catalog_get(call, &stored, reply, error);
    if (status != STATUS_OK)
        return status;
    /* Accept may ask for npy, which holds no table. */
    if (!parameters_have(&call->parameters, PARAMETER_OUTPUT))
        call->parameters.output = OUTPUT_JSON;
    struct table *chosen = NULL;
    status = table_choose_columns(stored.table, call->parameters.columns, &chosen, error);
    if (status == STATUS_OK)
        status = rows_write(call, chosen, reply, error);
    table_release(chosen);
    stored_release(&stored);
    return status;
}

const struct action table_put_action = {
    .scope = SCOPE_PUT_TABLE,
    .main = {PARAMETER_DATA, LIFETIME_STORED},
    .kind = STORED_TABLE,
    .run = put_run,
};
const struct action table_append_action = {
    .scope = SCOPE_APPEND_TABLE,
    .main = {PARAMETER_DATA, LIFETIME_REQUEST},
    .kind = STORED_TABLE,
    .begin = append_begin,
    .run = append_run,
};
const struct action table_describe_action = {.kind = STORED_TABLE, .run = catalog_describe};
const struct action table_list_action = {.scope = SCOPE_LIST, .kind = STORED_TABLE, .run = catalog_list};
const struct action table_read_action = {.scope = SCOPE_READ_TABLE, .kind = STORED_TABLE, .run = read_run};
const struct action table_delete_action = {.kind = STORED_TABLE, .run = catalog_delete};
