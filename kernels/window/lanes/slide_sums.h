/* A lane's float sums and means. Each term is cut at a grid, so that the parts add exactly, and a value that leaves the
 * window can be subtracted. */
#ifndef KERNELS_WINDOW_LANES_SLIDE_SUMS_H
#define KERNELS_WINDOW_LANES_SLIDE_SUMS_H

#include "kernels/window/lanes/slide.h"

enum {
    GRID_BITS = WINDOW_RUN <= 24   ? 5
                : WINDOW_RUN <= 48 ? 6
                                   : 7, /* for the terms of one run */
    LEAST_GRID_EXPONENT = 250,
    GREATEST_GRID_EXPONENT = 2030,
    /* So many values are read before any result is stored, since the compiler cannot tell the buffers apart. */
    SLIDE_BATCH = WINDOW_RUN % 5 == 0 ? 5 : 8,
};

ON_RANK double run_term(const union wide *run, int i, bool is_narrow)
{
    return is_narrow ? (double)((const float *)run)[i] : run[i].real;
}

/* The term's parts above and below the anchor's last place. */
ON_RANK struct pair anchor_cut(double anchor, double term)
{
    const double upper = (term + anchor) - anchor;
    struct pair parts = {upper, term - upper};
    return parts;
}

/* A sum whose upper parts add exactly, and whose lower parts are off by no more than `slack`. A slack that is not
 * finite is the sum itself. The anchor is 0 if no grid suits the terms. */
struct grid_sum {
    double anchor, upper, lower, slack;
};

/* The core's sum, on a grid with room for three quarters of 2^bits more terms of these exponents. */
ON_RANK struct grid_sum grid_sum_begin(struct certified_sum core, struct exponents exponents, int bits, bool is_narrow)
{
    const struct pair total = two_sum(core.high, core.low);
    int greatest = is_finite(core.lost) ? (int)(bits_of(total.high) << 1 >> 53) + 2 - bits : 0;
    greatest = greatest > LEAST_GRID_EXPONENT ? greatest : LEAST_GRID_EXPONENT;
    greatest = greatest > exponents.greatest ? greatest : exponents.greatest;
    const double anchor = double_of((uint64_t)(greatest + bits) << 52 | UINT64_C(1) << 51);
    /* Lower parts add exactly if they are multiples of this one's last place. */
    const double lower_anchor = double_of((uint64_t)(greatest + 2 * bits - 52) << 52 | UINT64_C(1) << 51);
    const struct pair high = anchor_cut(anchor, total.high), middle = anchor_cut(lower_anchor, high.low),
                      low = anchor_cut(lower_anchor, total.low);
    struct grid_sum sum = {anchor, high.high, middle.high + low.high, core.lost + fabs(middle.low) + fabs(low.low)};
    if (greatest - exponents.least > (is_narrow ? 81 : 52) - 2 * bits)
        sum.slack += double_of((uint64_t)(greatest + 3 * bits - 101) << 52);
    if (greatest > GREATEST_GRID_EXPONENT || (is_narrow && exponents.greatest > 1023 + 127))
        sum.anchor = sum.slack = 0;
    sum.slack = is_finite(core.lost) ? sum.slack : core.lost;
    return sum;
}

/* Whether slide_real_sums gives none of its results. */
ON_RANK bool grid_sum_fails(struct grid_sum sum)
{
    return sum.anchor == 0 && !is_nan(sum.slack);
}

/* For an exact sum. The remainder of the first quotient is exact, and so is its own quotient if the mean is a tie. Any
 * other mean lies further from a tie than that can be off. */
ON_RANK double grid_sum_mean(struct grid_sum sum, double count, double inverse)
{
    const double high = sum.upper + sum.lower, low = sum.lower - (high - sum.upper);
    const double first = high * inverse, rest = fma(-first, count, high) + low, second = rest * inverse;
    return first + fma(fma(-second, count, rest), inverse, second);
}

/* Both ends of the slack must round alike. The remainder is below 2^-40 of the anchor, so the margin also covers its
 * errors. */
