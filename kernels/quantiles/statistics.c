/* The aggregates of one operand share a request, whose results are then dealt out. */
#include <stdlib.h>

#include "kernels/program/pass.h"
#include "kernels/quantiles/whole.h"

struct statistics {
    struct job_context job_context;
    const struct aggregate *aggregates;
    const size_t *indices;
    size_t count;
    struct nullable_array *results;
};

/* Gives how many there are. `fractions` may be NULL. */
static size_t fractions_list(const struct statistics *statistics, double *fractions)
{
    size_t total = 0;
    for (size_t i = 0; i < statistics->count; i++) {
        const struct aggregate *aggregate = &statistics->aggregates[statistics->indices[i]];
        if (aggregate->op == OP_QUANTILE && fractions)
            memcpy(fractions + total, aggregate->fractions, aggregate->ddof * sizeof *fractions);
        total += aggregate->op == OP_QUANTILE ? aggregate->ddof : 0;
    }
    return total;
}

/* Some neighbouring columns of a matrix that is `width` wide. */
static enum status columns_take(const struct job_context *job_context, struct nullable_array matrix, size_t width,
                                size_t first, size_t count, struct nullable_array *taken)
{
    const uint64_t extents[] = {matrix.values->count / width, count};
    struct program *program = NULL;
    enum status status = program_create(job_context->engine, 2, extents, &program, job_context->error);
    if (status != STATUS_OK)
        return status;
    const struct strided_array input = {matrix.values, matrix.nulls, first, {(int64_t)width, 1}};
    const node_id node = program_input(program, &input);
    status = nodes_evaluate(job_context, program, NO_NODE, &node, 1, taken);
    program_destroy(program);
    return status;
}

static enum status run_and_deal(const struct statistics *statistics, const struct order_request *request, enum op op)
{
    const struct job_context *job_context = &statistics->job_context;
    struct nullable_array made = {0};
    size_t column = 0;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < statistics->count && status == STATUS_OK; i++) {
        const struct aggregate *aggregate = &statistics->aggregates[statistics->indices[i]];
        struct nullable_array *result = &statistics->results[statistics->indices[i]];
        if (aggregate->op != op)
            continue;
        if (!made.values)
            status = engine_order_segments(request, &made, job_context->report, job_context->error);
        if (status == STATUS_OK && op == OP_QUANTILE && aggregate->ddof < request->fraction_count)
            status = columns_take(job_context, made, request->fraction_count, column, aggregate->ddof, result);
        else if (status == STATUS_OK)
            *result = (struct nullable_array){array_retain(made.values), made.nulls ? array_retain(made.nulls) : NULL};
        column += aggregate->ddof;
    }
    nullable_array_release(&made);
    return status;
}

enum status engine_order_statistics(const struct order_request *model, const struct aggregate *aggregates,
                                    const size_t *indices, size_t count, struct nullable_array *results,
                                    struct job_report *report, struct error *error)
{
    const struct statistics statistics = {
        {model->data.values->engine, model->deadline, report, error}, aggregates, indices, count, results};
    struct order_request request = *model;
    request.fill = NAN;
    request.marks_nulls = true;
    request.lifetime = LIFETIME_REQUEST;
    enum status status = run_and_deal(&statistics, &request, OP_NUNIQUE);
    request.fraction_count = fractions_list(&statistics, NULL);
    if (status != STATUS_OK || request.fraction_count == 0)
        return status;
    double *fractions = malloc(request.fraction_count * sizeof *fractions);
    if (!fractions)
        return graph_out_of_memory(error);
    fractions_list(&statistics, fractions);
    request.fractions = fractions;
    status = run_and_deal(&statistics, &request, OP_QUANTILE);
    free(fractions);
    return status;
}
