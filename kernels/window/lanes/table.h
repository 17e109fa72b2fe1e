/* Where units and their records lie. */
#ifndef KERNELS_WINDOW_LANES_TABLE_H
#define KERNELS_WINDOW_LANES_TABLE_H

#include "kernels/window/lanes/window_job.h"

struct window_unit {
    uint64_t slab, band, column;
};

/* Units are counted in C order, as are the records of a level, which has fewer bands. */
PORTABLE struct window_unit window_unit_at(const struct window_job *job, uint64_t index, uint64_t bands)
{
    const uint64_t band = job->inner == 1 ? index : index / job->inner, slab = job->outer == 1 ? 0 : band / bands;
    struct window_unit unit = {slab, band - slab * bands, index - band * job->inner};
    return unit;
}

/* The index of the element in the unit's slab and column, at row 0. */
PORTABLE uint64_t window_unit_origin(const struct window_job *job, struct window_unit unit)
{
    return unit.slab * job->length * job->inner + unit.column;
}

struct row_range {
    uint64_t start, stop;
};

/* They may go past the slab's end. */
PORTABLE struct row_range band_row_range(const struct window_job *job, uint64_t band)
{
    struct row_range rows = {band * job->band_rows, (band + 1) * job->band_rows};
    if (job->period_bands) {
        const uint64_t period = (uint64_t)(int64_t)(((double)(int64_t)band + 0.5) * job->band_share),
                       origin = period * (uint64_t)job->lag;
        rows.start = origin + (band - period * job->period_bands) * job->band_rows;
        rows.stop = smaller(rows.start + job->band_rows, origin + (uint64_t)job->lag);
    }
    return rows;
}

/* How many of a slab's bands start before the row. */
PORTABLE uint64_t bands_before(const struct window_job *job, uint64_t row)
{
    const uint64_t bands = job->period_bands, period = bands ? row / (uint64_t)job->lag : 0;
    return period * bands + divide_up(row - period * (uint64_t)job->lag, job->band_rows);
}

/* The units of a *chain* are so far apart, and each has as its trail the lead of the one before. */
PORTABLE uint64_t chain_stride(const struct window_job *job)
{
    return job->phase == WINDOW_RESULTS && job->period_bands ? job->period_bands * job->inner : job->units;
}

struct table_level {
    uint64_t first; /* of its records, among all */
    uint64_t bands;
};

PORTABLE struct table_level table_level_above(const struct window_job *job, struct table_level level)
{
    struct table_level above = {level.first + job->outer * level.bands * job->inner, level.bands / TABLE_RADIX};
    return above;
}

PORTABLE struct table_level table_level_at(const struct window_job *job, unsigned height)
{
    struct table_level level = {0, job->bands};
    for (; height > 0 && level.bands > 0; height--)
        level = table_level_above(job, level);
    return level;
}

/* In the unit's slab and column. */
PORTABLE uint64_t *table_record(const struct window_job *job, struct table_level level, struct window_unit unit,
                                uint64_t band)
{
    const uint64_t index = level.first + (unit.slab * level.bands + band) * job->inner + unit.column;
    return (uint64_t *)job->table + index * job->record_words;
}

/* Consecutive bands of a level. */
struct band_range {
    uint64_t start, stop;
};

/* A walk through the records that make one of WINDOW_LEVEL or WINDOW_MIDDLES. Each level gives those at the two ends of
 * the range, and the level above has the rest. If the range starts at a slab's first band, the walk goes from its last
 * record to its first. */
struct table_walk {
    struct window_unit unit;
    struct table_level level;
    struct band_range left;
    unsigned levels_above;
    uint64_t *made;
};

/* Consecutive records of one column, from the last. */
struct table_run {
    const uint64_t *last;
    unsigned count;
};

PORTABLE struct table_walk table_walk_begin(const struct window_job *job, uint64_t index)
{
    const bool is_middle = job->phase == WINDOW_MIDDLES;
    const struct table_level level = table_level_at(job, is_middle ? 0 : job->levels - 1U),
                             made = table_level_at(job, job->levels);
    const struct window_unit unit = window_unit_at(job, index, is_middle ? job->bands : made.bands);
    const struct band_range middle = {unit.band - smaller(job->middle_bands, unit.band), unit.band};
    const struct band_range below = {unit.band * TABLE_RADIX, (unit.band + 1) * TABLE_RADIX};
    struct table_walk walk = {unit, level, is_middle ? middle : below, is_middle ? job->levels - 1U : 0,
                              (uint64_t *)job->table + (made.first + index) * job->record_words};
    return walk;
}

/* The walk must have bands left. */
PORTABLE struct table_run table_walk_next(const struct window_job *job, struct table_walk *walk)
{
    struct band_range *left = &walk->left, taken = *left;
    const struct table_level level = walk->level;
    const struct band_range above = {divide_up(left->start, TABLE_RADIX), left->stop / TABLE_RADIX};
    if (walk->levels_above == 0 || above.start >= above.stop) {
        left->stop = left->start;
    } else if (left->stop % TABLE_RADIX > 0) {
        left->stop = taken.start = above.stop * TABLE_RADIX;
    } else {
        taken.stop = above.start * TABLE_RADIX;
        *left = above;
        walk->level = table_level_above(job, level);
        walk->levels_above--;
    }
    struct table_run run = {NULL, (unsigned)(taken.stop - taken.start)};
    run.last = run.count > 0 ? table_record(job, level, walk->unit, taken.stop - 1) : NULL;
    return run;
}

PORTABLE const uint64_t *table_run_record(const struct window_job *job, struct table_run run, unsigned index)
{
    return run.last - index * job->inner * job->record_words;
}

PORTABLE bool phase_is_of_table(const struct window_job *job)
{
    return job->phase == WINDOW_LEVEL || job->phase == WINDOW_MIDDLES;
}

/* Its total or its middle, for the job's unit `index`. */
PORTABLE uint64_t *unit_record(const struct window_job *job, uint64_t index)
{
    return (uint64_t *)job->table + index * job->record_words;
}

#endif