ON_RANK bool grid_sum_prove(struct grid_sum sum, double count, double inverse, double *mean)
{
    const double margin = 2 * sum.slack + sum.anchor * 0x1p-91;
    const double first = (sum.upper + sum.lower) * inverse, rest = fma(-first, count, sum.upper) + sum.lower;
    *mean = fma(rest + margin, inverse, first);
    return *mean == fma(rest - margin, inverse, first);
}

enum grid_finish { GRID_EXACT_SUM, GRID_EXACT_MEAN, GRID_PROOF };

ON_RANK run_mask slide_on_grid(const struct slide *slide, struct grid_sum sum, double count, enum grid_finish finish,
                               bool count_changes)
{
    const double level_inverse = 1 / count;
    run_mask unproved = 0;
    ROLLED
    for (int start = 0; start < WINDOW_RUN; start += SLIDE_BATCH) {
        double uppers[SLIDE_BATCH], lowers[SLIDE_BATCH], counts[SLIDE_BATCH];
        FOR_RUN (j, SLIDE_BATCH) {
            const struct pair in = anchor_cut(sum.anchor, run_term(slide->lead, start + j, slide->is_narrow)),
                              out = anchor_cut(sum.anchor, run_term(slide->trail, start + j, slide->is_narrow));
            uppers[j] = sum.upper += in.high - out.high;
            lowers[j] = sum.lower += in.low - out.low;
            counts[j] = count = count_changes ? count + slide_gain(slide, start + j) : count;
        }
        FOR_RUN (j, SLIDE_BATCH) {
            const struct grid_sum own = {sum.anchor, uppers[j], lowers[j], sum.slack};
            const double inverse = count_changes ? 1 / counts[j] : level_inverse;
            double result = finish == GRID_EXACT_MEAN ? grid_sum_mean(own, counts[j], inverse) : own.upper + own.lower;
            if (finish == GRID_PROOF)
                unproved |= (run_mask)!grid_sum_prove(own, counts[j], inverse, &result) << (start + j);
            if (j <= (WINDOW_RUN - 1) % SLIDE_BATCH || start + j < WINDOW_RUN)
                slide->results[start + j].real = result;
        }
    }
    return unproved;
}

/* From the sum of the window before the first. */
ON_RANK run_mask slide_real_sums(const struct slide *slide, const struct window_job *job, struct grid_sum sum,
                                 uint64_t in_core)
{
    const bool divides = job->op == OP_MEAN;
    const double count = divides ? (double)(int64_t)(in_core + (unsigned)slide_held(slide)) : 1;
    if (grid_sum_fails(sum))
        return mask_below(WINDOW_RUN);
    if (!is_finite(sum.slack)) {
        FOR_SLOTS (i, 0, WINDOW_RUN)
            slide->results[i].real = canonical(sum.slack);
        return 0;
    }
    if (divides && !slide_is_level(slide))
        return slide_on_grid(slide, sum, count, sum.slack == 0 ? GRID_EXACT_MEAN : GRID_PROOF, true);
    if (sum.slack != 0)
        return slide_on_grid(slide, sum, count, GRID_PROOF, false);
    return divides ? slide_on_grid(slide, sum, count, GRID_EXACT_MEAN, false)
                   : slide_on_grid(slide, sum, count, GRID_EXACT_SUM, false);
}

/* On a grid of the lane's own. */
ON_RANK run_mask slide_real_sums_alone(const struct slide *slide, const struct window_job *job,
                                       const struct window_record *core, struct exponents exponents)
{
    struct grid_sum sum = grid_sum_begin(core->sum.real, exponents, GRID_BITS, slide->is_narrow);
    FOR_SLOTS (i, 0, slide->block) {
        const struct pair parts = anchor_cut(sum.anchor, run_term(slide->trail, i, slide->is_narrow));
        sum.upper += parts.high;
        sum.lower += parts.low;
    }
    return slide_real_sums(slide, job, sum, core->used);
}

#endif
