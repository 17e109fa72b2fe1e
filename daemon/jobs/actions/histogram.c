#include "daemon/jobs/actions/histogram.h"

#include <stdlib.h>

#include "daemon/jobs/actions/actions.h"
#include "daemon/jobs/actions/result.h"
#include "daemon/no_memory.h"

static enum status histogram_check(const struct call *call, struct error *error)
{
    return result_check(&call->parameters, error);
}

static enum status bins_deliver(const struct call *call, const struct histogram_result *bins, uint64_t count,
                                struct reply *reply, struct error *error)
{
    struct engine *engine = call->resources->engine;
    struct shape shape = shape_flat(count);
    struct result_array counts = {0};
    struct histogram_edges edges = {.all.shape = shape_flat(count + 1), .range = {bins->low, bins->high}};
    struct result result = {.arrays = &counts, .shape = &shape, .report = &bins->report, .edges = &edges};
    enum status status = array_from_values(engine, DTYPE_I64, bins->counts, count, result_lifetime(&call->parameters),
                                           &counts.values, error);
    if (status == STATUS_OK)
        status =
            array_from_values(engine, DTYPE_F64, bins->edges, count + 1, LIFETIME_REQUEST, &edges.all.array, error);
    if (status == STATUS_OK)
        status = result_deliver(call, &result, reply, error);
    array_release(counts.values);
    array_release(edges.all.array);
    return status;
}

enum status histogram_deliver(const struct call *call, struct array *data, uint32_t count, bool omit_nan,
                              struct reply *reply, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    struct histogram_request request = {
        .data = data,
        .bins = count,
        .has_range = parameters_have(parameters, PARAMETER_RANGE),
        .low = parameters->range.low,
        .high = parameters->range.high,
        .omit_nan = omit_nan,
        .deadline = call->deadline,
        .filter = parameters_filter(parameters),
    };
    struct histogram_result bins = {.counts = malloc(count * sizeof(int64_t)),
                                    .edges = malloc((count + 1) * sizeof(double))};
    enum status status =
        bins.counts && bins.edges ? engine_histogram(&request, &bins, error) : refuse_memory_for("the bins", error);
    if (status == STATUS_OK)
        status = bins_deliver(call, &bins, count, reply, error);
    free(bins.counts);
    free(bins.edges);
    return status;
}

static enum status histogram_run(struct call *call, struct reply *reply, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    if (slice_operands(parameters, &call->operands, error) != STATUS_OK)
        return error->status;
    return histogram_deliver(call, call->operands.data.array, parameters->bins, parameters->nan == NAN_OMIT, reply,
                             error);
}

const struct action histogram_action = {
    .job = "histogram",
    .scope = SCOPE_HISTOGRAM,
    .main = {PARAMETER_DATA, LIFETIME_REQUEST},
    .check = histogram_check,
    .run = histogram_run,
};
