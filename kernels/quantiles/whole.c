/* A few quantiles are selected. For more, or to count distinct values, the data is sorted. That takes many times its
 * memory, so it goes a *part* at a time: what lies strictly between two splitters, which are selected at equal steps.
 */
#include "kernels/quantiles/whole.h"

#include <stdlib.h>

#include "kernels/array/transfer.h"
#include "kernels/plan/filter.h"
#include "kernels/program/pass.h"
#include "kernels/quantiles/coding.h"
#include "kernels/quantiles/radix.h"
#include "kernels/quantiles/records.h"
#include "kernels/select/interpolate.h"

/* An element that a quantile needs, by its index in sorted order. */
struct wanted_element {
    uint64_t index;
    union wide value;
};

struct whole {
    const struct job_context *job_context;
    const struct order_request *request;
    struct array *data; /* on the ranks, with no nulls */
    uint64_t used, distinct;
    size_t parts, wanted_count;
    struct ranked_element selected[RADIX_FRACTIONS][2];
    struct wanted_element *wanted; /* two for each fraction */
    /* Of those in one part. */
    uint64_t *indices;
    union wide *values;
};

bool order_keeps_nan(const struct order_request *request)
{
    return dtype_kind(request->data.values->dtype) == KIND_FLOAT && !request->omit_nan &&
           !filter_is_set(request->filter);
}

/* ---- Copies of some elements ---- */

/* Destroys the program. */
static enum status copy_where(const struct job_context *job_context, struct program *program, struct array *data,
                              node_id condition, struct array **copy)
{
    struct nullable_array result = {0};
    node_id node = program_column(program, data, NULL);
    enum status status = nodes_evaluate(job_context, program, condition, &node, 1, &result);
    program_destroy(program);
    return array_hand_over(status, result.values, copy);
}

static enum status place_without_nulls(const struct job_context *job_context, struct nullable_array data,
                                       struct array **placed)
{
    if (!data.nulls)
        return transfer_onto_ranks(data.values, placed, job_context->error);
    struct program *program = NULL;
    struct array *present = NULL;
    enum status status = program_create(job_context->engine, 1, &data.values->count, &program, job_context->error);
    if (status == STATUS_OK)
        status = copy_where(job_context, program, data.values,
                            program_unary(program, OPERATION_NOT, program_column(program, data.nulls, NULL)), &present);
    if (status == STATUS_OK)
        status = transfer_onto_ranks(present, placed, job_context->error);
    array_release(present);
    return status;
}

static node_id compare_with(struct program *program, struct array *data, enum operation operation, union wide bound)
{
    static const enum dtype widest[] = {
        [KIND_FLOAT] = DTYPE_F64, [KIND_SIGNED] = DTYPE_I64, [KIND_UNSIGNED] = DTYPE_U64};
    return program_binary(program, operation, program_column(program, data, NULL),
                          program_constant(program, (struct scalar){widest[dtype_kind(data->dtype)], .value = bound}));
}

/* The splitters have passed the filter, so only its exclusions matter between them. */
static enum status copy_between(const struct whole *whole, union wide low, union wide high, struct array **copy)
{
    struct array *data = whole->data;
    struct program *program = NULL;
    enum status status = program_create(data->engine, 1, &data->count, &program, whole->job_context->error);
    if (status != STATUS_OK)
        return status;
    node_id condition = program_binary(program, OPERATION_AND, compare_with(program, data, OPERATION_GT, low),
                                       compare_with(program, data, OPERATION_LT, high));
    struct range_filter range_filter = {0};
    filter_to_range(whole->request->filter, data->dtype, &range_filter);
    for (uint32_t i = 0; i < range_filter.exclusion_count; i++)
        condition = program_binary(program, OPERATION_AND, condition,
                                   compare_with(program, data, OPERATION_NE, range_filter.exclusions[i]));
    return copy_where(whole->job_context, program, data, condition, copy);
}

/* ---- Parts ---- */

/* The ranks take the parts in turns. */
static unsigned rank_of_part(const struct whole *whole, size_t part)
{
    rank_set ranks = whole->data->ranks;
    for (size_t i = part % rank_set_count(ranks); i > 0; i--)
        ranks &= ranks - 1;
    return rank_set_first(ranks);
}

