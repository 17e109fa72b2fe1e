/* How stored elements become the values of a method. So that few types need code, a u64 is lowered by 2^63 for a sum,
 * and an extreme is the least of signed keys. */
#ifndef KERNELS_WINDOW_LANES_VALUES_H
#define KERNELS_WINDOW_LANES_VALUES_H

#include "kernels/window/lanes/lane.h"

#define GREATEST_KEY ((VALUE)(INT64_MAX >> (64 - 8 * sizeof(VALUE))))

/* It is its own inverse. */
TYPED uint64_t negative_flipped(VALUE bits, const struct key_format *format)
{
    return (uint64_t)bits ^ ((uint64_t)(VALUE)((int64_t)bits >> 63) & format->negative_flip);
}

/* Gives the mask of the NaNs if the job omits them. */
TYPED run_mask run_keys(const struct window_job *job, const slot_word *bits, VALUE *keys, enum window_method method)
{
    const struct key_format *format = &job->keys;
    FOR_RUN (i, WINDOW_RUN) {
        const VALUE top = (VALUE)(method == WINDOW_EXTREME ? bits[i] : bits[i] * format->scale);
        keys[i] = (VALUE)((negative_flipped(top, format) ^ format->turn) + format->offset);
    }
    run_mask nans = 0;
    if (job->omit_nan)
        FOR_RUN (i, WINDOW_RUN)
            nans |= (run_mask)(keys[i] < (VALUE)format->least_number) << i;
    return nans;
}

/* The bits above the element's own may be any. */
TYPED result_word key_element(const struct window_job *job, VALUE key)
{
    const struct key_format *format = &job->keys;
    const uint64_t top = negative_flipped((VALUE)(((uint64_t)key - format->offset) ^ format->turn), format);
    const result_word element =
        (result_word)(sizeof(VALUE) == 4 ? (uint32_t)top >> (32 - 8 * job->element_bytes) : top);
    return key < (VALUE)format->least_number ? (result_word)job->null_bits : element;
}

/* Each size is read on its own way, which spares a GPU the moves between them. */
TYPED void run_floats(const struct window_job *job, struct run_place place, const struct lane *lane, int buffer,
                      VALUE *values)
{
    const enum dtype dtype = (enum dtype)job->dtype;
    slot_word bits[WINDOW_RUN];
    if (sizeof(VALUE) == 8 && dtype == DTYPE_F64) {
        run_read(job, place, lane, buffer, sizeof(double), bits);
        FOR_RUN (i, WINDOW_RUN)
            values[i] = (VALUE)double_of(bits[i]);
    } else if (dtype == DTYPE_F32) {
        run_read(job, place, lane, buffer, sizeof(float), bits);
        FOR_RUN (i, WINDOW_RUN) {
            const uint32_t word = (uint32_t)bits[i];
            float single;
            memcpy(&single, &word, sizeof single);
            values[i] = (VALUE)single;
        }
    } else {
        run_read(job, place, lane, buffer, job->element_bytes == 1 ? 1 : 2, bits);
        if (dtype == DTYPE_F8E4M3)
            FOR_RUN (i, WINDOW_RUN)
                values[i] = (VALUE)widen_f8e4m3((uint8_t)bits[i]);
        else
            FOR_RUN (i, WINDOW_RUN)
                values[i] =
                    (VALUE)widen_short_float((uint16_t)(bits[i] << (dtype == DTYPE_F8E5M2 ? 8 : 0)),
                                             dtype == DTYPE_BF16 ? 7 : 10, dtype == DTYPE_BF16 ? 0x1p896 : 0x1p1008);
    }
}

TYPED void run_integers(enum dtype dtype, const slot_word *bits, VALUE *values)
{
    const unsigned extended = dtype_kind(dtype) == KIND_SIGNED ? 64 - 8 * dtype_bytes(dtype) : 0;
    if (dtype == DTYPE_U64)
        FOR_RUN (i, WINDOW_RUN)
            values[i] = (VALUE)(VALUE_IS_FLOAT ? bits[i] : bits[i] ^ SIGN_BIT);
    else
        FOR_RUN (i, WINDOW_RUN)
            values[i] = (VALUE)((int64_t)((uint64_t)bits[i] << extended) >> extended);
}

