/* A lane's variances. Nothing is subtracted: the trail is summed from its end, and the lead from its start. */
#ifndef KERNELS_WINDOW_LANES_SLIDE_MOMENTS_H
#define KERNELS_WINDOW_LANES_SLIDE_MOMENTS_H

#include "kernels/window/lanes/slide.h"

/* Stands for a square that may have underflowed, so that only equal values give 0. */
#define LEAST_SQUARE 0x1p-1000
/* A sum of squares outside these needs a scale, unless it is 0. */
#define LEAST_SQUARES 0x1p-800
#define MOST_SQUARES 0x1p900

struct deviations {
    double first, second;
};

/* What a block's windows may have. Each way gives the same bits for a window that the one before it suits. */
enum block_values { ORDINARY_VALUES, ANY_VALUES, ANY_VALUES_OR_GAPS };

ON_RANK void deviations_add(struct deviations *sums, enum kind kind, union wide value, union wide shift, bool kept,
                            enum block_values has)
{
    const double deviation = kept || has != ANY_VALUES_OR_GAPS ? wide_difference(kind, value, shift) : 0;
    sums->first += deviation;
    sums->second = multiply_add(deviation, deviation, sums->second);
    if (has != ORDINARY_VALUES && deviation != 0 && sums->second == 0)
        sums->second = LEAST_SQUARE;
}

/* From the lead's sums, and the trail's that wait in slot i. Gives the result's bit if it is left out. */
ON_RANK run_mask slide_variance(const struct slide *slide, int i, struct deviations sums, double count, double divisor,
                                double inverse, enum block_values has)
{
    const double first = sums.first + slide->results[i].real, second = sums.second + slide->spare[i].real;
    const double squares = second * count, spread = multiply_add(-first, first, squares), rough = spread * inverse;
    const double variance = fma(fma(-rough, divisor, spread), inverse, rough);
    const bool is_beyond = (second > MOST_SQUARES) | ((second > 0) & (second < LEAST_SQUARES));
    slide->results[i].real = has == ORDINARY_VALUES ? variance : canonical(variance);
    return (run_mask)((80 * spread < squares) | (has != ORDINARY_VALUES && is_beyond)) << i;
}

struct moments_block {
    int start, stop;
    union wide shift;
    /* Of the core. Afterwards `second` is that of all the block's values, if they have no gaps. */
    struct deviations sums;
    uint64_t used; /* by the window before the first */
};

/* The deviations are from a value that every window of the block holds, or from one near the core's mean, so little
 * cancels. Whether a result is left out depends on its own window alone. */
ON_RANK run_mask slide_block_moments(const struct slide *slide, const struct window_job *job, enum kind kind,
                                     struct moments_block *block, enum block_values has)
{
    struct deviations sums = {0, 0};
    FOR_SLOTS (turn, 1, slide->block + 1) {
        const int i = block->start + slide->block - turn;
        slide->results[i].real = block->sums.first;
        slide->spare[i].real = block->sums.second;
        deviations_add(&block->sums, kind, slide->trail[i], block->shift, mask_has(slide->trail_kept, i), has);
    }
    run_mask left = 0;
    double count = (double)(int64_t)block->used, divisor = count * (count - (double)job->ddof), inverse = 1 / divisor;
    if (has != ANY_VALUES_OR_GAPS) {
        FOR_SLOTS (i, block->start, block->stop) {
            deviations_add(&sums, kind, slide->lead[i], block->shift, true, has);
            left |= slide_variance(slide, i, sums, count, divisor, inverse, has);
        }
        block->sums.second += sums.second;
        return left;
    }
    ROLLED
    for (int i = block->start; i < block->stop; i++) {
        deviations_add(&sums, kind, slide->lead[i], block->shift, mask_has(slide->lead_kept, i), has);
        if (mask_has(slide->lead_kept ^ slide->trail_kept, i)) {
            count += slide_gain(slide, i);
            divisor = count * (count - (double)job->ddof);
            inverse = 1 / divisor;
        }
        left |= slide_variance(slide, i, sums, count, divisor, inverse, has);
    }
    return left;
}

/* No square underflows unless both the values and the shift are tiny. Any that is too large shows in the total. */
ON_RANK run_mask slide_whole_block_moments(const struct slide *slide, const struct window_job *job, enum kind kind,
                                           struct moments_block block)
{
    if (job->dtype != DTYPE_F64 || fabs(block.shift.real) > 0x1p-300) {
        struct moments_block tried = block;
        const run_mask left = slide_block_moments(slide, job, kind, &tried, ORDINARY_VALUES);
        if (tried.sums.second <= MOST_SQUARES)
            return left;
    }
    return slide_block_moments(slide, job, kind, &block, ANY_VALUES);
}

/* Moments in plain doubles, with no scale. */
struct shifted_sums {
    union wide shift;
    struct deviations sums;
    uint64_t used;
};

ON_RANK struct shifted_sums shifted_sums_of(const struct window_record *record, enum kind kind)
{
    const struct moments *moments = &record->moments;
    const double second = moments->second.high + moments->second.low;
    const double unscale = double_of(bits_of(0x1p1023) - bits_of(moments->scale));
    const struct shifted_sums shifted = {
        kind == KIND_FLOAT ? wide_of_real(moments->shift.real * unscale) : moments->shift,
        {(moments->first.high + moments->first.low) * unscale,
         moments->special != 0 ? NAN : second * unscale * unscale + (second > 0 ? LEAST_SQUARE : 0)},
        record->used};
    return shifted;
}

/* Gaps that hold the shift, in the same places of the lead and the trail, need no more work than values do. */
ON_RANK run_mask slide_moments(const struct slide *slide, const struct window_job *job, enum kind kind,
                               struct shifted_sums core, bool gaps_hold_shift)
{
    /* With scattered gaps, a warp would take both ways in turn. */
    const bool is_whole = !job->sources[BUFFER_LEAD].nulls && !job->omit_nan && slide_is_level(slide) &&
                          (gaps_hold_shift || slide->lead_kept == mask_below(WINDOW_RUN));
    run_mask left = 0;
    for (int start = 0, stop = (int)job->first_block; start < WINDOW_RUN; start = stop, stop += slide->block) {
        const run_mask rows = mask_below(slide->block) << start;
        struct moments_block block = {start, stop, core.used ? core.shift : slide->lead[start], core.sums,
                                      core.used + (unsigned)mask_count(slide->trail_kept & rows)};
        if (core.used == 0 && !mask_has(slide->lead_kept, start))
            left |= rows & mask_below(stop);
        else if (is_whole)
            left |= slide_whole_block_moments(slide, job, kind, block);
        else
            left |= slide_block_moments(slide, job, kind, &block, ANY_VALUES_OR_GAPS);
    }
    if (job->op == OP_STD)
        FOR_SLOTS (i, 0, WINDOW_RUN)
            slide->results[i].real = canonical(sqrt(slide->results[i].real));
    return left;
}

#endif