/* The data then needs no copy, and the part's records have those of both splitters too. */
static bool part_is_everything(const struct whole *whole)
{
    return whole->parts == 1 && whole->used == whole->data->count;
}

static enum status sort_part(const struct whole *whole, size_t part, struct records *records)
{
    const struct job_context *job_context = whole->job_context;
    const union wide low = whole->selected[part]->value, high = whole->selected[part + 1]->value;
    const enum dtype dtype = whole->data->dtype;
    struct array *copy = part_is_everything(whole) ? array_retain(whole->data) : NULL;
    struct slice slice = {0};
    records->rank = rank_of_part(whole, part);
    enum status status = copy ? STATUS_OK : copy_between(whole, low, high, &copy);
    if (status == STATUS_OK && copy->count > UINT32_MAX)
        status = fail(job_context->error, STATUS_OUT_OF_MEMORY, "the data has too many elements to be sorted");
    if (status == STATUS_OK)
        status = slice_fetch(copy, (struct stretch){records->rank, 0, copy->count}, &slice, job_context->error);
    if (status == STATUS_OK) {
        records->job = (struct order_job){
            .elements = (uint32_t)copy->count,
            .segments = 1,
            .length = (uint32_t)copy->count,
            .data = slice.address,
            .coding = key_coding_make(dtype, &(struct range_filter){low, high, .kind = dtype_kind(dtype)})};
        status = records_create(job_context, records, false);
    }
    slice_release(&slice);
    array_release(copy);
    return status == STATUS_OK ? records_sort(job_context, records) : status;
}

static enum status count_in_part(struct whole *whole, size_t part)
{
    struct records records = {0};
    struct array *counts = NULL;
    uint64_t count = 0;
    enum status status = sort_part(whole, part, &records);
    if (status == STATUS_OK)
        status = records_count_distinct(whole->job_context, &records, NULL, &counts);
    if (status == STATUS_OK)
        status = array_read(counts, 0, 1, &count, whole->job_context->error);
    whole->distinct += count - (part_is_everything(whole) ? 2 : 0);
    array_release(counts);
    records_release(&records);
    return status;
}

/* The part has the elements from `first` on, in sorted order. */
static enum status find_in_part(struct whole *whole, size_t part, uint64_t first, uint64_t length)
{
    struct wanted_element *end = whole->wanted + whole->wanted_count;
    size_t count = 0;
    for (const struct wanted_element *each = whole->wanted; each < end; each++)
        if (each->index - first < length)
            whole->indices[count++] = each->index - (part_is_everything(whole) ? 0 : first);
    if (count == 0)
        return STATUS_OK;
    struct records records = {0};
    enum status status = sort_part(whole, part, &records);
    if (status == STATUS_OK)
        status = records_values(whole->job_context, &records, whole->indices, count, whole->values);
    records_release(&records);
    count = 0;
    for (struct wanted_element *each = whole->wanted; each < end && status == STATUS_OK; each++)
        if (each->index - first < length)
            each->value = whole->values[count++];
    return status;
}

static enum status go_through_parts(struct whole *whole)
{
    enum status status = STATUS_OK;
    for (size_t part = 0; part <= whole->parts && status == STATUS_OK; part++) {
        const struct ranked_element *splitter = whole->selected[part];
        for (size_t i = 0; i < whole->wanted_count; i++)
            if (whole->wanted[i].index - splitter->below < splitter->ties)
                whole->wanted[i].value = splitter->value;
        const uint64_t first = splitter->below + splitter->ties;
        const uint64_t end = part < whole->parts ? whole->selected[part + 1]->below : first;
        whole->distinct += end >= first;
        if (end > first)
            status =
                whole->wanted_count > 0 ? find_in_part(whole, part, first, end - first) : count_in_part(whole, part);
    }
    return status;
}

/* ---- The results ---- */

static enum status select_fractions(struct whole *whole, const double *fractions, size_t count, uint64_t least_used)
{
    struct radix_request request = {whole->data, whole->request->filter, fractions, count, least_used};
    return radix_select(whole->job_context, &request, whole->selected, &whole->used);
}