ON_RANK run_mask run_nulls(const struct window_job *job, struct run_place place)
{
    run_mask nulls = 0;
    if (place.array->nulls)
        FOR_SLOTS (i, 0, WINDOW_RUN)
            if (mask_has(place.present, i))
                nulls |= (run_mask)((const uint8_t *)place.array->nulls)[place.first + (unsigned)i * job->inner] << i;
    return nulls;
}

/* What stands for a value that does not count. */
#define BLANK_VALUE(method) (method_has_extreme(method) || (method) == WINDOW_COUNT ? GREATEST_KEY : (VALUE)0)

/* Gives the mask of the values that count. An ewma sees every NaN. */
TYPED run_mask lane_read(const struct window_job *job, const struct lane *lane, int buffer, VALUE *values,
                         enum window_method method)
{
    const struct run_place place = lane_source(job, lane, buffer);
    const enum dtype dtype = (enum dtype)job->dtype;
    const bool has_keys = method_has_extreme(method) || method == WINDOW_COUNT;
    run_mask kept = place.present & ~run_nulls(job, place);
    if (VALUE_IS_FLOAT && (method != WINDOW_EWMA || dtype_kind(dtype) == KIND_FLOAT)) {
        run_floats(job, place, lane, buffer, values);
    } else {
        slot_word bits[WINDOW_RUN];
        run_read(job, place, lane, buffer, method == WINDOW_EXTREME ? sizeof *bits : job->element_bytes, bits);
        if (has_keys)
            kept &= ~run_keys(job, bits, values, method);
        else
            run_integers(method == WINDOW_SHIFT ? DTYPE_I64 : dtype, bits, values);
    }
    if (VALUE_IS_FLOAT && method != WINDOW_EWMA && job->omit_nan)
        FOR_RUN (i, WINDOW_RUN)
            kept &= ~((run_mask)is_nan((double)values[i]) << i);
    return kept;
}

/* As lane_read, and makes the other values change nothing. */
TYPED run_mask lane_values(const struct window_job *job, const struct lane *lane, int buffer, VALUE *values,
                           enum window_method method)
{
    const run_mask kept = lane_read(job, lane, buffer, values, method);
    /* To go round this for doubles, a GPU would move each of them twice. */
    if ((HELD_LANES == 1 && VALUE_IS_FLOAT && sizeof(VALUE) == 8) || kept != mask_below(WINDOW_RUN))
        FOR_RUN (i, WINDOW_RUN)
            values[i] = mask_has(kept, i) ? values[i] : BLANK_VALUE(method);
    return kept;
}

TYPED void lane_keep(struct lane *lane, int buffer, const VALUE *values, run_mask kept)
{
    VALUE *slots = (VALUE *)lane_words(lane, buffer);
    FOR_RUN (i, WINDOW_RUN)
        slots[i] = values[i];
    lane->lead_kept = buffer == BUFFER_LEAD ? kept : lane->lead_kept;
    lane->trail_kept = buffer == BUFFER_TRAIL ? kept : lane->trail_kept;
    lane->rest_kept = buffer == BUFFER_REST ? kept : lane->rest_kept;
}

/* The values that are not kept change nothing, so only the moments need to know them. */
TYPED void values_record(struct window_record *record, VALUE *values, run_mask kept, enum window_method method)
{
    struct run run;
    run.length = WINDOW_RUN;
    run.count = method_has_moments(method) ? mask_count(kept) : WINDOW_RUN;
#ifdef __CUDACC__
    run.kept = kept;
#else
    if (run.count != WINDOW_RUN)
        FOR_RUN (i, WINDOW_RUN)
            run.kept[i] = mask_has(kept, i);
#endif
    window_record_of(record, values, &run, mask_count(kept), method);
}

#endif
