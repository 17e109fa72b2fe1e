#include "daemon/formats/gaps.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/formats/builder.h"
#include "daemon/no_memory.h"

enum { BATCH_SIZE = 1 << 16 };

/* Goes through the integers in their order. It has all at hand, or a batch of those that lie on the ranks. */
struct reader {
    const struct gapped_integers *all;
    const void *values;
    const uint8_t *marks;
    uint64_t first, end; /* of those at hand */
    char *batch;
    enum status status;
    struct error *error;
    /* The current one. */
    union wide value;
    enum mark mark;
};

/* False past the last, and after a failure. */
static bool integer_reach(struct reader *reader, uint64_t index)
{
    const struct gapped_integers *all = reader->all;
    if (index >= all->count || reader->status != STATUS_OK)
        return false;
    if (index < reader->first || index >= reader->end) {
        const uint64_t count = MIN(all->count - index, BATCH_SIZE);
        reader->first = index;
        reader->end = index + count;
        reader->status = array_read(all->stored_values, index, count, reader->batch + BATCH_SIZE, reader->error);
        if (reader->status == STATUS_OK)
            reader->status = array_read(all->stored_marks, index, count, reader->batch, reader->error);
        if (reader->status != STATUS_OK)
            return false;
    }
    reader->value = dtype_load(all->dtype, reader->values, index - reader->first);
    reader->mark = reader->marks[index - reader->first];
    return true;
}

static bool is_signed(enum dtype dtype)
{
    return dtype_table[dtype].kind == KIND_SIGNED;
}

static uint64_t greatest_of(enum dtype dtype)
{
    return UINT64_MAX >> (64 - 8 * dtype_table[dtype].bytes + is_signed(dtype));
}

static uint64_t least_of(enum dtype dtype)
{
    return is_signed(dtype) ? ~greatest_of(dtype) : 0;
}

static uint64_t magnitude_of(const struct reader *reader)
{
    return is_signed(reader->all->dtype) && reader->value.integer < 0 ? -reader->value.natural : reader->value.natural;
}

/* Stops at the first that f64 would round. False if there is none. */
static bool rounded_find(struct reader *reader)
{
    for (uint64_t i = 0; integer_reach(reader, i); i++)
        if (reader->mark != MARK_GAP && !f64_holds(magnitude_of(reader)))
            return true;
    return false;
}

static enum status refuse_gaps(const struct reader *reader, const struct array_options *options, struct error *error)
{
    const char *advice = "fill the gaps, use a table, or in a job add nan=omit";
    if (options->has_dtype)
        return fail(error, STATUS_INVALID, "%s has gaps, which dtype %s cannot hold; %s", options->name,
                    dtype_table[reader->all->dtype].name, advice);
    uint64_t magnitude = magnitude_of(reader);
    return fail(error, STATUS_INVALID,
                "%s has gaps, which an array holds only as f64, and that would round %s%" PRIu64
                "; %s, or add dtype=f64 to round it",
                options->name, magnitude == reader->value.natural ? "" : "-", magnitude, advice);
}

/* Fewer values than `count` are in use, so one of the least `count` of the dtype is free, if it has so many. */
static enum status unused_find(struct reader *reader, enum dtype *dtype, union wide *unused, struct error *error)
{
    uint64_t least = least_of(*dtype), last = greatest_of(*dtype) - least, count = reader->all->count;
    uint8_t *used = calloc(count / 8 + 1, 1);
    if (!used)
        return refuse_memory_for("the gaps", error);
    for (uint64_t i = 0; integer_reach(reader, i); i++) {
        uint64_t place = reader->value.natural - least;
        if (reader->mark != MARK_GAP && place < count)
            used[place / 8] |= 1 << place % 8;
    }
    uint64_t place = 0;
    while (used[place / 8] >> place % 8 & 1)
        place++;
    free(used);
    *dtype = place > last ? DTYPE_I64 : *dtype;
    unused->natural = least + place;
    return reader->status;
}

static enum status marker_find(struct engine *engine, struct reader *reader, struct gaps *gaps, enum dtype *dtype,
                               struct error *error)
{
    gaps->marked = true;
    if (gaps->rule == GAPS_FILTERED)
        return unused_find(reader, dtype, &gaps->marker, error);
    gaps->marker.natural = gaps->op == OP_MIN   ? greatest_of(*dtype)
                           : gaps->op == OP_MAX ? least_of(*dtype)
                                                : gaps->op == OP_PROD;
    array_release(gaps->places); /* of a load that had to start again */
    gaps->places = NULL;
    struct builder builder;
    builder_begin(&builder, engine, &(struct upload_plan){.dtype = DTYPE_BOOL, .count = reader->all->count});
    for (uint64_t i = 0; integer_reach(reader, i); i++)
        reader->status = builder_add(&builder, (union wide){.natural = reader->mark == MARK_GAP}, error);
    return builder_end(&builder, reader->status, &gaps->places, error);
}

static union wide element_of(const struct reader *reader, bool real, union wide marker)
{
    union wide value = reader->value;
    if (reader->mark == MARK_GAP)
        return marker;
    if (!real)
        return value;
    if (reader->mark == MARK_NEGATIVE_ZERO)
        return (union wide){.real = -0.0};
    return (union wide){.real = is_signed(reader->all->dtype) ? (double)value.integer : (double)value.natural};
}

static enum status array_make(struct engine *engine, struct reader *reader, const struct array_options *options,
                              struct array **array, struct error *error)
{
    const bool real = !options->has_dtype && (gaps_spoil(options) || !rounded_find(reader));
    struct upload_plan plan = {real ? DTYPE_F64 : reader->all->dtype, reader->all->count, options->lifetime, 0, NULL};
    if (!real && !gaps_can_be_marked(options))
        return refuse_gaps(reader, options, error);
    if (!real)
        reader->status = marker_find(engine, reader, options->gaps, &plan.dtype, error);
    union wide marker = real ? (union wide){.real = NAN} : options->gaps->marker;
    struct builder builder;
    builder_begin(&builder, engine, &plan);
    for (uint64_t i = 0; integer_reach(reader, i); i++)
        reader->status = builder_add(&builder, element_of(reader, real, marker), error);
    return builder_end(&builder, reader->status, array, error);
}

enum status gaps_fill(struct engine *engine, const struct gapped_integers *integers,
                      const struct array_options *options, struct array **array, struct error *error)
{
    struct reader reader = {integers, integers->values, integers->marks, .end = integers->count, .error = error};
    if (integers->stored_values) {
        if (!(reader.batch = malloc(BATCH_SIZE * (1 + sizeof(union wide)))))
            return refuse_memory_for("the gaps", error);
        reader.marks = (const uint8_t *)reader.batch;
        reader.values = reader.batch + BATCH_SIZE;
        reader.end = 0;
    }
    enum status status = array_make(engine, &reader, options, array, error);
    free(reader.batch);
    return status;
}
