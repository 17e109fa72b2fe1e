#include "daemon/formats/table/array_builder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/no_memory.h"

#define LEAST_BUFFER 16

/* Without the rows known, each piece is this part of what came before, and all are joined at the end. */
#define GROWTH_DIVISOR 8

/* All but the last are full. */
struct piece {
    struct piece *earlier;
    struct array *array;
    uint64_t first;
};

static size_t element_size(const struct array_builder *builder)
{
    return dtype_table[builder->dtype].bytes;
}

static uint64_t piece_room(const struct array_builder *builder)
{
    return builder->last ? builder->last->first + array_count(builder->last->array) - builder->sent : 0;
}

static enum status piece_add(struct array_builder *builder, uint64_t least, struct error *error)
{
    const struct array_plan *plan = builder->plan;
    struct piece *piece = malloc(sizeof *piece);
    if (!piece)
        return refuse_memory_for("a column", error);
    *piece = (struct piece){builder->last, NULL, builder->sent};
    struct placement placement = plan->placement;
    if (builder->last || plan->rows == COUNT_UNKNOWN)
        placement = placement_choose(plan->engine, MAX(least, builder->sent / GROWTH_DIVISOR), element_size(builder));
    enum status status = array_allocate(plan->engine, builder->dtype, &placement, &piece->array, error);
    if (status == STATUS_OK)
        builder->last = piece;
    else
        free(piece);
    return status;
}

enum status array_builder_reserve(struct array_builder *builder, struct error *error)
{
    return piece_add(builder, builder->plan->rows, error);
}

struct array *array_builder_whole(const struct array_builder *builder)
{
    return builder->last ? builder->last->array : NULL;
}

static enum status part_write(struct array_builder *builder, const char *elements, uint64_t count, struct error *error)
{
    if (!builder->part)
        return fail(error, STATUS_CONFLICT, "a column has nulls that were not foreseen");
    builder->sent += count;
    return array_write(builder->part, builder->sent - count, count, elements, error);
}

static enum status elements_send(struct array_builder *builder, const char *elements, uint64_t count,
                                 struct error *error)
{
    if (builder->plan->of_parts && count > 0)
        return part_write(builder, elements, count, error);
    while (count > 0) {
        enum status status = piece_room(builder) > 0 ? STATUS_OK : piece_add(builder, count, error);
        uint64_t step = MIN(count, piece_room(builder));
        if (status == STATUS_OK)
            status = array_write(builder->last->array, builder->sent - builder->last->first, step, elements, error);
        if (status != STATUS_OK)
            return status;
        builder->sent += step;
        elements += step * element_size(builder);
        count -= step;
    }
    return STATUS_OK;
}

enum status array_builder_flush(struct array_builder *builder, struct error *error)
{
    size_t held = builder->held;
    builder->held = 0;
    return elements_send(builder, builder->buffer, held, error);
}

/* The buffer grows up to the limit, and shrinks if more columns have lowered that. */
enum status array_builder_make_room(struct array_builder *builder, struct error *error)
{
    if (builder->held < builder->capacity)
        return STATUS_OK;
    size_t capacity = MIN(MAX(4 * builder->capacity, LEAST_BUFFER), builder->plan->buffer_limit);
    enum status status = builder->held >= capacity ? array_builder_flush(builder, error) : STATUS_OK;
    if (status != STATUS_OK || capacity == builder->capacity)
        return status;
    char *buffer = realloc(builder->buffer, capacity * element_size(builder));
    if (!buffer)
        return refuse_memory_for("a column", error);
    builder->buffer = buffer;
    builder->capacity = capacity;
    return STATUS_OK;
}

enum status array_builder_add(struct array_builder *builder, const void *elements, uint64_t count, struct error *error)
{
    size_t size = element_size(builder);
    if (elements && count >= builder->plan->buffer_limit / 2) {
        enum status status = array_builder_flush(builder, error);
        return status == STATUS_OK ? elements_send(builder, elements, count, error) : status;
    }
    for (uint64_t done = 0, step; done < count; done += step) {
        enum status status = array_builder_make_room(builder, error);
        if (status != STATUS_OK)
            return status;
        step = MIN(count - done, builder->capacity - builder->held);
        if (elements)
            memcpy(builder->buffer + builder->held * size, (const char *)elements + done * size, step * size);
        else
            memset(builder->buffer + builder->held * size, 0, step * size);
        builder->held += step;
    }
    return STATUS_OK;
}

static enum status pieces_join(const struct array_builder *builder, const struct placement *placement,
                               struct array **joined, struct error *error)
{
    const struct piece *piece = builder->last;
    if (piece && !piece->earlier && array_lies_at(piece->array, placement)) {
        *joined = array_retain(piece->array);
        return STATUS_OK;
    }
    enum status status = array_allocate(builder->plan->engine, builder->dtype, placement, joined, error);
    for (uint64_t end = builder->sent; piece && status == STATUS_OK; end = piece->first, piece = piece->earlier)
        status = array_copy(*joined, piece->first, piece->array, 0, end - piece->first, error);
    return status;
}

enum status array_builder_finish(struct array_builder *builder, const struct placement *placement, struct array **array,
                                 struct error *error)
{
    struct array *joined = NULL;
    enum status status = pieces_join(builder, placement, &joined, error);
    if (status == STATUS_OK && builder->held > 0)
        status = array_write(joined, builder->sent, builder->held, builder->buffer, error);
    array_builder_clear(builder);
    if (status == STATUS_OK)
        *array = joined;
    else
        array_release(joined);
    return status;
}

void array_builder_clear(struct array_builder *builder)
{
    while (builder->last) {
        struct piece *piece = builder->last;
        builder->last = piece->earlier;
        array_release(piece->array);
        free(piece);
    }
    free(builder->buffer);
    *builder = (struct array_builder){.plan = builder->plan, .dtype = builder->dtype};
}
