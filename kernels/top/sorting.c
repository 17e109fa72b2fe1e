/* Sequences are sorted as many at a time as the scratch allows, or else each in parts. */
#include "kernels/top/sorting.h"

#include "kernels/program/concatenation.h"
#include "kernels/program/pass.h"
#include "kernels/top/passes.h"
#include "kernels/top/sorted_rows.h"

struct top_sorting {
    const struct job_context *job_context;
    const struct top_request *request;
    uint64_t length;
    enum top_output output;
    struct concatenation first, second; /* the values or else the indices, with the nulls; then any indices */
    /* Of the sequences at hand. */
    struct top_request some;
    uint64_t taken;
};

/* The last part of a sequence also gives the nulls that follow it. */
static enum status part_take(void *context, struct array *places)
{
    struct top_sorting *sorting = context;
    struct top_request part = sorting->some;
    const bool is_last = sorting->taken + places->count >= smaller(part.k, sorting->length);
    part.k = is_last ? part.k - sorting->taken : places->count;
    sorting->taken += places->count;
    struct indexed_values piece = {.output = sorting->output};
    enum status status = tiles_take(sorting->job_context, &part, (struct nullable_array){places, NULL}, 1, &piece);
    const bool has_values = sorting->output != TOP_GIVES_INDICES;
    status = concatenation_add(sorting->job_context, &sorting->first, status,
                               &(struct nullable_array){has_values ? piece.values : piece.indices, piece.nulls});
    return sorting->output == TOP_GIVES_BOTH ? concatenation_add(sorting->job_context, &sorting->second, status,
                                                                 &(struct nullable_array){piece.indices, NULL})
                                             : status;
}

/* Several sequences are one part, whose first key is the sequence. The caller destroys the program. */
static enum status rows_describe(struct top_sorting *sorting, const struct top_request *request,
                                 struct sort_key keys[2], struct sorted_rows *sorted)
{
    const uint64_t rows = request->sequences * sorting->length;
    const bool is_one = request->sequences == 1;
    *sorted = (struct sorted_rows){.keys = keys + is_one,
                                   .key_count = 2 - is_one,
                                   .limit = is_one ? smaller(request->k, rows) : rows,
                                   .take = part_take,
                                   .context = sorting};
    enum status status =
        program_create(sorting->job_context->engine, 1, &rows, &sorted->program, sorting->job_context->error);
    if (status != STATUS_OK)
        return status;
    struct program *program = sorted->program;
    const node_id row = program_row(program),
                  value = program_column(program, request->data.values, request->data.nulls);
    keys[0] = (struct sort_key){node_with_integer(program, OPERATION_FLOOR_DIVIDE, row, sorting->length), false};
    keys[1] = (struct sort_key){request->omit_nan ? node_without_nan(program, value) : value, !request->smallest};
    sorted->number = is_one ? row : node_with_integer(program, OPERATION_MODULO, row, sorting->length);
    /* Each rank may need all of a part's places. */
    sorted->most_rows = sorted_rows_most(sorted, request->input_bytes);
    return STATUS_OK;
}

static enum status column_slice(const struct top_sorting *sorting, struct array *column, uint64_t first,
                                struct array **slice)
{
    return column ? array_slice(column, first * sorting->length, sorting->some.sequences * sorting->length, slice,
                                sorting->job_context->error)
                  : STATUS_OK;
}

static enum status sequences_sort(struct top_sorting *sorting, uint64_t first, uint64_t count)
{
    const struct indexed_values *all = &sorting->request->data;
    struct top_request *some = &sorting->some;
    struct sort_key keys[2];
    struct sorted_rows sorted = {0};
    *some = *sorting->request;
    some->data = (struct indexed_values){0};
    some->sequences = count;
    sorting->taken = 0;
    enum status status = column_slice(sorting, all->values, first, &some->data.values);
    if (status == STATUS_OK)
        status = column_slice(sorting, all->nulls, first, &some->data.nulls);
    if (status == STATUS_OK)
        status = column_slice(sorting, all->indices, first, &some->data.indices);
    if (status == STATUS_OK)
        status = rows_describe(sorting, some, keys, &sorted);
    if (status == STATUS_OK)
        status = sorted_rows_take(sorting->job_context, &sorted);
    program_destroy(sorted.program);
    indexed_values_release(&some->data);
    return status;
}

enum status top_by_sorting(const struct job_context *job_context, const struct top_request *request,
                           struct indexed_values *result)
{
    const struct concatenation empty = {.length = request->sequences * request->k};
    struct top_sorting sorting = {job_context,    request, request->data.values->count / request->sequences,
                                  result->output, empty,   .second = empty};
    struct sort_key keys[2];
    struct sorted_rows all;
    enum status status = rows_describe(&sorting, request, keys, &all);
    program_destroy(all.program);
    const uint64_t each = all.most_rows > sorting.length ? all.most_rows / sorting.length : 1;
    for (uint64_t first = 0; first < request->sequences && status == STATUS_OK; first += each)
        status = sequences_sort(&sorting, first, smaller(each, request->sequences - first));
    result->indices = sorting.second.whole.values;
    *(result->output == TOP_GIVES_INDICES ? &result->indices : &result->values) = sorting.first.whole.values;
    result->nulls = sorting.first.whole.nulls;
    return status;
}
