/* A group of lanes at its unit: its reads, its writes, and its use of the table. */
#ifndef KERNELS_WINDOW_LANES_GROUP_H
#define KERNELS_WINDOW_LANES_GROUP_H

#include "kernels/window/lanes/values.h"

struct lane_group {
    struct lane *lanes; /* those that this thread holds */
    uint64_t index;     /* of the unit, in the job */
    struct error_flags *error_flags;
};

/* The lanes have their indices and slots. On a GPU the unit may be past the job's last. */
ON_RANK struct lane_group lane_group_begin(const struct window_job *job, struct lane *lanes, uint64_t index,
                                           struct error_flags *error_flags)
{
    const bool is_flat = job->outer == 1 && job->inner == 1;
    struct window_unit unit = {0, job->first_unit + index, 0};
    if (!is_flat)
        unit = window_unit_at(job, job->first_unit + index, job->bands);
    const struct row_range rows = band_row_range(job, unit.band);
    FOR_GROUP (l, job) {
        struct lane *lane = &lanes[l];
        const uint64_t row = rows.start + (uint64_t)lane->index * WINDOW_RUN;
        lane->first = is_flat ? row : window_unit_origin(job, unit) + row * job->inner;
        lane->rows = index < job->units ? (int64_t)job->length : 0;
        lane_move(job, lane, (int64_t)row);
        if (row + WINDOW_RUN > rows.stop) {
            const run_mask in_band = mask_below((int64_t)(rows.stop - row));
            lane->lead_kept = lane->present &= in_band;
            lane->trail_kept &= in_band;
        }
    }
    const struct lane_group group = {lanes, index, error_flags};
    return group;
}

ON_RANK void lanes_fetch(const struct window_job *job, const struct lane *lanes, int buffer)
{
    FOR_GROUP (l, job)
        run_fetch(job, lane_source(job, &lanes[l], buffer), &lanes[l], buffer);
}

ON_RANK void lane_write(const struct window_job *job, const struct lane *lane, run_mask nulls,
                        struct error_flags *error_flags)
{
    const struct run_place place = lane_place(lane, &job->results, lane->present);
    nulls &= place.present;
    if (nulls) {
        error_flags->first_null[0] = 0;
        FOR_RUN (i, WINDOW_RUN)
            if (mask_has(nulls, i))
                lane->results[i] = (result_word)job->null_bits;
    }
    run_write(job, place, lane, nulls);
}

/* Writes some f64 results over those that were written. */
ON_RANK void results_replace(const struct window_job *job, const struct lane *lane, run_mask replaced)
{
    uint64_t *to = (uint64_t *)job->results.values + lane_place(lane, &job->results, replaced).first;
    ROLLED
    for (; replaced; replaced &= replaced - 1)
        to[(unsigned)mask_first(replaced) * job->inner] = lane->results[mask_first(replaced)];
}

/* The last lane's record is the unit's. */
ON_RANK void total_store(const struct window_job *job, const struct lane_group *group, const struct lane *lane,
                         const struct window_record *record, enum window_method method)
{
    if (lane->index == job->lanes - 1 && group->index < job->units)
        window_record_store(record, unit_record(job, group->index), method);
}

ON_RANK void middle_load(struct window_record *middle, const struct window_job *job, const struct lane_group *group,
                         enum window_method method)
{
    window_record_init(middle, method);
    if (job->phase == WINDOW_RESULTS && job->levels > 0 && group->index < job->units)
        window_record_load(middle, unit_record(job, group->index), method);
}

/* One thread makes a record of the table's next level, or a middle. */
ON_RANK void table_record_make(const struct window_job *job, uint64_t index, enum window_method method)
{
    struct table_walk walk = table_walk_begin(job, index);
    struct window_record total, earlier;
    memset(&earlier, 0, sizeof earlier);
    window_record_init(&total, method);
    while (walk.left.start < walk.left.stop) {
        const struct table_run run = table_walk_next(job, &walk);
        ROLLED
        for (unsigned i = 0; i < run.count; i++) {
            window_record_load(&earlier, table_run_record(job, run, i), method);
            window_record_merge(&earlier, &total, job, method);
            total = earlier;
        }
    }
    window_record_store(&total, walk.made, method);
}

#endif
