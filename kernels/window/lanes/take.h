/* How a group brings a unit's runs into its lanes' buffers. */
#ifndef KERNELS_WINDOW_LANES_TAKE_H
#define KERNELS_WINDOW_LANES_TAKE_H

#include "kernels/window/lanes/group.h"

/* What a lane found out about the last run that it took. After a unit, that is the lead. */
struct run_summary {
    struct window_record record;
    struct exponents exponents;
    run_mask kept;
    double anchor;          /* of a float sum's grid, or 0 */
    struct lane_sums parts; /* on that grid */
};

ON_RANK struct exponents exponents_merge(struct exponents a, struct exponents b)
{
    struct exponents both = {a.least < b.least ? a.least : b.least, a.greatest > b.greatest ? a.greatest : b.greatest};
    return both;
}

/* A unit takes the buffers from this one down. In WINDOW_TOTALS there is only the lead. */
ON_RANK int first_buffer(const struct window_job *job)
{
    return job->phase == WINDOW_TOTALS ? BUFFER_LEAD : job->rest_rows > 0 ? BUFFER_REST : BUFFER_TRAIL;
}

/* The last unit's lead becomes the trail, unless the chain has gone on into another slab. */
TYPED void lane_carry(const struct run_summary *summary, struct lane *lane, VALUE type, enum window_method method)
{
    const VALUE *lead = (const VALUE *)lane_words(lane, BUFFER_LEAD);
    VALUE values[WINDOW_RUN];
    (void)type;
    if (lane->trail_kept) {
        FOR_RUN (i, WINDOW_RUN)
            values[i] = lead[i];
        lane_keep(lane, BUFFER_TRAIL, values, summary->kept);
        lane->exponents = summary->exponents;
    } else {
        FOR_RUN (i, WINDOW_RUN)
            ((VALUE *)lane_words(lane, BUFFER_TRAIL))[i] = BLANK_VALUE(method);
    }
}

/* Asks for the runs that the lanes lack, and gives the first of their buffers. Without the vote, the compiler
 * would take that to differ among a warp's lanes. */
TYPED int runs_fetch(const struct run_summary *summaries, bool follows, const struct window_job *job,
                     const struct lane_group *group, VALUE type, enum window_method method)
{
    if (follows)
        FOR_GROUP (l, job)
            lane_carry(&summaries[l], &group->lanes[l], type, method);
    const int first = lanes_any(follows) ? BUFFER_LEAD : first_buffer(job);
    ROLLED
    for (int buffer = first; buffer >= BUFFER_LEAD; buffer--)
        lanes_fetch(job, group->lanes, buffer);
    return first;
}

TYPED void run_summarise(struct run_summary *summary, struct lane *lane, const VALUE *values, run_mask kept,
                         enum window_method method)
{
    summary->kept = kept;
    summary->exponents = run_exponents(values, method_sums_floats(method) ? WINDOW_RUN : 0);
    lane->exponents = exponents_merge(lane->exponents, summary->exponents);
}

/* Leaves the run's values in its buffer. */
TYPED void lane_take(struct run_summary *summary, const struct window_job *job, struct lane *lane, int buffer,
                     VALUE type, enum window_method method)
{
    VALUE values[WINDOW_RUN], *slots = (VALUE *)lane_words(lane, buffer);
    const run_mask kept = lane_read(job, lane, buffer, values, method);
    (void)type;
    lane_keep(lane, buffer, values, kept);
    if (kept != mask_below(WINDOW_RUN))
        FOR_RUN (i, WINDOW_RUN)
            if (!mask_has(kept, i))
                slots[i] = BLANK_VALUE(method);
    run_summarise(summary, lane, slots, kept, method);
}

#endif
