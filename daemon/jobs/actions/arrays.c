/* What can be done to stored arrays. */
#include "daemon/jobs/actions/actions.h"
#include "daemon/jobs/actions/catalog.h"
#include "daemon/jobs/actions/result.h"
#include "daemon/jobs/actions/tensors.h"
#include "daemon/jobs/operands/ipc_operand.h"

static enum status put_run(struct call *call, struct reply *reply, struct error *error)
{
    if (call->archive)
        return tensors_put(call, reply, error);
    struct stored value = {.shaped = call->operands.data};
    if (!parameters_have(&call->parameters, PARAMETER_DATA) || call->parameters.data.form != FORM_NAME)
        return catalog_put(call, value, NULL, reply, error);
    enum status status = array_share(call->operands.data.array, &value.shaped.array, error);
    if (status != STATUS_OK)
        return status;
    status = catalog_put(call, value, NULL, reply, error);
    stored_release(&value);
    return status;
}

/* The store checks the dtype again, since the array may be replaced while the body arrives. */
static enum status append_begin(struct call *call, struct error *error)
{
    struct stored stored;
    enum status status = store_peek(call->resources->store, STORED_ARRAY, call->name, &stored, error);
    if (status != STATUS_OK)
        return status;
    enum dtype dtype = array_dtype(stored.shaped.array);
    stored_release(&stored);
    struct parameters *parameters = &call->parameters;
    parameters->dtype_implied = !parameters_have(parameters, PARAMETER_DTYPE);
    if (parameters->dtype_implied)
        parameters->dtype = dtype;
    struct array_options options = main_operand_options(call->action->main, parameters, &call->operands);
    options.name = call->name;
    return options_check_dtype(&options, dtype, error);
}

static enum status ipc_deliver(const struct call *call, const struct result *result, struct reply *reply,
                               struct error *error)
{
    struct shape shape = *result->shape;
    uint64_t first = 0;
    if (result->has_rows) {
        shape.extents[0] = result->rows.first;
        first = shape_count(&shape);
        shape.extents[0] = result->rows.count;
    }
    reply->body = REPLY_NOTHING;
    return ipc_operand_fill(call->parameters.ipc, result->arrays->values, first, &shape, call->deadline, error);
}

static enum status read_run(struct call *call, struct reply *reply, struct error *error)
{
    struct stored stored;
    enum status status = catalog_get(call, &stored, reply, error);
    if (status != STATUS_OK)
        return status;
    struct result result = {.arrays = &(struct result_array){.values = stored.shaped.array},
                            .shape = &stored.shaped.shape};
    result.has_rows = slice_is_given(&call->parameters);
    if (result.has_rows)
        status = slice_select(&call->parameters, result.shape, &result.rows, error);
    if (status == STATUS_OK)
        status = (call->parameters.ipc ? ipc_deliver : result_deliver)(call, &result, reply, error);
    stored_release(&stored);
    return status;
}

const struct action array_put_action = {
    .scope = SCOPE_PUT_ARRAY,
    .main = {PARAMETER_DATA, LIFETIME_STORED},
    .kind = STORED_ARRAY,
    .run = put_run,
};
const struct action array_append_action = {
    .scope = SCOPE_APPEND,
    .main = {PARAMETER_DATA, LIFETIME_REQUEST},
    .kind = STORED_ARRAY,
    .begin = append_begin,
    .run = catalog_append,
};
const struct action array_describe_action = {.kind = STORED_ARRAY, .run = catalog_describe};
const struct action array_list_action = {.scope = SCOPE_LIST, .kind = STORED_ARRAY, .run = catalog_list};
const struct action array_read_action = {.scope = SCOPE_READ, .kind = STORED_ARRAY, .run = read_run};
const struct action array_delete_action = {.kind = STORED_ARRAY, .run = catalog_delete};
