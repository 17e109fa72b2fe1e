#include "daemon/query/order.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/query/plan/view.h"

/* Scalars stand beside any rows, and by themselves make one. */
static enum status rows_find(const struct query_results *results, uint64_t *rows, bool *are_scalars,
                             struct error *error)
{
    const struct query_result *first = NULL;
    for (const struct query_result *result = results->items; result < results->items + results->count; result++) {
        if (result->shape.dimensions == 0)
            continue;
        first = first ? first : result;
        if (result->shape.extents[0] != first->shape.extents[0])
            return fail(error, STATUS_INVALID,
                        "order and limit take results of one length, but \"%.80s\" has the shape %s and \"%.80s\" has "
                        "%s; ask for each alone",
                        first->column.name, shape_quote(&first->shape).text, result->column.name,
                        shape_quote(&result->shape).text);
    }
    *are_scalars = !first;
    *rows = first ? first->shape.extents[0] : 1;
    return STATUS_OK;
}

/* Leaves out the keys that are the same at every row. */
static enum status keys_list(const struct named_values *outputs, const struct query_result *computed, uint64_t rows,
                             struct order_key *keys, size_t *count, struct error *error)
{
    for (size_t i = outputs->count; i < outputs->count + outputs->order_count; i++) {
        const struct shape *shape = &computed[i].shape;
        struct place place = outputs->items[i].value.place;
        if (shape->dimensions > 1 || (shape->dimensions == 1 && shape->extents[0] != rows)) {
            place_refuse(place, error,
                         "%.*s has the shape %s, but order needs one value for each of %" PRIu64 " row%s%s",
                         QUOTED(place.text), shape_quote(shape).text, rows, rows == 1 ? "" : "s",
                         shape->dimensions > 1 ? "; pick one with an index" : "");
            return STATUS_INVALID;
        }
        if (shape->dimensions == 1)
            keys[(*count)++] =
                (struct order_key){{computed[i].column.values, computed[i].column.nulls}, outputs->items[i].descending};
    }
    return STATUS_OK;
}

/* The result's rows with these numbers, if it is 1-D, or with NULL its first. Gives it its new shape. */
static struct term *rows_take(struct graph *graph, struct query_result *result, struct term *numbers, uint64_t count)
{
    struct shape *shape = &result->shape;
    struct term *term = term_stored(graph, (struct nullable_array){result->column.values, result->column.nulls}, shape);
    shape->dimensions = MAX(shape->dimensions, 1);
    shape->extents[0] = count;
    if (numbers)
        return term_gather(graph, term, numbers);
    struct indexing indexing = {.shape = *shape};
    for (unsigned axis = 0; axis < shape->dimensions; axis++)
        indexing.axes[axis] = (struct result_axis){axis, 1};
    return term_hold(graph, view_index(graph, term, &indexing));
}

enum status results_take(struct stages *stages, struct query_results *results, struct array *rows, bool are_scalars,
                         struct error *error)
{
    struct graph *graph = stages->graph;
    const struct shape shape = shape_flat(results->rows);
    struct term *numbers = rows ? term_stored(graph, (struct nullable_array){rows, NULL}, &shape) : NULL;
    struct term **terms = ARENA_NEW(graph->arena, struct term *, results->count, error);
    if (!terms || (rows && !numbers))
        return error->status;
    for (size_t i = 0; i < results->count; i++) {
        struct query_result *result = &results->items[i];
        if ((are_scalars || result->shape.dimensions > 0) &&
            !(terms[i] = rows_take(graph, result, numbers, results->rows)))
            return error->status;
    }
    enum status status = stages_run(stages, terms, results->count, error);
    for (size_t i = 0; i < results->count && status == STATUS_OK; i++)
        if (terms[i]) {
            results->items[i].column.values = terms[i]->array.values;
            results->items[i].column.nulls = terms[i]->array.nulls;
        }
    return status;
}

static bool has_elements_to_order(const struct query_result *result)
{
    return result->shape.dimensions > 0 && shape_count(&result->shape) > 0;
}

static enum status results_sort(struct stages *stages, struct sort_request *request, struct query_results *results,
                                struct ordered_arrays *ordered, struct error *error)
{
    struct ordered_column *columns = ARENA_NEW(stages->graph->arena, struct ordered_column, results->count, error);
    if (!columns || !(ordered->items = ARENA_NEW(stages->graph->arena, struct nullable_array, results->count, error)))
        return error->status;
    struct query_result *const end = results->items + results->count;
    for (const struct query_result *result = results->items; result < end; result++)
        if (has_elements_to_order(result))
            columns[ordered->count++] = (struct ordered_column){{result->column.values, result->column.nulls},
                                                                shape_count(&result->shape) / result->shape.extents[0]};
    request->columns = columns;
    request->column_count = ordered->count;
    if (engine_order(request, ordered->items, &stages->report, error) != STATUS_OK)
        return error->status;
    const struct nullable_array *next = ordered->items;
    for (struct query_result *result = results->items; result < end; result++) {
        if (has_elements_to_order(result)) {
            result->column.values = next->values;
            result->column.nulls = next++->nulls;
        }
        if (result->shape.dimensions > 0)
            result->shape.extents[0] = results->rows;
    }
    return STATUS_OK;
}

void ordered_arrays_release(struct ordered_arrays *ordered)
{
    for (size_t i = 0; i < ordered->count; i++)
        nullable_array_release(&ordered->items[i]);
    *ordered = (struct ordered_arrays){0};
}

enum status results_order(struct stages *stages, const struct named_values *outputs, uint64_t limit,
                          struct query_results *results, struct ordered_arrays *ordered, struct error *error)
{
    struct order_key *keys = ARENA_NEW(stages->graph->arena, struct order_key, outputs->order_count, error);
    size_t key_count = 0;
    uint64_t all;
    bool are_scalars;
    if (!keys || rows_find(results, &all, &are_scalars, error) != STATUS_OK ||
        keys_list(outputs, results->items, all, keys, &key_count, error) != STATUS_OK)
        return error->status;
    results->rows = MIN(all, limit);
    struct sort_request request = {keys, key_count, .limit = results->rows, .deadline = stages->deadline};
    if (key_count > 0 && all > 1 && limit > 0)
        return results_sort(stages, &request, results, ordered, error);
    return results->rows < all ? results_take(stages, results, NULL, are_scalars, error) : STATUS_OK;
}
