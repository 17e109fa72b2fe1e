/* A lane's runs, and what a back end must define to move them and to let the lanes of a group talk. */
#ifndef KERNELS_WINDOW_LANES_LANE_H
#define KERNELS_WINDOW_LANES_LANE_H

#include "kernels/shape/shape_job.h"
#include "kernels/window/lanes/record.h"
#include "kernels/window/lanes/table.h"

/* A GPU's thread is one lane, and a CPU's takes those of a group in turn. Bit i of a mask is for value i of a run.
 * A GPU's file may define SLOT_WORD as uint32_t, and then has longer runs; and RESULT_WORD likewise. */
#ifndef SLOT_WORD
#define SLOT_WORD uint64_t
#endif
#ifndef RESULT_WORD
#define RESULT_WORD uint64_t
#endif
typedef SLOT_WORD slot_word;
typedef RESULT_WORD result_word;
#ifdef __CUDACC__
typedef uint32_t run_mask;
constexpr int WINDOW_RUN = sizeof(slot_word) == 4 ? GPU_NARROW_RUN : GPU_WINDOW_RUN;
constexpr int HELD_LANES = 1, BUFFER_STEP = GPU_BUFFER_BYTES(sizeof(slot_word) == 4) / sizeof(slot_word);
#define FOR_GROUP(l, job) for (unsigned l = 0; l < 1; l++)
#define FOR_SLOTS(i, start, stop) _Pragma("unroll 5") for (int i = (start); i < (stop); i++)
#else
typedef uint64_t run_mask;
enum { WINDOW_RUN = CPU_WINDOW_RUN, HELD_LANES = MOST_WINDOW_LANES, BUFFER_STEP = CPU_WINDOW_RUN };
#define FOR_GROUP(l, job) for (unsigned l = 0; l < (job)->lanes; l++)
#define FOR_SLOTS(i, start, stop) for (int i = (start); i < (stop); i++)
#endif

struct lane {
    unsigned index; /* in its group */
    slot_word *slots;
    result_word *results;                      /* in BUFFER_RESULTS */
    uint64_t first;                            /* the index of the run's first element */
    int64_t row, rows;                         /* the run's first, and the slab's; a lane that has no unit has none */
    run_mask present;                          /* the rows that the slab has */
    run_mask lead_kept, trail_kept, rest_kept; /* the same until a run is read, and then the values that count */
    struct exponents exponents;                /* of the runs in its buffers, for a float sum */
    uint32_t ahead;                            /* on a GPU, the elements from here to those to prefetch, or 0 */
};

/* Value i of a run is the element first + i * inner of the array's memory, if i is among those present. Those that are
 * follow each other. */
struct run_place {
    const struct window_array *array;
    uint64_t first;
    run_mask present;
};

ON_RANK slot_word *lane_words(const struct lane *lane, int buffer)
{
    return &lane->slots[(ptrdiff_t)buffer * BUFFER_STEP];
}

ON_RANK union wide *lane_buffer(const struct lane *lane, int buffer)
{
    return (union wide *)lane_words(lane, buffer);
}

ON_RANK run_mask mask_below(int64_t count)
{
    return count <= 0 ? 0 : (run_mask)-1 >> (8 * sizeof(run_mask) - (count < WINDOW_RUN ? count : WINDOW_RUN));
}

ON_RANK bool mask_has(run_mask mask, int i)
{
    return mask >> i & 1;
}

ON_RANK int mask_count(run_mask mask)
{
    return (int)(word_bit_count((uint32_t)mask) + word_bit_count((uint32_t)((uint64_t)mask >> 32)));
}

ON_RANK int mask_first(run_mask mask)
{
    return mask_count(~mask & (mask - 1));
}

ON_RANK unsigned tile_rows(const struct window_job *job)
{
    return job->lanes * WINDOW_RUN;
}

ON_RANK run_mask rows_present(const struct lane *lane, int64_t row)
{
    return mask_below(lane->rows - row) & ~mask_below(-row);
}

ON_RANK void lane_move(const struct window_job *job, struct lane *lane, int64_t row)
{
    const struct exponents none = {INT32_MAX, 0};
    lane->row = row;
    lane->exponents = none;
    lane->present = lane->trail_kept = mask_below(WINDOW_RUN);
    lane->rest_kept = mask_below((int)job->rest_rows - (int)lane->index * WINDOW_RUN);
    if (row < job->lag || row + WINDOW_RUN > lane->rows + (job->lag < 0 ? job->lag : 0)) {
        lane->present = rows_present(lane, row);
        lane->trail_kept = rows_present(lane, row - job->lag);
        lane->rest_kept &= rows_present(lane, row - job->lag + tile_rows(job));
    }
    lane->lead_kept = lane->present;
}

ON_RANK struct run_place lane_place(const struct lane *lane, const struct window_array *array, run_mask present)
{
    struct run_place place = {array, lane->first - array->first, present};
    return place;
}

ON_RANK run_mask lane_kept(const struct lane *lane, int buffer)
{
    const run_mask lead = lane->lead_kept, trail = lane->trail_kept, rest = lane->rest_kept;
    return buffer == BUFFER_LEAD ? lead : buffer == BUFFER_TRAIL ? trail : rest;
}

/* Where the buffer's run comes from. */
ON_RANK struct run_place lane_source(const struct window_job *job, const struct lane *lane, int buffer)
{
    return lane_place(lane, &job->sources[buffer], lane_kept(lane, buffer));
}

/* The upper and lower parts of a sum on a grid, or the sums of deviations and of their squares. */
struct lane_sums {
    double first, second;
    unsigned used;
};

ON_RANK struct lane_sums no_sums(void)
{
    const struct lane_sums none = {0, 0, 0};
    return none;
}

ON_RANK struct lane_sums lane_sums_add(struct lane_sums a, struct lane_sums b)
{
    const struct lane_sums sums = {a.first + b.first, a.second + b.second, a.used + b.used};
    return sums;
}

/* ---- What the back end defines. All the lanes of a warp call these together. ---- */

/* Asks for a run, which may be read after runs_await. Until then it may use the buffer. */
ON_RANK void run_fetch(const struct window_job *job, struct run_place place, const struct lane *lane, int buffer);
ON_RANK void runs_await(void);

/* The elements, of so many bytes, as they are stored. Those that are not present have any bits. */
ON_RANK void run_read(const struct window_job *job, struct run_place place, const struct lane *lane, int buffer,
                      unsigned bytes, slot_word *bits);

/* The lane's results are as they are stored. */
ON_RANK void run_write(const struct window_job *job, struct run_place place, const struct lane *lane, run_mask nulls);

/* Merges into each lane's record those of the lanes before it, or after it. */
ON_RANK void records_scan(struct window_record *records, bool backward, const struct window_job *job,
                          enum window_method method);

/* Replaces each lane's sums by the total of those of the lanes before it, or after it. */
ON_RANK void others_sum(struct lane_sums *sums, bool backward, const struct window_job *job);

/* These three take what holds for a thread's lanes. The first two join those of a warp, and the last a group's. */
ON_RANK bool lanes_any(bool holds);
ON_RANK struct exponents exponents_of_all(struct exponents exponents);
ON_RANK uint64_t first_lane_word(uint64_t word, const struct window_job *job);

/* Gives a lane the record of the group's lane `index`. */
ON_RANK void record_fetch(struct window_record *record, const struct window_record *records, unsigned index,
                          const struct window_job *job, enum window_method method);

#endif
