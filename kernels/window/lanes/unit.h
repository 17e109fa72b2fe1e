/* What a group of lanes does for a unit of windows. The windows that end in a tile share the rows between its trail and
 * itself: the middle, which is whole tiles, and a rest. A lane's core is those, the trail's runs after its own, and the
 * tile's runs before its own. So a result takes the same work whatever the window's length (van Herk's method).
 *
 * The argument `type` only says what VALUE is. */
#ifndef KERNELS_WINDOW_LANES_UNIT_H
#define KERNELS_WINDOW_LANES_UNIT_H

#include "kernels/window/lanes/ewma_band.h"
#include "kernels/window/lanes/plain.h"

/* For a whole run whose first value is a good shift. False for any other. */
TYPED bool whole_run_moments(struct window_record *record, const VALUE *values)
{
    const double shift = (double)values[0];
    double first = 0, second = 0;
    FOR_RUN_SUMMING (i, WINDOW_RUN, first, second) {
        const double deviation = (double)values[i] - shift;
        first += deviation;
        second = multiply_add(deviation, deviation, second);
    }
    const struct shifted_sums shifted = {wide_of_real(shift), {first, second}, WINDOW_RUN};
    return plain_record(record, shifted, KIND_FLOAT);
}

/* Takes in the buffer's run, and gives its record unless no other lane could need that. */
TYPED void run_record(struct window_record *record, struct run_summary *summary, const struct window_job *job,
                      struct lane *lane, int buffer, VALUE type, enum window_method method)
{
    VALUE values[WINDOW_RUN];
    (void)type;
    run_summarise(summary, lane, values, lane_values(job, lane, buffer, values, method), method);
    if (buffer != BUFFER_REST && job->phase == WINDOW_RESULTS)
        lane_keep(lane, buffer, values, summary->kept);
    const run_mask kept = buffer == BUFFER_REST || job->lanes > 1 || job->phase == WINDOW_TOTALS ? summary->kept : 0;
    window_record_init(record, method);
    if (kept && !(method == WINDOW_REAL_MOMENTS && kept == mask_below(WINDOW_RUN) && whole_run_moments(record, values)))
        values_record(record, values, kept, method);
    summary->record = *record;
}

/* In WINDOW_TOTALS, the last lane's core is the lead's record. */
TYPED void cores_make(struct window_record *cores, struct run_summary *summaries, bool follows,
                      const struct window_job *job, const struct lane_group *group, VALUE type,
                      enum window_method method)
{
    struct window_record sides[HELD_LANES];
    const int first_read = runs_fetch(summaries, follows, job, group, type, method);
    FOR_GROUP (l, job) {
        window_record_init(&sides[l], method);
        if (follows && group->lanes[l].trail_kept)
            sides[l] = summaries[l].record;
        middle_load(&cores[l], job, group, method);
    }
    ROLLED
    for (int buffer = first_buffer(job); buffer >= BUFFER_LEAD; buffer--) {
        if (buffer == first_read)
            runs_await();
        if (buffer <= first_read)
            FOR_GROUP (l, job)
                run_record(&sides[l], &summaries[l], job, &group->lanes[l], buffer, type, method);
        if (job->lanes > 1)
            records_scan(sides, buffer == BUFFER_TRAIL, job, method);
        FOR_GROUP (l, job) {
            const unsigned own = group->lanes[l].index;
            const unsigned other = buffer == BUFFER_REST ? job->lanes - 1 : buffer == BUFFER_TRAIL ? own + 1 : own - 1;
            struct window_record side;
            if (job->phase == WINDOW_TOTALS) {
                cores[l] = sides[l];
            } else if (buffer == BUFFER_REST || job->lanes > 1) {
                record_fetch(&side, sides, other & (job->lanes - 1), job, method);
                if (other < job->lanes)
                    window_record_merge(&cores[l], &side, job, method);
            }
        }
    }
}

/* Makes each of these results from a record of its own. */
TYPED void results_remake(const struct slide *slide, const struct window_job *job, const struct window_record *core,
                          run_mask left, struct error_flags *error_flags, VALUE type, enum window_method method)
{
    (void)type;
    ROLLED
    for (; left; left &= left - 1) {
        const int last = mask_first(left), first_block = (int)job->first_block;
        const int start = last < first_block ? 0 : last - (last - first_block) % slide->block;
        const run_mask of_lead = slide->lead_kept & mask_below(last + 1) & ~mask_below(start);
        const run_mask of_trail = slide->trail_kept & mask_below(start + slide->block) & ~mask_below(last + 1);
        VALUE values[WINDOW_RUN];
        FOR_RUN (i, WINDOW_RUN)
            values[i] =
                mask_has(of_lead | of_trail, i) ? ((const VALUE *)(i > last ? slide->trail : slide->lead))[i] : 0;
        struct window_record record;
        values_record(&record, values, of_lead | of_trail, method);
        window_record_merge(&record, core, job, method);
        const struct finishing finishing = window_finishing(job, record.used);
        const struct answer answer = method_sums(method)
                                         ? sum_finish(&record.sum, method_mode(method), finishing)
                                         : moments_finish(&record.moments, method_mode(method), finishing);
        slide->results[last].natural = answer.status == ANSWER_OK ? answer.value.natural : UNPROVED_MARK;
        error_flags->unproved |= answer.status != ANSWER_OK;
    }
}

