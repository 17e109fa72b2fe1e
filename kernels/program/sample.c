#include "kernels/program/sample.h"

#include <stdlib.h>

#include "kernels/program/graph.h"

static void rows_draw(uint64_t all, uint64_t count, uint64_t *rows)
{
    unsigned short state[3] = {1, 2, 3};
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t first = (uint64_t)((uint128)all * i / count), end = (uint64_t)((uint128)all * (i + 1) / count);
        rows[i] = first + (uint64_t)(erand48(state) * (double)(end - first));
    }
}

static uint64_t element_at(const struct program *program, const struct program_view *view, uint64_t row)
{
    uint64_t element = view->first;
    for (unsigned axis = program->dimensions; axis-- > 0; row /= program->extents[axis])
        element += row % program->extents[axis] * (uint64_t)view->strides[axis];
    return element;
}

/* Gives the sample a view of the array's elements at these places, or with NULL of the places themselves. */
static enum status view_add(const struct job_context *job_context, struct program *sample, struct array *array,
                            const uint64_t *places)
{
    struct nullable_array indices = {0}, taken = {0};
    enum status status = array_from_values(sample->engine, DTYPE_I64, places, sample->rows, LIFETIME_REQUEST,
                                           &indices.values, job_context->error);
    if (status == STATUS_OK && array)
        status = engine_gather((struct nullable_array){array, NULL}, indices, job_context->deadline, &taken,
                               job_context->report, job_context->error);
    if (status == STATUS_OK)
        graph_view(sample, &(struct program_view){array ? taken.values : indices.values, .strides = {1}});
    nullable_array_release(&indices);
    nullable_array_release(&taken);
    return status;
}

/* Each keeps its index, and one more has the rows' numbers. */
static enum status views_copy(const struct job_context *job_context, const struct program *program,
                              struct program *sample)
{
    uint64_t *rows = calloc(2 * sample->rows, sizeof *rows);
    if (!rows)
        return graph_out_of_memory(job_context->error);
    uint64_t *places = rows + sample->rows;
    enum status status = STATUS_OK;
    rows_draw(program->rows, sample->rows, rows);
    for (uint32_t index = 0; index < program->view_count && status == STATUS_OK; index++) {
        const struct program_view *view = &program->views[index];
        for (uint64_t i = 0; i < sample->rows; i++)
            places[i] = element_at(program, view, rows[i]);
        if (view->is_table)
            graph_view(sample, view);
        else
            status = view_add(job_context, sample, view->array, places);
    }
    if (status == STATUS_OK)
        status = view_add(job_context, sample, NULL, rows);
    free(rows);
    return status;
}

enum status program_sample(const struct job_context *job_context, const struct program *program, uint64_t count,
                           struct program **sample)
{
    const struct node_key row = {
        .source = FROM_INPUT, .dtype = DTYPE_I64, .input_dtype = DTYPE_I64, .view = program->view_count};
    *sample = NULL;
    enum status status = program_create(program->engine, 1, &count, sample, job_context->error);
    if (status == STATUS_OK)
        status = views_copy(job_context, program, *sample);
    for (node_id id = 1; id < program->node_count && status == STATUS_OK; id++) {
        struct node node = program->nodes[id];
        node.key = node.key.source == FROM_INDEX ? row : node.key;
        if (graph_node(*sample, node.key) == id)
            (*sample)->nodes[id] = node;
        status = graph_check(*sample, job_context->error);
    }
    return status;
}
