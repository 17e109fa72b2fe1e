/* A first try at a unit of float sums or of moments. All the lanes of a group share one grid or one shift, so a core
 * is made by plain additions, and no records are merged. */
#ifndef KERNELS_WINDOW_LANES_PLAIN_H
#define KERNELS_WINDOW_LANES_PLAIN_H

#include "kernels/window/lanes/slide_moments.h"
#include "kernels/window/lanes/slide_sums.h"
#include "kernels/window/lanes/take.h"

/* Gives the middle. */
TYPED struct window_record runs_take(struct run_summary *summaries, bool follows, const struct window_job *job,
                                     const struct lane_group *group, VALUE type, enum window_method method)
{
    struct window_record middle;
    const int first = runs_fetch(summaries, follows, job, group, type, method);
    middle_load(&middle, job, group, method);
    runs_await();
    ROLLED
    for (int buffer = first; buffer >= BUFFER_LEAD; buffer--)
        FOR_GROUP (l, job)
            lane_take(&summaries[l], job, &group->lanes[l], buffer, type, method);
    return middle;
}

/* From the sums of each lane's runs, those of its core but for the middle. In WINDOW_TOTALS, those of the leads up to
 * its own. Every other lane's rest goes with its lead or its trail. */
ON_RANK void cores_add(struct lane_sums *cores, struct lane_sums runs[][BUFFER_SPARE], const struct window_job *job)
{
    struct lane_sums before[HELD_LANES], after[HELD_LANES];
    FOR_GROUP (l, job) {
        before[l] = lane_sums_add(runs[l][BUFFER_LEAD], runs[l][BUFFER_REST]);
        after[l] = lane_sums_add(runs[l][BUFFER_TRAIL], runs[l][BUFFER_REST]);
    }
    others_sum(before, false, job);
    if (job->phase == WINDOW_TOTALS) {
        FOR_GROUP (l, job)
            cores[l] = lane_sums_add(before[l], runs[l][BUFFER_LEAD]);
        return;
    }
    others_sum(after, true, job);
    FOR_GROUP (l, job)
        cores[l] = lane_sums_add(lane_sums_add(before[l], after[l]), runs[l][BUFFER_REST]);
}

/* ---- Float sums ---- */

/* Floats of nearby exponents add exactly as doubles, so only their total need be cut. */
ON_RANK struct lane_sums run_parts(const struct lane *lane, int buffer, double anchor, bool is_narrow)
{
    const union wide *run = lane_buffer(lane, buffer);
    double upper = 0, lower = 0;
    if (is_narrow && lane->exponents.greatest - lane->exponents.least <= 29 - GRID_BITS) {
        FOR_RUN_SUMMING (i, WINDOW_RUN, lower)
            lower += run_term(run, i, true);
        upper = anchor_cut(anchor, lower).high;
        lower -= upper;
    } else {
        FOR_RUN_SUMMING (i, WINDOW_RUN, upper, lower) {
            const struct pair parts = anchor_cut(anchor, run_term(run, i, is_narrow));
            upper += parts.high;
            lower += parts.low;
        }
    }
    const struct lane_sums sums = {upper, lower, (unsigned)mask_count(lane_kept(lane, buffer))};
    return sums;
}

/* A trail that was the last unit's lead has been summed already, if the grid is the same. */
ON_RANK void lane_parts(struct lane_sums *runs, struct run_summary *summary, bool follows, const struct window_job *job,
                        const struct lane *lane, double anchor, bool is_narrow)
{
    const bool has_trail = first_buffer(job) >= BUFFER_TRAIL && lane->trail_kept;
    runs[BUFFER_REST] = first_buffer(job) == BUFFER_REST ? run_parts(lane, BUFFER_REST, anchor, is_narrow) : no_sums();
    runs[BUFFER_TRAIL] = !has_trail                             ? no_sums()
                         : follows && summary->anchor == anchor ? summary->parts
                                                                : run_parts(lane, BUFFER_TRAIL, anchor, is_narrow);
    runs[BUFFER_LEAD] = summary->parts = run_parts(lane, BUFFER_LEAD, anchor, is_narrow);
    summary->anchor = anchor;
}

ON_RANK run_mask lane_plain_sums(const struct window_job *job, const struct lane_group *group, const struct lane *lane,
                                 struct grid_sum sum, uint64_t in_core, enum window_method method)
{
    if (job->phase == WINDOW_TOTALS) {
        struct window_record total;
        const struct certified_sum exact = {sum.upper, sum.lower, 0};
        total.used = in_core;
        total.sum.real = exact;
        total_store(job, group, lane, &total, method);
        return sum.anchor == 0 || sum.slack != 0;
    }
    const struct slide slide = lane_slide(job, lane, method);
    const run_mask nulls = slide_nulls(&slide, in_core, job->least), wanted = lane->present & ~nulls;
    const run_mask left = wanted ? slide_real_sums(&slide, job, sum, in_core) & wanted : 0;
    lane_write(job, lane, nulls, group->error_flags);
    return left;
}

