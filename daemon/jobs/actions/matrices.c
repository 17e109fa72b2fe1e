/* What can be done to stored matrices. */
#include "daemon/formats/matrix.h"
#include "daemon/jobs/actions/actions.h"
#include "daemon/jobs/actions/catalog.h"
#include "daemon/jobs/operands/matrix_operand.h"

static enum status put_check(const struct call *call, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    bool csr = csr_is_given(parameters), has_data = parameters_have(parameters, PARAMETER_DATA);
    bool sent = call->body_is_operand || parameters->path;
    if (csr && has_data)
        return fail(error, STATUS_INVALID,
                    "data is for a dense matrix; give a CSR one as shape, indptr, indices and values");
    if (csr && sent)
        return fail(error, STATUS_INVALID, "the matrix is given twice, as CSR parts and %s; leave one out",
                    parameters->path ? "by path" : "as the body");
    if (!csr && !has_data && !sent)
        return fail(error, STATUS_INVALID,
                    "the matrix is missing; send Matrix Market, a 2-D array, or an object with shape, indptr, indices "
                    "and values");
    return csr ? csr_check(parameters, error) : STATUS_OK;
}

static enum status parts_put(const struct call *call, struct matrix_parts parts, struct reply *reply,
                             struct error *error)
{
    parts.grid_rows = call->parameters.grid.rows;
    parts.grid_columns = call->parameters.grid.columns;
    struct stored stored = {0};
    double began = clock_now();
    enum status status = matrix_create(&parts, call->deadline, &stored.matrix, error);
    if (status != STATUS_OK)
        return status;
    reply->timing.compute += clock_now() - began;
    status = catalog_put(call, stored, &parts, reply, error);
    stored_release(&stored);
    return status;
}

static enum status dense_put(const struct call *call, struct reply *reply, struct error *error)
{
    struct matrix_parts parts;
    double began = clock_now();
    enum status status = matrix_parts_from_dense(call->resources->engine, &call->operands.data, "data", &parts, error);
    if (status != STATUS_OK)
        return status;
    reply->timing.compute = clock_now() - began;
    status = parts_put(call, parts, reply, error);
    matrix_parts_release(&parts);
    return status;
}

static enum status put_run(struct call *call, struct reply *reply, struct error *error)
{
    if (call->operands.data.array)
        return dense_put(call, reply, error);
    struct matrix_parts parts = call->body_is_operand ? call->parts : csr_parts(&call->parameters, &call->operands);
    return parts_put(call, parts, reply, error);
}

const struct action matrix_put_action = {
    .scope = SCOPE_PUT_MATRIX,
    .main = {PARAMETER_DATA, LIFETIME_REQUEST},
    .kind = STORED_MATRIX,
    .check = put_check,
    .run = put_run,
};
const struct action matrix_describe_action = {.kind = STORED_MATRIX, .run = catalog_describe};
const struct action matrix_list_action = {.scope = SCOPE_LIST, .kind = STORED_MATRIX, .run = catalog_list};
const struct action matrix_delete_action = {.kind = STORED_MATRIX, .run = catalog_delete};
