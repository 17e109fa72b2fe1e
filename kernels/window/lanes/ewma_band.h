/* A group of lanes carries a weighted mean through the tiles of its band. */
#ifndef KERNELS_WINDOW_LANES_EWMA_BAND_H
#define KERNELS_WINDOW_LANES_EWMA_BAND_H

#include "kernels/window/lanes/group.h"

/* For any values. Leaves each mean among the results. */
ON_RANK struct ewma ewma_add_each(struct ewma ewma, const struct window_job *job, const struct lane *lane)
{
    const union wide *lead = lane_buffer(lane, BUFFER_LEAD);
    ROLLED
    for (int i = 0; i < WINDOW_RUN; i++) {
        if (mask_has(lane->lead_kept, i))
            ewma_add(&ewma, lead[i].real, job);
        lane_buffer(lane, BUFFER_RESULTS)[i].real = canonical(ewma.weight > 0 ? ewma.mean : NAN);
    }
    return ewma;
}

/* The weighted deviations from the run's last value. That weighs most, so little cancels. */
TYPED double run_weigh(const struct window_job *job, const VALUE *values)
{
    double deviations = 0;
    FOR_RUN (i, WINDOW_RUN)
        deviations = multiply_add(deviations, job->decay, (double)values[i] - (double)values[WINDOW_RUN - 1]);
    return deviations;
}

/* A whole run of finite values needs one division. */
TYPED struct ewma ewma_of_run(const struct window_job *job, const struct lane *lane, const VALUE *values)
{
    const double mean = (double)values[WINDOW_RUN - 1] + run_weigh(job, values) / job->run_weight;
    struct ewma ewma = {mean, job->run_weight, WINDOW_RUN, 0};
    if (lane->lead_kept == mask_below(WINDOW_RUN) && is_finite(ewma.mean))
        return ewma;
    ewma_init(&ewma);
    return ewma_add_each(ewma, job, lane);
}

/* A weight that has stopped growing gives every value the same share. */
ON_RANK void ewma_results(struct ewma ewma, const struct window_job *job, const struct lane *lane)
{
    const union wide *lead = lane_buffer(lane, BUFFER_LEAD);
    union wide *results = lane_buffer(lane, BUFFER_RESULTS);
    double mean = ewma.mean, earlier = ewma.weight * job->decay, share = earlier / (earlier + 1);
    if (fabs(earlier + 1 - ewma.weight) <= 0x1p-49 * ewma.weight) {
        double values[WINDOW_RUN];
        FOR_RUN (i, WINDOW_RUN)
            values[i] = lead[i].real;
        FOR_RUN (i, WINDOW_RUN)
            results[i].real = mean = multiply_add(mean - values[i], share, values[i]);
    } else {
        FOR_SLOTS (i, 0, WINDOW_RUN) {
            results[i].real = mean = multiply_add(mean - lead[i].real, share, lead[i].real);
            earlier = multiply_add(earlier, job->decay, job->decay);
            share = earlier / (earlier + 1);
        }
    }
    if (lane->lead_kept != mask_below(WINDOW_RUN) || ewma.gap > 0 || !is_finite(mean))
        ewma_add_each(ewma, job, lane);
}

/* Leaves in `ends` the tile's mean after each lane's run. */
TYPED void ewma_tile(struct window_record *ends, const struct window_job *job, const struct lane_group *group,
                     const struct window_record *carry, VALUE type)
{
    struct lane *lanes = group->lanes;
    (void)type;
    lanes_fetch(job, lanes, BUFFER_LEAD);
    runs_await();
    FOR_GROUP (l, job) {
        VALUE values[WINDOW_RUN];
        lane_keep(&lanes[l], BUFFER_LEAD, values, lane_values(job, &lanes[l], BUFFER_LEAD, values, WINDOW_EWMA));
        ends[l].used = 0;
        ends[l].ewma = ewma_of_run(job, &lanes[l], values);
    }
    records_scan(ends, false, job, WINDOW_EWMA);
    FOR_GROUP (l, job) {
        struct ewma whole = carry->ewma;
        ewma_merge(&whole, &ends[l].ewma, job);
        ends[l].ewma = whole;
    }
    if (job->phase == WINDOW_RESULTS)
        FOR_GROUP (l, job) {
            struct window_record before;
            record_fetch(&before, ends, (lanes[l].index - 1) & (job->lanes - 1), job, WINDOW_EWMA);
            ewma_results(lanes[l].index > 0 ? before.ewma : carry->ewma, job, &lanes[l]);
            lane_write(job, &lanes[l], ~lanes[l].lead_kept, group->error_flags);
        }
}

