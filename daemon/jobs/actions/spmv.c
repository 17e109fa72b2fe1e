#include "daemon/jobs/actions/actions.h"
#include "daemon/jobs/actions/result.h"
#include "daemon/jobs/operands/matrix_operand.h"

static enum status spmv_check(const struct call *call, struct error *error)
{
    enum status status = matrix_operand_check(&call->parameters, error);
    return status == STATUS_OK ? result_check(&call->parameters, error) : status;
}

static enum status spmv_run(struct call *call, struct reply *reply, struct error *error)
{
    struct spmv_request request = {.matrix = call->matrix, .x = call->operands.x.array, .deadline = call->deadline};
    struct spmv_result product;
    enum status status = engine_spmv(&request, &product, error);
    if (status != STATUS_OK)
        return status;
    struct shaped_array array = {product.array, shape_flat(array_count(product.array))};
    status = result_deliver_array(call, &array, &product.report, reply, error);
    array_release(product.array);
    return status;
}

const struct action spmv_action = {
    .job = "spmv",
    .scope = SCOPE_SPMV,
    .main = {PARAMETER_X, LIFETIME_REQUEST},
    .check = spmv_check,
    .run = spmv_run,
};
