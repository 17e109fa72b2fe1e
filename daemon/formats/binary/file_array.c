#include "daemon/formats/binary/file_array.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/formats/binary/elements.h"
#include "daemon/formats/binary/npy.h"
#include "daemon/formats/binary/safetensors.h"
#include "daemon/no_memory.h"

enum { MOST_TRANSPOSED_ROW_BYTES = 32 << 10, STRETCH_BYTES = 32 << 10 };

static enum status npy_locate(struct span bytes, struct file_array *array, struct error *error)
{
    struct npy_header header;
    enum status status = npy_header_parse(bytes, &header, error);
    if (status != STATUS_OK)
        return status;
    array->offset = bytes.size;
    array->dtype = header.dtype;
    array->shape = header.shape;
    array->big_endian = header.big_endian;
    array->fortran_order = header.fortran_order && header.shape.dimensions > 1;
    return STATUS_OK;
}

static enum status tensor_locate(struct span bytes, const struct body_options *options, struct file_array *array,
                                 struct error *error)
{
    struct tensor tensor;
    enum status status = safetensors_pick(bytes, options->tensor, &tensor, error);
    if (status != STATUS_OK)
        return status;
    array->offset = tensor.start;
    array->dtype = tensor.dtype;
    array->shape = tensor.shape;
    return tensor_check_length(&tensor, options->length, error);
}

enum status file_header_read(int descriptor, enum format format, char **header, size_t *size, struct error *error)
{
    bool npy = format == FORMAT_NPY;
    char preamble[NPY_PREAMBLE_SIZE];
    *header = NULL;
    enum status status = file_read(descriptor, 0, npy ? NPY_PREAMBLE_SIZE : SAFETENSORS_PREAMBLE_SIZE, preamble, error);
    if (status == STATUS_OK)
        status = (npy ? npy_header_measure : safetensors_measure)(preamble, size, error);
    if (status != STATUS_OK)
        return status;
    *header = malloc(*size);
    if (!*header)
        return refuse_memory_for("the file's header", error);
    return file_read(descriptor, 0, *size, *header, error);
}

static enum status header_locate(const struct body_options *options, struct file_array *array, struct error *error)
{
    char *bytes;
    size_t size;
    enum status status = file_header_read(array->descriptor, options->format, &bytes, &size, error);
    if (status == STATUS_OK)
        status = options->format == FORMAT_NPY ? npy_locate((struct span){bytes, size}, array, error)
                                               : tensor_locate((struct span){bytes, size}, options, array, error);
    free(bytes);
    return status;
}

static enum status raw_locate(const struct body_options *options, struct file_array *array, struct error *error)
{
    const struct array_options *given = &options->array;
    enum status status = options_check_raw(given, error);
    if (status != STATUS_OK)
        return status;
    array->dtype = given->dtype;
    array->shape = given->has_shape ? given->shape : shape_flat(options->length / dtype_table[given->dtype].bytes);
    return binary_check_length(array->dtype, given->has_shape ? &given->shape : NULL, options->length, error);
}

enum status file_array_locate(int descriptor, const struct body_options *options, struct file_array *array,
                              struct error *error)
{
    *array = (struct file_array){.descriptor = descriptor, .shared = options->shared};
    if (options->format == FORMAT_RAW)
        return raw_locate(options, array, error);
    enum status status = header_locate(options, array, error);
    if (status == STATUS_OK && options->format == FORMAT_NPY)
        status = binary_check_length(array->dtype, &array->shape, options->length - array->offset, error);
    if (status == STATUS_OK)
        status = options_check_dtype(&options->array, array->dtype, error);
    return status == STATUS_OK ? options_check_shape(&options->array, &array->shape, error) : status;
}

static uint64_t row_elements(const struct shape *shape)
{
    return shape->extents[0] > 0 ? shape_count(shape) / shape->extents[0] : 0;
}

bool file_array_can_transpose(const struct file_array *array)
{
    return row_elements(&array->shape) * dtype_table[array->dtype].bytes <= MOST_TRANSPOSED_ROW_BYTES;
}

/* Where a file in Fortran order has this element of the first row. Those of the other rows follow it. */
static uint64_t column_start(const struct shape *shape, uint64_t column)
{
    uint64_t start = 0;
    for (unsigned axis = shape->dimensions; axis-- > 1; column /= shape->extents[axis])
        start = start * shape->extents[axis] + column % shape->extents[axis];
    return start * shape->extents[0];
}

static enum status transposed_read(const struct file_array *array, uint64_t first, uint64_t count, char *values,
                                   struct error *error)
{
    uint64_t columns = row_elements(&array->shape), width = dtype_table[array->dtype].bytes;
    char stretch[STRETCH_BYTES];
    for (uint64_t lead = 0; lead < MIN(count, columns); lead++) {
        uint64_t start = column_start(&array->shape, (first + lead) % columns) + (first + lead) / columns;
        uint64_t rows = (count - lead - 1) / columns + 1;
        for (uint64_t done = 0, step; done < rows; done += step) {
            step = MIN(rows - done, sizeof stretch / width);
            if (file_read(array->descriptor, array->offset + (start + done) * width, step * width, stretch, error) !=
                STATUS_OK)
                return error->status;
            for (uint64_t row = 0; row < step; row++)
                memcpy(values + (lead + (done + row) * columns) * width, stretch + row * width, width);
        }
    }
    return STATUS_OK;
}

static enum status elements_read(void *context, uint64_t first, uint64_t count, void *values, struct error *error)
{
    const struct file_array *array = context;
    unsigned width = dtype_table[array->dtype].bytes;
    enum status status =
        array->transposes ? transposed_read(array, first, count, values, error)
                          : file_read(array->descriptor, array->offset + first * width, count * width, values, error);
    if (status != STATUS_OK)
        return status;
    if (array->big_endian)
        elements_swap(values, count, width);
    if (array->dtype == DTYPE_BOOL)
        for (unsigned char *at = values, *end = at + count; at < end; at++)
            *at = *at != 0;
    return STATUS_OK;
}

struct source file_array_source(struct file_array *array)
{
    return (struct source){array->dtype, shape_count(&array->shape), elements_read, .context = array,
                           .shared = array->shared};
}
