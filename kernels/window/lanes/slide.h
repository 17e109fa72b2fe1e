/* A lane's results, given the *core*: the record of the rows that all its windows hold. Window i also holds the lead up
 * to value i, and the trail after that. A run that is longer than a window is several *blocks* of that length, each of
 * which is such a lead and trail, with an empty core. The first block's lead may be shorter than its trail.
 *
 * Every accumulator can make each result on its own. The `slide_` functions take a few instructions instead, and
 * give the mask of the results that they could not make. */
#ifndef KERNELS_WINDOW_LANES_SLIDE_H
#define KERNELS_WINDOW_LANES_SLIDE_H

#include "kernels/window/lanes/values.h"

struct slide {
    const union wide *lead, *trail;
    union wide *results, *spare;
    run_mask lead_kept, trail_kept;
    int block;
    bool is_narrow; /* The lead and the trail are then of 32 bits. */
};

ON_RANK struct slide lane_slide(const struct window_job *job, const struct lane *lane, enum window_method method)
{
    const struct slide slide = {lane_buffer(lane, BUFFER_LEAD),
                                lane_buffer(lane, BUFFER_TRAIL),
                                (union wide *)lane->results,
                                lane_buffer(lane, BUFFER_SPARE),
                                lane->lead_kept,
                                lane->trail_kept,
                                (int)job->block,
                                method_is_narrow(method)};
    return slide;
}

/* How many values the window before the first holds, beside the core's. */
ON_RANK int slide_held(const struct slide *slide)
{
    return mask_count(slide->trail_kept & mask_below(slide->block));
}

/* What window i holds more than the one before. */
ON_RANK int slide_gain(const struct slide *slide, int i)
{
    return mask_has(slide->lead_kept, i) - mask_has(slide->trail_kept, i);
}

ON_RANK bool slide_is_level(const struct slide *slide)
{
    return slide->lead_kept == slide->trail_kept;
}

ON_RANK run_mask slide_nulls(const struct slide *slide, uint64_t in_core, uint64_t least)
{
    const int lacking = (int)smaller(least - smaller(in_core, least), WINDOW_RUN + 1);
    int held = slide_held(slide);
    if (slide_is_level(slide) || lacking == 0)
        return held < lacking ? mask_below(WINDOW_RUN) : 0;
    run_mask nulls = 0;
    FOR_SLOTS (i, 0, WINDOW_RUN) {
        held += slide_gain(slide, i);
        nulls |= (run_mask)(held < lacking) << i;
    }
    return nulls;
}

ON_RANK void slide_counts(const struct slide *slide, uint64_t in_core)
{
    int held = slide_held(slide);
    FOR_SLOTS (i, 0, WINDOW_RUN) {
        held += slide_gain(slide, i);
        slide->results[i].natural = in_core + (unsigned)held;
    }
}

TYPED void slide_block_extremes(const struct slide *slide, const struct window_job *job, VALUE shared, run_mask starts)
{
    const VALUE *lead = (const VALUE *)slide->lead, *trail = (const VALUE *)slide->trail;
    VALUE after[WINDOW_RUN], least = GREATEST_KEY;
    FOR_RUN (turn, WINDOW_RUN) {
        const int i = WINDOW_RUN - 1 - turn;
        after[i] = least;
        least = mask_has(starts, i) ? GREATEST_KEY : more_extreme(least, trail[i], false);
    }
    least = shared;
    FOR_RUN (i, WINDOW_RUN) {
        least = mask_has(starts, i) ? lead[i] : more_extreme(least, lead[i], false);
        ((result_word *)slide->results)[i] = key_element(job, more_extreme(least, after[i], false));
    }
}

TYPED void slide_extremes(const struct slide *slide, const struct window_job *job, const struct extreme *core,
                          VALUE type)
{
    VALUE shared = core->key == UINT64_MAX ? GREATEST_KEY : (VALUE)(core->key ^ SIGN_BIT);
    (void)type;
    FOR_SLOTS (i, (int)job->first_block, slide->block)
        shared = more_extreme(shared, ((const VALUE *)slide->trail)[i], false);
    if (job->block_starts)
        slide_block_extremes(slide, job, shared, (run_mask)job->block_starts);
    else
        slide_block_extremes(slide, job, shared, 0);
}

/* The arithmetic is exact, so a value that leaves the window is subtracted. Gives the mask of those that overflow. */
ON_RANK run_mask slide_integer_sums(const struct slide *slide, const struct window_job *job,
                                    const struct window_record *core)
{
    const bool lowered = job->dtype == DTYPE_U64;
    int128 edges = 0;
    int held = slide_held(slide);
    run_mask overflows = 0;
    FOR_SLOTS (i, 0, slide->block)
        edges += slide->trail[i].integer;
    ROLLED
    for (int i = 0; i < WINDOW_RUN; i++) {
        edges += (int128)slide->lead[i].integer - slide->trail[i].integer;
        held += slide_gain(slide, i);
        const uint64_t used = core->used + (unsigned)held;
        struct sum sum = core->sum;
        integer_sum_add(&sum.integer, lowered ? edges + ((int128)used << 63) : edges);
        const struct answer answer =
            sum_finish(&sum, method_mode(WINDOW_INTEGER_SUM), window_finishing(job, used + (used == 0)));
        slide->results[i] = answer.value;
        overflows |= (run_mask)(answer.status != ANSWER_OK) << i;
    }
    return overflows;
}

#endif
