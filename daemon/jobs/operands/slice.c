#include "daemon/jobs/operands/slice.h"

bool slice_is_given(const struct parameters *parameters)
{
    return parameters_have(parameters, PARAMETER_START) || parameters_have(parameters, PARAMETER_STOP);
}

/* As in a Python slice: a negative index counts from the end, and one out of range stops at the nearer end. */
static int64_t index_clamp(int64_t index, int64_t length)
{
    if (index < 0)
        return index < -length ? 0 : index + length;
    return index < length ? index : length;
}

enum status slice_select(const struct parameters *parameters, const struct shape *shape, struct rows *rows,
                         struct error *error)
{
    if (shape->dimensions == 0)
        return fail(error, STATUS_INVALID,
                    "start and stop cut the first axis, and a 0-d array has none; leave them out");
    int64_t length = (int64_t)shape->extents[0];
    int64_t start = index_clamp(parameters->start, length);
    int64_t stop = parameters_have(parameters, PARAMETER_STOP) ? index_clamp(parameters->stop, length) : length;
    *rows = (struct rows){(uint64_t)start, stop > start ? (uint64_t)(stop - start) : 0};
    return STATUS_OK;
}

/* Narrows the shape to the slice, and gives the index of its first element. */
static enum status shape_narrow(const struct parameters *parameters, struct shape *shape, uint64_t *first,
                                struct error *error)
{
    struct rows rows;
    enum status status = slice_select(parameters, shape, &rows, error);
    if (status != STATUS_OK)
        return status;
    shape->extents[0] = rows.first;
    *first = shape_count(shape);
    shape->extents[0] = rows.count;
    return STATUS_OK;
}

enum status slice_file(const struct parameters *parameters, struct file_array *array, struct error *error)
{
    uint64_t first = 0;
    enum status status =
        slice_is_given(parameters) ? shape_narrow(parameters, &array->shape, &first, error) : STATUS_OK;
    array->offset += first * dtype_table[array->dtype].bytes;
    return status;
}

static void operand_replace(struct shaped_array *operand, struct array *slice, const struct shape *shape)
{
    array_release(operand->array);
    *operand = (struct shaped_array){slice, *shape};
}

enum status slice_operands(const struct parameters *parameters, struct operands *operands, struct error *error)
{
    if (!slice_is_given(parameters) || operands->sliced)
        return STATUS_OK;
    struct shaped_array *data = &operands->data, *other = &operands->other;
    struct shape shape = data->shape;
    struct array *data_slice = NULL, *other_slice = NULL, *gaps_slice = NULL;
    uint64_t first;
    enum status status = shape_narrow(parameters, &shape, &first, error);
    if (status == STATUS_OK)
        status = array_slice(data->array, first, shape_count(&shape), &data_slice, error);
    if (status == STATUS_OK && other->array && array_count(other->array) == array_count(data->array))
        status = array_slice(other->array, first, shape_count(&shape), &other_slice, error);
    if (status == STATUS_OK && operands->gaps.places)
        status = array_slice(operands->gaps.places, first, shape_count(&shape), &gaps_slice, error);
    if (status != STATUS_OK) {
        array_release(data_slice);
        array_release(other_slice);
        return status;
    }
    struct shape other_shape = shape_flat(shape_count(&shape));
    if (other_slice)
        operand_replace(other, other_slice, shape_equal(&other->shape, &data->shape) ? &shape : &other_shape);
    operand_replace(data, data_slice, &shape);
    array_release(operands->gaps.places);
    operands->gaps.places = gaps_slice;
    operands->sliced = true;
    return STATUS_OK;
}