/* False if any result is left to be made. */
TYPED bool plain_sums_run(struct run_summary *summaries, bool follows, const struct window_job *job,
                          const struct lane_group *group, VALUE type, enum window_method method)
{
    const struct window_record middle = runs_take(summaries, follows, job, group, type, method);
    struct exponents exponents = group->lanes->exponents;
    FOR_GROUP (l, job)
        exponents = exponents_merge(exponents, group->lanes[l].exponents);
    const struct grid_sum grid = grid_sum_begin(middle.sum.real, exponents_of_all(exponents),
                                                GRID_BITS + (int)word_bit_length(job->lanes), method_is_narrow(method));
    if (lanes_any(grid_sum_fails(grid)))
        return false;
    struct lane_sums runs[HELD_LANES][BUFFER_SPARE], cores[HELD_LANES];
    FOR_GROUP (l, job)
        lane_parts(runs[l], &summaries[l], follows, job, &group->lanes[l], grid.anchor, method_is_narrow(method));
    cores_add(cores, runs, job);
    run_mask left = 0;
    FOR_GROUP (l, job) {
        const struct lane_sums parts = lane_sums_add(cores[l], runs[l][BUFFER_TRAIL]);
        const struct grid_sum sum = {grid.anchor, grid.upper + parts.first, grid.lower + parts.second, grid.slack};
        left |= lane_plain_sums(job, group, &group->lanes[l], sum, middle.used + cores[l].used, method);
    }
    return !lanes_any(left != 0);
}

/* ---- Moments ---- */

/* A value that all the group's windows hold, unless there is none in its first lane. */
ON_RANK bool shift_find(union wide *shift, const struct window_job *job, const struct lane *lane)
{
    const bool in_rest = first_buffer(job) == BUFFER_REST && lane->rest_kept;
    const union wide value =
        in_rest ? lane_buffer(lane, BUFFER_REST)[mask_first(lane->rest_kept)] : *lane_buffer(lane, BUFFER_LEAD);
    shift->natural = first_lane_word(value.natural, job);
    return first_lane_word(in_rest || mask_has(lane->lead_kept, 0), job);
}

/* The values that are not kept become the shift. */
ON_RANK struct lane_sums run_deviations(const struct lane *lane, int buffer, enum kind kind, union wide shift)
{
    union wide *run = lane_buffer(lane, buffer);
    const run_mask kept = lane_kept(lane, buffer);
    double first = 0, second = 0;
    if (kept != mask_below(WINDOW_RUN))
        FOR_RUN (i, WINDOW_RUN)
            if (!mask_has(kept, i))
                run[i] = shift;
    FOR_RUN_SUMMING (i, WINDOW_RUN, first, second) {
        const double deviation = wide_difference(kind, run[i], shift);
        first += deviation;
        second = multiply_add(deviation, deviation, second);
    }
    struct deviations sums = {first, second};
    if (kept && second < LEAST_SQUARES) {
        sums.first = sums.second = 0;
        FOR_SLOTS (i, 0, WINDOW_RUN)
            deviations_add(&sums, kind, run[i], shift, true, ANY_VALUES);
    }
    const struct lane_sums all = {sums.first, sums.second, (unsigned)mask_count(kept)};
    return all;
}

/* False unless the record needs no scale, and its shift is a good one. */
ON_RANK bool plain_record(struct window_record *record, struct shifted_sums shifted, enum kind kind)
{
    const double second = shifted.sums.second;
    const struct moments moments = {
        shifted.shift, pair_of(shifted.sums.first), pair_of(second), (double)(int64_t)shifted.used, 1, 0};
    record->used = shifted.used;
    record->moments = moments;
    const bool is_in_range = kind != KIND_FLOAT || (second > 0x1p-700 && fabs(shifted.shift.real) < 0x1p390);
    return is_in_range && second < 0x1p700 && !moments_are_off_centre(&moments);
}

ON_RANK run_mask lane_plain_moments(const struct window_job *job, const struct lane_group *group,
                                    const struct lane *lane, struct shifted_sums core, bool has_shift,
                                    enum window_method method)
{
    if (job->phase == WINDOW_TOTALS) {
        struct window_record total;
        const bool is_good = plain_record(&total, core, method_mode(method).kind) && has_shift;
        total_store(job, group, lane, &total, method);
        return !is_good && lane->index == job->lanes - 1;
    }
    const struct slide slide = lane_slide(job, lane, method);
    const run_mask nulls = slide_nulls(&slide, core.used, job->least), wanted = lane->present & ~nulls;
    const run_mask left = wanted && has_shift
                              ? slide_moments(&slide, job, method_mode(method).kind, core, core.used > 0) & wanted
                              : wanted;
    lane_write(job, lane, nulls, group->error_flags);
    return left;
}

/* Gives each lane the mask of the results that are left to be made. False if there are any. */
TYPED bool plain_moments_run(run_mask *left, struct run_summary *summaries, bool follows, const struct window_job *job,
                             const struct lane_group *group, VALUE type, enum window_method method)
{
    const enum kind kind = method_mode(method).kind;
    const struct window_record record = runs_take(summaries, follows, job, group, type, method);
    struct shifted_sums middle = shifted_sums_of(&record, kind);
    union wide value;
    const bool has_shift = shift_find(&value, job, group->lanes) || middle.used > 0;
    middle.shift = middle.used > 0 ? middle.shift : value;
    struct lane_sums runs[HELD_LANES][BUFFER_SPARE], cores[HELD_LANES];
    FOR_GROUP (l, job)
        FOR_RUN (buffer, BUFFER_SPARE)
            runs[l][buffer] =
                buffer <= first_buffer(job) ? run_deviations(&group->lanes[l], buffer, kind, middle.shift) : no_sums();
    cores_add(cores, runs, job);
    run_mask any = 0;
    FOR_GROUP (l, job) {
        const struct shifted_sums core = {middle.shift,
                                          {middle.sums.first + cores[l].first, middle.sums.second + cores[l].second},
                                          middle.used + cores[l].used};
        any |= left[l] = lane_plain_moments(job, group, &group->lanes[l], core, has_shift, method);
    }
    return !lanes_any(any != 0);
}

#endif
