/* The rows' numbers are sorted, and each column is gathered by them. */
#include <stdlib.h>

#include "kernels/program/concatenation.h"
#include "kernels/program/pass.h"
#include "kernels/top.h"
#include "kernels/top/sorted_rows.h"

/* With one key, a limit of no more than this part of the rows is a top-k. */
enum { TOP_DIVISOR = 256 };

struct ordering {
    struct job_context job_context;
    const struct sort_request *request;
    uint64_t most_rows; /* of a part */
    struct concatenation *results;
};

/* Where some of the elements of these rows lie, if each has `width`. */
static enum status places_find(const struct job_context *job_context, struct array *rows, uint64_t width,
                               uint64_t first, uint64_t count, struct nullable_array *places)
{
    if (width == 1)
        return array_slice(rows, first, count, &places->values, job_context->error);
    struct program *program = NULL;
    struct array *needed = NULL;
    enum status status =
        array_slice(rows, first / width, divide_up(first % width + count, width), &needed, job_context->error);
    if (status == STATUS_OK)
        status = program_create(job_context->engine, 1, &count, &program, job_context->error);
    if (status == STATUS_OK) {
        const node_id element = node_with_integer(program, OPERATION_ADD, program_row(program), first % width);
        const node_id row =
            program_look_up(program, needed, NULL, node_with_integer(program, OPERATION_FLOOR_DIVIDE, element, width));
        const node_id place =
            program_binary(program, OPERATION_ADD, node_with_integer(program, OPERATION_MULTIPLY, row, width),
                           node_with_integer(program, OPERATION_MODULO, element, width));
        status = nodes_evaluate(job_context, program, NO_NODE, &place, 1, places);
    }
    program_destroy(program);
    array_release(needed);
    return status;
}

static enum status column_gather(const struct ordering *ordering, size_t index, struct array *rows)
{
    const struct job_context *job_context = &ordering->job_context;
    const struct ordered_column *column = &ordering->request->columns[index];
    const uint64_t elements = rows->count * column->width;
    /* Each rank that has some of the column takes all the places. */
    const uint64_t most = divide_up(ordering->most_rows, job_context->engine->rank_count);
    enum status status = STATUS_OK;
    for (uint64_t first = 0; first < elements && status == STATUS_OK; first += most) {
        struct nullable_array places = {0}, piece = {0};
        status = places_find(job_context, rows, column->width, first, smaller(most, elements - first), &places);
        if (status == STATUS_OK)
            status = engine_gather(column->data, places, job_context->deadline, &piece, job_context->report,
                                   job_context->error);
        nullable_array_release(&places);
        status = concatenation_add(job_context, &ordering->results[index], status, &piece);
    }
    return status;
}

static enum status columns_gather(void *context, struct array *rows)
{
    const struct ordering *ordering = context;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < ordering->request->column_count && status == STATUS_OK; i++)
        status = column_gather(ordering, i, rows);
    return status;
}

/* It leaves alone a key with too few values, since a top-k does not say where the nulls are. */
static enum status order_by_top(struct ordering *ordering, bool *is_done)
{
    const struct job_context *job_context = &ordering->job_context;
    const struct order_key *key = ordering->request->keys;
    const struct top_request request = {{key->column.values, .nulls = key->column.nulls},
                                        .sequences = 1,
                                        .k = ordering->request->limit,
                                        .smallest = !key->descending,
                                        .deadline = job_context->deadline,
                                        .output = TOP_GIVES_INDICES};
    struct indexed_values best;
    enum status status = engine_top(&request, &best, job_context->report, job_context->error);
    *is_done = status != STATUS_OK || !best.nulls;
    if (status == STATUS_OK && !best.nulls)
        status = columns_gather(ordering, best.indices);
    indexed_values_release(&best);
    return status;
}

static const char *memory_of(const struct array *array)
{
    return array->ranks ? array->shards[rank_set_first(array->ranks)].memory : array->values;
}

static const struct array *input_at(const struct sort_request *request, size_t index)
{
    return index < request->key_count ? request->keys[index].column.values
                                      : request->columns[index - request->key_count].data.values;
}

/* Of the keys and the columns, which may be the same memory. */
static uint64_t input_bytes(const struct sort_request *request)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < request->key_count + request->column_count; i++) {
        size_t first = 0;
        while (memory_of(input_at(request, first)) != memory_of(input_at(request, i)))
            first++;
        bytes += first == i ? array_bytes(input_at(request, i)) : 0;
    }
    return bytes;
}

static enum status rows_order(struct ordering *ordering, struct program *program, struct sort_key *keys)
{
    const struct sort_request *request = ordering->request;
    for (size_t i = 0; i < request->key_count; i++) {
        const struct order_key *key = &request->keys[i];
        keys[i] = (struct sort_key){program_column(program, key->column.values, key->column.nulls), key->descending};
    }
    const node_id number = program_cast(program, program_row(program), program->rows >> 32 ? DTYPE_I64 : DTYPE_U32);
    struct sorted_rows sorted = {program,        keys, request->key_count, number,
                                 request->limit, 0,    columns_gather,     ordering};
    ordering->most_rows = sorted.most_rows = sorted_rows_most(&sorted, input_bytes(request));
    bool is_done = false;
    enum status status = request->key_count == 1 && request->limit <= program->rows / TOP_DIVISOR
                             ? order_by_top(ordering, &is_done)
                             : STATUS_OK;
    return is_done ? status : sorted_rows_take(&ordering->job_context, &sorted);
}

enum status engine_order(const struct sort_request *request, struct nullable_array *results, struct job_report *report,
                         struct error *error)
{
    const struct array *first = request->keys->column.values;
    struct ordering ordering = {{first->engine, request->deadline, report, error},
                                request,
                                .results = calloc(request->column_count + 1, sizeof(struct concatenation))};
    struct sort_key *keys = calloc(request->key_count, sizeof *keys);
    struct program *program = NULL;
    enum status status = ordering.results && keys ? program_create(first->engine, 1, &first->count, &program, error)
                                                  : graph_out_of_memory(error);
    for (size_t i = 0; i < request->column_count && status == STATUS_OK; i++)
        ordering.results[i].length = request->limit * request->columns[i].width;
    if (status == STATUS_OK)
        status = rows_order(&ordering, program, keys);
    for (size_t i = 0; i < request->column_count; i++)
        results[i] = ordering.results ? ordering.results[i].whole : (struct nullable_array){0};
    program_destroy(program);
    free(ordering.results);
    free(keys);
    return status;
}
