#include "daemon/jobs/operands/ipc_operand.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernels/ipc.h"

static enum status ipc_parse(const char *text, struct ipc_memory *memory, struct shape *shape, struct error *error)
{
    char handle[2 * IPC_HANDLE_BYTES + 1], offset[20], dtype[16];
    int shape_at = 0;
    if (sscanf(text, "%47[^:]:%128[0-9a-fA-F]:%19[0-9]:%15[^:]:%n", memory->uuid, handle, offset, dtype, &shape_at) !=
            4 ||
        shape_at == 0 || strlen(handle) != sizeof handle - 1)
        return fail(error, STATUS_INVALID, "ipc must be UUID:HANDLE:OFFSET:DTYPE:SHAPE, with a handle of %d hex digits",
                    2 * IPC_HANDLE_BYTES);
    for (size_t i = 0; i < IPC_HANDLE_BYTES; i++)
        memory->handle[i] = (unsigned char)strtoul((char[]){handle[2 * i], handle[2 * i + 1], '\0'}, NULL, 16);
    memory->offset = strtoull(offset, NULL, 10);
    enum status status = dtype_parse(dtype, &memory->dtype, error);
    if (status == STATUS_OK)
        status = shape_parse(text + shape_at, shape, error);
    memory->count = status == STATUS_OK ? shape_count(shape) : 0;
    return status;
}

enum status ipc_operand_load(struct engine *engine, const char *text, const struct array_options *options,
                             double deadline, struct shaped_array *operand, struct error *error)
{
    struct ipc_memory memory;
    enum status status = ipc_parse(text, &memory, &operand->shape, error);
    if (status == STATUS_OK)
        status = options_check_dtype(options, memory.dtype, error);
    if (status == STATUS_OK)
        status = options_check_shape(options, &operand->shape, error);
    return status == STATUS_OK ? array_from_ipc(engine, &memory, deadline, &operand->array, error) : status;
}

enum status ipc_operand_fill(const char *text, const struct array *array, uint64_t first, const struct shape *shape,
                             double deadline, struct error *error)
{
    struct ipc_memory memory;
    struct shape room;
    enum status status = ipc_parse(text, &memory, &room, error);
    if (status != STATUS_OK)
        return status;
    if (memory.dtype != array_dtype(array) || !shape_equal(&room, shape))
        return fail(error, STATUS_CONFLICT, "the values are %s of shape %s, but ipc names %s of shape %s",
                    dtype_table[array_dtype(array)].name, shape_quote(shape).text, dtype_table[memory.dtype].name,
                    shape_quote(&room).text);
    return array_to_ipc(array, first, &memory, deadline, error);
}