/* A variance that the first try made stays, or its last bits would depend on values outside its window. So only those
 * that were `left` are replaced. */
TYPED void lane_results(const struct window_job *job, const struct lane *lane, const struct window_record *core,
                        run_mask left, struct error_flags *error_flags, VALUE type, enum window_method method)
{
    const struct slide slide = lane_slide(job, lane, method);
    const struct run_place place = lane_place(lane, &job->results, lane->present);
    const run_mask nulls = slide_nulls(&slide, core->used, job->least), wanted = place.present & ~nulls & left;
    const enum kind kind = method_mode(method).kind;
    if (!wanted) {
        /* A null's value is set as it is written. */
    } else if (method == WINDOW_COUNT) {
        slide_counts(&slide, core->used);
    } else if (method_has_extreme(method)) {
        slide_extremes(&slide, job, &core->extreme, type);
    } else if (method == WINDOW_INTEGER_SUM) {
        const run_mask overflows = slide_integer_sums(&slide, job, core) & wanted;
        const uint64_t first = job->results.first + place.first + (unsigned)mask_first(overflows) * job->inner;
        error_flags->first_fault = overflows ? smaller(error_flags->first_fault, first) : error_flags->first_fault;
    } else {
        const run_mask unmade = method_sums(method)
                                    ? slide_real_sums_alone(&slide, job, core, lane->exponents)
                                    : slide_moments(&slide, job, kind, shifted_sums_of(core, kind), false);
        results_remake(&slide, job, core, unmade & wanted, error_flags, type, method);
    }
    if (method_has_moments(method) && job->lanes > 1)
        results_replace(job, lane, wanted);
    else
        lane_write(job, lane, nulls, error_flags);
}

TYPED void windows_run(struct run_summary *summaries, bool follows, const struct window_job *job,
                       const struct lane_group *group, VALUE type, enum window_method method)
{
    const bool is_plain = method_sums_floats(method) || method_has_moments(method);
    struct window_record cores[HELD_LANES];
    run_mask left[HELD_LANES];
    FOR_GROUP (l, job)
        left[l] = mask_below(WINDOW_RUN);
    if (is_plain && job->lanes > 1) {
        if (method_has_moments(method) ? plain_moments_run(left, summaries, follows, job, group, type, method)
                                       : plain_sums_run(summaries, follows, job, group, type, method))
            return;
        lane_group_begin(job, group->lanes, group->index, group->error_flags);
    }
    cores_make(cores, summaries, follows && !is_plain, job, group, type, method);
    FOR_GROUP (l, job) {
        if (job->phase == WINDOW_RESULTS)
            lane_results(job, &group->lanes[l], &cores[l], left[l], group->error_flags, type, method);
        else if (left[l])
            total_store(job, group, &group->lanes[l], &cores[l], method);
        summaries[l].anchor = 0;
        summaries[l].parts = no_sums();
    }
}

TYPED void shift_results(const struct window_job *job, const struct lane_group *group, VALUE type)
{
    (void)type;
    lanes_fetch(job, group->lanes, BUFFER_TRAIL);
    runs_await();
    FOR_GROUP (l, job) {
        struct lane *lane = &group->lanes[l];
        VALUE values[WINDOW_RUN];
        const run_mask kept = lane_values(job, lane, BUFFER_TRAIL, values, WINDOW_SHIFT);
        lane_keep(lane, BUFFER_RESULTS, values, kept);
        lane_write(job, lane, ~kept, group->error_flags);
    }
}

/* If the unit follows another in a chain, the lanes and the summaries are as that one left them. */
TYPED void window_unit_run(const struct window_job *job, struct lane *lanes, struct run_summary *summaries,
                           bool follows, uint64_t index, struct error_flags *error_flags, VALUE type,
                           enum window_method method)
{
    const struct lane_group group = lane_group_begin(job, lanes, index, error_flags);
    if (method == WINDOW_SHIFT)
        shift_results(job, &group, type);
    else if (method == WINDOW_EWMA)
        ewma_band(job, &group, type);
    else
        windows_run(summaries, follows, job, &group, type, method);
}

#endif