ON_RANK void lanes_advance(const struct window_job *job, struct lane *lanes, uint64_t rows)
{
    FOR_GROUP (l, job) {
        lanes[l].first += rows * job->inner;
        lane_move(job, &lanes[l], lanes[l].row + (int64_t)rows);
    }
}

/* Of a lane's runs so far, the weighted deviations from their last value. */
struct lane_total {
    double last, deviations;
};

/* False if the run is not whole and finite. No band needs the total of a slab's last, which is 0 from where it ends. */
TYPED bool lane_total_add(struct lane_total *total, double weight, double tile_decay, const struct window_job *job,
                          const struct lane *lane, VALUE type)
{
    VALUE values[WINDOW_RUN];
    const run_mask kept = lane_read(job, lane, BUFFER_LEAD, values, WINDOW_EWMA);
    const double last = (double)values[WINDOW_RUN - 1];
    const double earlier = multiply_add(total->last - last, weight, total->deviations);
    const bool has_ended = lane->present != mask_below(WINDOW_RUN);
    (void)type;
    total->last = has_ended ? 0 : last;
    total->deviations = has_ended ? 0 : multiply_add(earlier, tile_decay, run_weigh(job, values));
    return has_ended || (kept == lane->present && is_finite(total->deviations));
}

/* With no gaps, each lane totals its own runs of all the band's tiles, and the lanes meet only once. */
TYPED bool ewma_plain_total(const struct window_job *job, const struct lane_group *group, VALUE type)
{
    const double tile_decay = exp(tile_rows(job) * job->log_decay);
    double weight = 0;
    struct lane_total totals[HELD_LANES] = {{0, 0}};
    struct window_record ends[HELD_LANES];
    ROLLED
    for (uint64_t row = job->skipped_rows, step = row; row < job->band_rows; row += step = tile_rows(job)) {
        bool is_plain = true;
        lanes_advance(job, group->lanes, step);
        lanes_fetch(job, group->lanes, BUFFER_LEAD);
        runs_await();
        FOR_GROUP (l, job)
            is_plain &= lane_total_add(&totals[l], weight, tile_decay, job, &group->lanes[l], type);
        if (lanes_any(!is_plain))
            return false;
        weight = multiply_add(weight, tile_decay, job->run_weight);
    }
    FOR_GROUP (l, job) {
        const struct ewma ewma = {totals[l].last + totals[l].deviations / weight, weight, WINDOW_RUN, 0};
        ends[l].used = 0;
        ends[l].ewma = ewma;
    }
    records_scan(ends, false, job, WINDOW_EWMA);
    FOR_GROUP (l, job) {
        ends[l].ewma.rows = (double)(int64_t)job->band_rows;
        total_store(job, group, &group->lanes[l], &ends[l], WINDOW_EWMA);
    }
    return true;
}

/* A value that is not finite counts for ever, so totals that skipped rows are then unproved. */
TYPED void ewma_band(const struct window_job *job, const struct lane_group *group, VALUE type)
{
    const uint64_t skipped = job->phase == WINDOW_TOTALS ? job->skipped_rows : 0;
    struct window_record carry, ends[HELD_LANES];
    if (job->phase == WINDOW_TOTALS) {
        if (ewma_plain_total(job, group, type))
            return;
        lane_group_begin(job, group->lanes, group->index, group->error_flags);
    }
    middle_load(&carry, job, group, WINDOW_EWMA);
    carry.ewma.gap += (double)skipped;
    ROLLED
    for (uint64_t row = skipped, step = skipped; row < job->band_rows; row += step = tile_rows(job)) {
        lanes_advance(job, group->lanes, step);
        ewma_tile(ends, job, group, &carry, type);
        record_fetch(&carry, ends, job->lanes - 1, job, WINDOW_EWMA);
    }
    if (job->phase == WINDOW_TOTALS)
        FOR_GROUP (l, job)
            total_store(job, group, &group->lanes[l], &carry, WINDOW_EWMA);
    group->error_flags->unproved |= job->skipped_rows > 0 && !is_finite(carry.ewma.mean);
}

#endif