static enum status select_splitters(struct whole *whole, unsigned scratch_times, uint64_t least_used)
{
    double fractions[RADIX_FRACTIONS];
    whole->parts =
        smaller(whole->data->count / records_most(whole->data, scratch_times, true) + 1, RADIX_FRACTIONS - 1);
    for (size_t i = 0; i <= whole->parts; i++)
        fractions[i] = (double)i / (double)whole->parts;
    return select_fractions(whole, fractions, whole->parts + 1, least_used);
}

static enum status count_distinct(struct whole *whole, unsigned scratch_times, union wide *result)
{
    enum status status = select_splitters(whole, scratch_times, 1);
    if (status == STATUS_OK && whole->used > 0)
        status = go_through_parts(whole);
    result->natural = whole->distinct + (order_keeps_nan(whole->request) && whole->used < whole->data->count);
    return status;
}

static enum status find_quantiles(struct whole *whole, unsigned scratch_times, union wide *results)
{
    const struct order_request *request = whole->request;
    const bool sorts = request->fraction_count > RADIX_FRACTIONS;
    const uint64_t least_used = order_keeps_nan(request) && whole->data->count > 0 ? whole->data->count : 1;
    enum status status = sorts ? select_splitters(whole, scratch_times, least_used)
                               : select_fractions(whole, request->fractions, request->fraction_count, least_used);
    if (status != STATUS_OK || whole->used < least_used) {
        whole->used = order_keeps_nan(request) ? whole->data->count : 0;
        for (size_t i = 0; i < request->fraction_count; i++)
            results[i].real = whole->used > 0 ? NAN : request->fill;
        return status;
    }
    for (size_t i = 0; i < whole->wanted_count; i++) {
        const struct quantile_place place = quantile_place_of(request->fractions[i / 2], whole->used);
        whole->wanted[i] = (struct wanted_element){place.index + (i % 2 == 1 && place.weight > 0),
                                                   sorts ? wide_of_bits(0) : whole->selected[i / 2][i % 2].value};
    }
    status = sorts ? go_through_parts(whole) : STATUS_OK;
    for (size_t i = 0; i < request->fraction_count; i++)
        results[i].real =
            interpolate(dtype_kind(whole->data->dtype), whole->wanted[2 * i].value, whole->wanted[2 * i + 1].value,
                        quantile_place_of(request->fractions[i], whole->used).weight);
    return status;
}

enum status whole_order(const struct job_context *job_context, const struct order_request *request,
                        unsigned scratch_times, union wide *results, uint64_t *used)
{
    const size_t count = 2 * request->fraction_count;
    struct whole *whole =
        calloc(1, sizeof *whole + count * (sizeof *whole->wanted + sizeof *whole->indices + sizeof *whole->values));
    if (!whole)
        return fail(job_context->error, STATUS_OUT_OF_MEMORY, "the host has no memory for %zu quantiles", count / 2);
    whole->job_context = job_context;
    whole->request = request;
    whole->wanted_count = count;
    whole->wanted = (struct wanted_element *)(whole + 1);
    whole->indices = (uint64_t *)(whole->wanted + count);
    whole->values = (union wide *)(whole->indices + count);
    enum status status = place_without_nulls(job_context, request->data, &whole->data);
    if (status == STATUS_OK)
        status = (count > 0 ? find_quantiles : count_distinct)(
            whole, scratch_times - (request->data.nulls && scratch_times > 0), results);
    *used = whole->used;
    array_release(whole->data);
    free(whole);
    return status;
}

enum status engine_quantiles(const struct quantile_request *request, double *values, struct job_report *report,
                             struct error *error)
{
    const struct order_request order = {.data.values = request->data,
                                        .fractions = request->fractions,
                                        .fraction_count = request->count,
                                        .omit_nan = request->omit_nan,
                                        .filter = request->filter,
                                        .fill = NAN};
    uint64_t used = 0;
    enum status status = whole_order(&(struct job_context){request->data->engine, request->deadline, report, error},
                                     &order, SCRATCH_TIMES, (union wide *)values, &used);
    report->count = used;
    return status;
}
