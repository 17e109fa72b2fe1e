#include "daemon/jobs/call/spill.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/count_of.h"
#include "daemon/formats/spool.h"
#include "daemon/formats/table/table.h"
#include "daemon/no_memory.h"

#define BUFFER_BYTES ((size_t)1 << 20)

struct spill {
    struct spool spool; /* each array's header, and then its elements */
    uint64_t read;
    char *buffer;
};

struct header {
    struct array **place;
    enum dtype dtype;
    struct placement placement;
};

static enum status array_spill(struct spill *spill, struct array **place, struct error *error)
{
    struct array *array = *place;
    if (!array || !array_is_in_account(array))
        return STATUS_OK;
    struct header header = {place, array_dtype(array), array_placement(array)};
    const size_t size = dtype_table[header.dtype].bytes;
    enum status status = spool_write(&spill->spool, (struct span){(const char *)&header, sizeof header}, error);
    for (uint64_t done = 0, step; done < array_count(array) && status == STATUS_OK; done += step) {
        step = MIN(array_count(array) - done, BUFFER_BYTES / size);
        status = array_read(array, done, step, spill->buffer, error);
        if (status == STATUS_OK)
            status = spool_write(&spill->spool, (struct span){spill->buffer, step * size}, error);
    }
    array_release(array);
    *place = NULL;
    return status;
}

static enum status spill_take(struct spill *spill, void *bytes, size_t size, struct error *error)
{
    spill->read += size;
    return spool_read(&spill->spool, spill->read - size, size, bytes, error);
}

static enum status array_restore(struct spill *spill, struct engine *engine, struct error *error)
{
    struct header header;
    if (spill_take(spill, &header, sizeof header, error) != STATUS_OK ||
        array_allocate(engine, header.dtype, &header.placement, header.place, error) != STATUS_OK)
        return error->status;
    struct array *array = *header.place;
    const size_t size = dtype_table[header.dtype].bytes;
    enum status status = STATUS_OK;
    for (uint64_t done = 0, step; done < array_count(array) && status == STATUS_OK; done += step) {
        step = MIN(array_count(array) - done, BUFFER_BYTES / size);
        status = spill_take(spill, spill->buffer, step * size, error);
        if (status == STATUS_OK)
            status = array_write(array, done, step, spill->buffer, error);
    }
    return status;
}

static enum status table_spill(struct spill *spill, struct table *table, struct error *error)
{
    table_discharge(table);
    for (struct column *column = table->columns; column < table->columns + table->column_count; column++)
        if (array_spill(spill, &column->values, error) != STATUS_OK ||
            array_spill(spill, &column->nulls, error) != STATUS_OK)
            return error->status;
    return STATUS_OK;
}

static enum status operands_spill(struct spill *spill, struct call *call, struct error *error)
{
#define X(name, parameter, kind) &call->operands.name.array,
    struct array **const places[] = {&call->operands.gaps.places, &call->parts.indptr, &call->parts.indices,
                                     &call->parts.values, OPERANDS(X)};
#undef X
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (array_spill(spill, places[i], error) != STATUS_OK)
            return error->status;
    return call->table ? table_spill(spill, call->table, error) : STATUS_OK;
}

static enum status operands_restore(struct spill *spill, struct call *call, struct error *error)
{
    while (spill->read < spill->spool.size)
        if (array_restore(spill, call->resources->engine, error) != STATUS_OK)
            return error->status;
    return call->table ? table_charge(call->table, error) : STATUS_OK;
}

enum status spill_until_turn(struct call *call, struct error *error)
{
    if (!memory_account_must_yield(error))
        return error->status;
    struct spill spill = {.buffer = malloc(BUFFER_BYTES)};
    enum status status = spill.buffer ? operands_spill(&spill, call, error) : refuse_memory_for("the job", error);
    if (status == STATUS_OK)
        status = memory_account_await_turn(error);
    if (status == STATUS_OK)
        status = operands_restore(&spill, call, error);
    spool_close(&spill.spool);
    free(spill.buffer);
    return status;
}
