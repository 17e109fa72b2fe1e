#include "daemon/jobs/actions/quantile.h"

#include <stdlib.h>

#include "daemon/jobs/actions/actions.h"
#include "daemon/jobs/params/argument_lists.h"
#include "daemon/no_memory.h"

enum status quantiles_find(const struct call *call, struct array *data, const struct segmentation *segmentation,
                           const double *fractions, size_t count, struct result_array *result,
                           struct job_report *report, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    const struct order_request request = {
        .data.values = data,
        .segments = segmentation->whole ? (struct segments){NULL, 1, array_count(data), 1} : segmentation->segments,
        .fractions = fractions,
        .fraction_count = count,
        .omit_nan = parameters->nan == NAN_OMIT,
        .deadline = call->deadline,
        .filter = parameters_filter(parameters),
        .fill = result_fill(parameters, DTYPE_F64).value.real,
        .marks_nulls = result_can_say_null(parameters),
        .lifetime = result_lifetime(parameters),
        .is_scratch = parameters->axis.count > 1,
    };
    struct nullable_array found;
    enum status status = engine_order_segments(&request, &found, report, error);
    *result = (struct result_array){found.values, found.nulls};
    return status;
}

static enum status quantile_check(const struct call *call, struct error *error)
{
    if (!parameters_have(&call->parameters, PARAMETER_Q))
        return fail(error, STATUS_INVALID, "q is missing; say which quantiles, such as q=0.5 for the median");
    enum status status = result_check(&call->parameters, error);
    return status == STATUS_OK ? segmentation_check(&call->parameters, error) : status;
}

static enum status fractions_deliver(const struct call *call, const struct segmentation *segmentation,
                                     const double *fractions, struct reply *reply, struct error *error)
{
    const size_t count = call->parameters.q.count;
    struct shape shape = segmentation->whole ? (struct shape){0} : segmentation->shape;
    shape.extents[shape.dimensions++] = count;
    struct job_report report = {0};
    struct result_array found = {0};
    struct array *data = NULL;
    enum status status = STATUS_OK;
    if (!segmentation->whole && call->parameters.axis.count > 1)
        status = segmentation_arrange(call, segmentation, &call->operands.data, &data, &report, error);
    if (status == STATUS_OK)
        status = quantiles_find(call, data ? data : call->operands.data.array, segmentation, fractions, count, &found,
                                &report, error);
    array_release(data);
    if (status == STATUS_OK)
        status =
            result_deliver(call, &(struct result){.arrays = &found, .shape = &shape, .report = &report}, reply, error);
    array_release(found.values);
    array_release(found.nulls);
    return status;
}

static enum status quantile_run(struct call *call, struct reply *reply, struct error *error)
{
    struct segmentation segmentation;
    enum status status = segmentation_make(call, &segmentation, error);
    if (status != STATUS_OK)
        return status;
    double *fractions = malloc(call->parameters.q.count * sizeof *fractions);
    if (!fractions)
        return refuse_memory_for("the quantiles", error);
    fractions_unpack(&call->parameters.q, fractions);
    status = fractions_deliver(call, &segmentation, fractions, reply, error);
    free(fractions);
    return status;
}

const struct action quantile_action = {
    .job = "quantile",
    .scope = SCOPE_QUANTILE,
    .main = {PARAMETER_DATA, LIFETIME_REQUEST},
    .check = quantile_check,
    .run = quantile_run,
};
