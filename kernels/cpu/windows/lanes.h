/* How a CPU thread moves the runs of a window job, and takes the lanes of a group in turn. */
#ifndef KERNELS_CPU_WINDOWS_LANES_H
#define KERNELS_CPU_WINDOWS_LANES_H

#include "kernels/cpu/windows/share.h"
#include "kernels/window/lanes/unit.h"

ON_RANK void run_fetch(const struct window_job *job, struct run_place place, const struct lane *lane, int buffer)
{
    (void)job, (void)place, (void)lane, (void)buffer;
}

ON_RANK void runs_await(void)
{
}

ON_RANK void run_read(const struct window_job *job, struct run_place place, const struct lane *lane, int buffer,
                      unsigned bytes, uint64_t *bits)
{
    const int start = mask_first(place.present), count = mask_count(place.present);
    (void)lane, (void)buffer;
    if (count < WINDOW_RUN)
        memset(bits, 0, WINDOW_RUN * sizeof *bits);
    if (count > 0)
        window_bits_load(bytes, place.array->values, place.first + (unsigned)start * job->inner, job->inner, count,
                         bits + start);
}

ON_RANK void run_write(const struct window_job *job, struct run_place place, const struct lane *lane, run_mask nulls)
{
    const int count = mask_count(place.present);
    uint8_t *flags = (uint8_t *)job->results.nulls;
    if (count == 0)
        return;
    window_bits_store(dtype_bytes(job->result_dtype), job->results.values, place.first, job->inner, count,
                      lane_buffer(lane, BUFFER_RESULTS));
    if (flags && !nulls && job->inner == 1)
        memset(flags + place.first, 0, (size_t)count);
    else if (flags)
        FOR_RUN (i, count)
            flags[place.first + (unsigned)i * job->inner] = mask_has(nulls, i);
}

ON_RANK void records_scan(struct window_record *records, bool backward, const struct window_job *job,
                          enum window_method method)
{
    struct window_record total = records[backward ? job->lanes - 1 : 0];
    for (unsigned turn = 1; turn < job->lanes; turn++) {
        struct window_record *record = &records[backward ? job->lanes - 1 - turn : turn];
        window_record_merge(&total, record, job, method);
        *record = total;
    }
}

ON_RANK void others_sum(struct lane_sums *sums, bool backward, const struct window_job *job)
{
    struct lane_sums total = no_sums();
    FOR_GROUP (turn, job) {
        struct lane_sums *own = &sums[backward ? job->lanes - 1 - turn : turn], before = total;
        total = lane_sums_add(total, *own);
        *own = before;
    }
}

ON_RANK bool lanes_any(bool holds)
{
    return holds;
}

ON_RANK struct exponents exponents_of_all(struct exponents exponents)
{
    return exponents;
}

ON_RANK uint64_t first_lane_word(uint64_t word, const struct window_job *job)
{
    (void)job;
    return word;
}

ON_RANK void record_fetch(struct window_record *record, const struct window_record *records, unsigned index,
                          const struct window_job *job, enum window_method method)
{
    (void)job, (void)method;
    *record = records[index];
}

ON_RANK void method_share(const struct window_job *given, struct share *share, enum window_method method)
{
    const struct window_job job = *given;
    union wide slots[HELD_LANES][BUFFER_COUNT * BUFFER_STEP];
    struct lane lanes[HELD_LANES];
    struct run_summary summaries[HELD_LANES];
    memset(slots, 0, job.lanes * sizeof *slots);
    memset(summaries, 0, sizeof summaries);
    FOR_GROUP (l, &job)
        lanes[l] = (struct lane){.index = l,
                                 .slots = &slots[l]->natural,
                                 .results = &slots[l][(size_t)BUFFER_RESULTS * BUFFER_STEP].natural};
    const struct range units = share_of(share, job.units);
    /* Columns share the cache's lines, so they are taken in order. */
    const uint64_t stride = job.inner == 1 ? chain_stride(&job) : job.units;
    for (uint64_t first = units.start; first < smaller(units.start + stride, units.stop); first++)
        for (uint64_t index = first; index < units.stop; index += stride)
            if (phase_is_of_table(&job))
                table_record_make(&job, index, method);
            else
                window_unit_run(&job, lanes, summaries, index > first, index, &share->error_flags, 0, method);
}

#define METHOD_FUNCTION(constant, type)                                                        \
    VECTORISED static void share_##constant(const struct window_job *job, struct share *share) \
    {                                                                                          \
        method_share(job, share, constant);                                                    \
    }

#define METHOD_CALL(constant, type) \
    if (job->method == (constant))  \
        share_##constant(job, share);

#endif
