/* How the lanes of a group merge their records. Most methods first try a quicker way that suits ordinary values. */
#pragma once

#include "kernels/cuda/device/shared_tile.cuh"
#include "kernels/window/lanes/unit.h"

ON_RANK void record_fetch(window_record *record, const window_record *records, unsigned index, const window_job *job,
                          window_method method)
{
    uint64_t words[sizeof *record / sizeof(uint64_t)];
    window_record_store(records, words, method);
    FOR_EACH (i, int(window_record_words(method)))
        words[i] = __shfl_sync(ALL_LANES, words[i], (lane_index() & -job->lanes) + index);
    window_record_load(record, words, method);
}

ON_RANK bool lanes_any(bool holds)
{
    return __any_sync(ALL_LANES, holds);
}

ON_RANK exponents exponents_of_all(exponents own)
{
    return {__reduce_min_sync(ALL_LANES, own.least), __reduce_max_sync(ALL_LANES, own.greatest)};
}

ON_RANK uint64_t first_lane_word(uint64_t word, const window_job *job)
{
    return __shfl_sync(ALL_LANES, word, lane_index() & -job->lanes);
}

/* How many of the group's lanes come before this one. */
DEVICE unsigned lanes_before(bool backward, const window_job *job)
{
    return (backward ? ~lane_index() : lane_index()) & (job->lanes - 1);
}

template <typename Value>
DEVICE Value value_before(Value value, unsigned distance, bool backward)
{
    return backward ? __shfl_down_sync(ALL_LANES, value, distance) : __shfl_up_sync(ALL_LANES, value, distance);
}

DEVICE lane_sums sums_before(lane_sums sums, unsigned distance, bool backward)
{
    return {value_before(sums.first, distance, backward), value_before(sums.second, distance, backward),
            value_before(sums.used, distance, backward)};
}

DEVICE lane_sums sums_scan(lane_sums sums, bool backward, const window_job *job)
{
    FOR_EACH (round, 5) {
        if (job->lanes <= 1U << round)
            break;
        const lane_sums other = sums_before(sums, 1 << round, backward);
        if (lanes_before(backward, job) >> round)
            sums = lane_sums_add(sums, other);
    }
    return sums;
}

ON_RANK void others_sum(lane_sums *sums, bool backward, const window_job *job)
{
    const lane_sums others = sums_before(sums_scan(*sums, backward, job), 1, backward);
    *sums = lanes_before(backward, job) > 0 ? others : no_sums();
}

/* About the first lane's shift, since every prefix holds that lane. A lane fails only for what its own prefix holds. */
DEVICE bool scan_about_shift(window_record *scanned, window_record record, bool backward, const window_job *job,
                             kind kind)
{
    moments &own = record.moments;
    const unsigned head = backward ? lane_index() | (job->lanes - 1) : lane_index() & -job->lanes;
    const wide shift = wide_of_bits(__shfl_sync(ALL_LANES, own.shift.natural, head));
    const bool fits = own.count > 0 ? own.scale == 1 && own.special == 0 : lane_index() != head;
    if (own.count > 0)
        moments_move(&own, kind, shift);
    const lane_sums sums = sums_scan(
        {own.first.high + own.first.low, fits ? own.second.high + own.second.low : NAN, unsigned(record.used)},
        backward, job);
    scanned->used = sums.used;
    scanned->moments = {shift, pair_of(sums.first), pair_of(sums.second), double(sums.used), 1, 0};
    return !is_nan(sums.second) && !moments_are_off_centre(&scanned->moments);
}

/* If every run is whole, the rows that a weight decays over double with each round. Equal means stay as they are. */
DEVICE bool scan_whole_runs(ewma *scanned, const window_job *job)
{
    const unsigned before = lane_index() & (job->lanes - 1);
    double total = scanned->mean * scanned->weight, weight = scanned->weight, decay = job->run_decay;
    FOR_EACH (round, 5) {
        const double other_total = __shfl_sync(ALL_LANES, total, lane_index() - (1 << round));
        const double other_weight = __shfl_sync(ALL_LANES, weight, lane_index() - (1 << round));
        const double factor = before >> round ? decay : 0;
        total = fma(other_total, factor, total);
        weight = fma(other_weight, factor, weight);
        decay *= decay;
    }
    const bool is_constant = __all_sync(ALL_LANES, scanned->mean == uniform(scanned->mean));
    if (!__all_sync(ALL_LANES, (scanned->rows == WINDOW_RUN) & is_finite(total)))
        return false;
    *scanned = {is_constant ? scanned->mean : total / weight, weight, double((before + 1) * WINDOW_RUN), 0};
    return true;
}

/* A group has few values, so their count needs only half a word. */
DEVICE void scan_extremes(window_record *record, bool backward, const window_job *job)
{
    const unsigned before = lanes_before(backward, job);
    unsigned used = unsigned(record->used);
    FOR_EACH (round, 5) {
        if (job->lanes <= 1U << round)
            break;
        const unsigned step = before >> round ? 1 << round : 0,
                       from = backward ? lane_index() + step : lane_index() - step;
        const unsigned other_used = __shfl_sync(ALL_LANES, used, from);
        record->extreme.key = smaller(record->extreme.key, __shfl_sync(ALL_LANES, record->extreme.key, from));
        used += step ? other_used : 0;
    }
    record->used = used;
}

DEVICE void scan_by_merges(window_record *records, bool backward, const window_job *job, window_method method)
{
    const unsigned own = lane_index() & (job->lanes - 1);
    ROLLED
    for (unsigned distance = 1; distance < job->lanes; distance *= 2) {
        const unsigned index = backward ? own + distance : own - distance;
        window_record other;
        record_fetch(&other, records, index & (job->lanes - 1), job, method);
        if (index < job->lanes) {
            window_record_merge(&other, records, job, method);
            *records = other;
        }
    }
}

ON_RANK void records_scan(window_record *records, bool backward, const window_job *job, window_method method)
{
    if (method_has_extreme(method)) {
        scan_extremes(records, backward, job);
    } else if (method_has_moments(method)) {
        window_record scanned;
        const bool is_good = scan_about_shift(&scanned, *records, backward, job, method_mode(method).kind);
        if (!__all_sync(ALL_LANES, is_good))
            scan_by_merges(records, backward, job, method);
        if (is_good)
            *records = scanned;
    } else if (method != WINDOW_EWMA || !scan_whole_runs(&records->ewma, job)) {
        scan_by_merges(records, backward, job, method);
    }
}
