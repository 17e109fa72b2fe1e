/* What both back ends do alike in a top job. */
#ifndef KERNELS_KEYS_TOP_RUN_H
#define KERNELS_KEYS_TOP_RUN_H

#include "kernels/job/top_job.h"
#include "kernels/keys/step_run.h"

/* An element of a piece. The best has the least key, and then the least place. */
struct contender {
    uint64_t key;
    uint32_t place;
};

#define NO_PLACE UINT32_MAX

PORTABLE struct contender contender_none(void)
{
    struct contender none = {UINT64_MAX, NO_PLACE};
    return none;
}

PORTABLE bool contender_precedes(struct contender a, struct contender b)
{
    return (a.key < b.key) | ((a.key == b.key) & (a.place < b.place));
}

/* How an element's bits, moved to the top of a word, become its key. */
struct top_order {
    bool is_float;
    uint64_t largest, flip; /* A greater magnitude is NaN. */
};

PORTABLE struct top_order top_order_of(const struct top_job *job)
{
    const enum dtype dtype = (enum dtype)job->dtype;
    const unsigned exponent_bits = dtype == DTYPE_F64 ? 11 : dtype == DTYPE_F32 || dtype == DTYPE_BF16 ? 8 : 5;
    const uint64_t infinity = SIGN_BIT - (SIGN_BIT >> exponent_bits);
    struct top_order order = {dtype_kind(dtype) == KIND_FLOAT, dtype == DTYPE_F8E4M3 ? UINT64_C(0x7e) << 56 : infinity,
                              (dtype_kind(dtype) == KIND_SIGNED ? SIGN_BIT : 0) ^ (job->smallest ? 0 : UINT64_MAX)};
    return order;
}

PORTABLE bool top_is_nan(struct top_order order, uint64_t bits)
{
    return order.is_float & ((bits & ~SIGN_BIT) > order.largest);
}

/* NaN is the largest, and -0 is 0. */
PORTABLE uint64_t top_key(struct top_order order, uint64_t bits)
{
    const uint64_t rising = top_is_nan(order, bits) ? UINT64_MAX : bits & SIGN_BIT ? 0 - bits : bits | SIGN_BIT;
    return (order.is_float ? rising : bits) ^ order.flip;
}

/* It begins `start` elements into the job's, and `index` into its sequence. */
struct top_piece {
    uint64_t start, index;
    uint32_t length;
};

ON_RANK struct top_piece top_piece_of(const struct top_job *job, uint64_t item)
{
    struct top_piece piece = {0, 0, 0};
    if (job->places) {
        const uint64_t *offsets = (const uint64_t *)job->places + (item - job->start);
        piece.start = offsets[0] - job->first;
        piece.length = (uint32_t)(offsets[1] - offsets[0]);
        return piece;
    }
    const uint64_t sequence = job->stride == 1 ? item : item / job->stride;
    piece.index = (item - sequence * job->stride) * job->width;
    piece.start = sequence * job->length + piece.index - job->first;
    piece.length = (uint32_t)smaller(job->length - piece.index, job->width);
    return piece;
}

/* An element's bits, at the top of a word. */
ON_RANK uint64_t top_bits(const struct top_job *job, uint64_t values, uint64_t at)
{
    uint64_t bits = 0;
    WITH_ELEMENT_TYPE(dtype_bytes((enum dtype)job->dtype),
                      bits = (uint64_t)((const element *)values)[at] << (64 - 8 * sizeof(element)))
    return bits;
}

/* It is empty unless its tile's best reaches the bound. Neighbouring items are of neighbouring tiles. The last tile is
 * the ragged end, which has no best. */
ON_RANK struct top_piece top_span_of(const struct top_job *job, uint64_t item)
{
    const uint64_t tile = item % job->stride, start = tile * job->width + item / job->stride * TOP_SPAN;
    struct top_piece span = {start, start, 0};
    if (tile + 1 < job->stride && ((job->place_nulls && ((const bool *)job->place_nulls)[tile]) ||
                                   top_key(top_order_of(job), top_bits(job, job->places, tile)) > job->bound))
        return span;
    if (start < job->length)
        span.length = (uint32_t)smaller(smaller(job->width, TOP_SPAN), job->length - start);
    return span;
}

ON_RANK bool top_passes(const struct top_job *job, struct top_order order, uint64_t bits, uint64_t from)
{
    return top_key(order, bits) <= job->bound && !(job->omit_nan && top_is_nan(order, bits)) &&
           !(job->from.nulls && ((const bool *)job->from.nulls)[from]);
}

/* Whether one element comes before another, by their keys and then their indices. */
ON_RANK bool top_precedes(const struct top_job *job, uint64_t key, uint64_t from, uint64_t other_key, uint64_t other)
{
    const uint64_t *indices = (const uint64_t *)job->from.indices;
    return key < other_key || (key == other_key && indices[from] < indices[other]);
}

/* Writes the job's element `from`, or a null. */
ON_RANK void top_write(const struct top_job *job, uint64_t to, bool null, uint64_t from, uint64_t index)
{
    if (job->to.values) {
        WITH_ELEMENT_TYPE(dtype_bytes((enum dtype)job->dtype),
                          ((element *)job->to.values)[to] =
                              null ? (element)job->fill : ((const element *)job->from.values)[from])
    }
    if (job->to.indices)
        ((uint64_t *)job->to.indices)[to] = null                ? 0
                                            : job->from.indices ? ((const uint64_t *)job->from.indices)[from]
                                                                : index;
    ((bool *)job->to.nulls)[to] = null;
}

/* Gives whether it wrote a null. */
ON_RANK bool top_take(const struct top_job *job, uint64_t item)
{
    const uint64_t each = job->k * job->width + job->length % job->width;
    const uint64_t sequence = item / each, within = item % each, slot = within / job->width;
    const uint64_t entry = (sequence - job->start / each) * job->stride + slot;
    const bool is_end = slot == job->k;
    bool null = !is_end && (slot >= job->stride || (job->place_nulls && ((const bool *)job->place_nulls)[entry]));
    const uint64_t tile = is_end || null ? job->length / job->width : ((const uint64_t *)job->places)[entry];
    const uint64_t index = tile * job->width + within % job->width, from = sequence * job->length + index - job->first;
    if (!null && from >= job->count)
        return false;
    null = null || (job->from.nulls && ((const bool *)job->from.nulls)[from]) ||
           (job->omit_nan && top_is_nan(top_order_of(job), top_bits(job, job->from.values, from)));
    top_write(job, item - job->start, null, from, index);
    return null;
}

#endif
