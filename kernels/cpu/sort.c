/* A sort by one digit: each thread counts its share's digits, and then moves its pairs to their places. */
#include "kernels/cpu/bulk.h"

enum { DIGITS = 1 << CPU_DIGIT_BITS };

static unsigned parts_of(const struct cpu_stream *stream)
{
    return bulk_is_brief(&stream->bulk) ? 1 : stream->part_count;
}

static void run_parts(struct cpu_stream *stream, worker_task *task)
{
    if (parts_of(stream) == 1)
        task(stream, 0);
    else
        cpu_stream_run_parts(stream, task);
}

static uint64_t *counters_of(const struct sort_job *job, unsigned part)
{
    return (uint64_t *)job->scratch + (size_t)part * DIGITS;
}

static uint32_t digit_of(const struct sort_job *job, uint32_t word)
{
    return word >> job->first_bit & ((1U << (job->end_bit - job->first_bit)) - 1);
}

static void count_digits(void *context, unsigned part)
{
    const struct cpu_stream *stream = context;
    const struct sort_job job = stream->bulk.sort;
    struct range range = share_of(&(struct share){.thread = part, .threads = parts_of(stream)}, job.count);
    uint64_t *counts = memset(counters_of(&job, part), 0, DIGITS * sizeof *counts);
    for (uint64_t i = range.start; i < range.stop; i++)
        counts[digit_of(&job, ((const uint32_t *)job.words)[i])]++;
}

static void move_pairs(void *context, unsigned part)
{
    const struct cpu_stream *stream = context;
    const struct sort_job job = stream->bulk.sort;
    struct range range = share_of(&(struct share){.thread = part, .threads = parts_of(stream)}, job.count);
    uint64_t *places = counters_of(&job, part);
    for (uint64_t i = range.start; i < range.stop; i++) {
        uint32_t word = ((const uint32_t *)job.words)[i];
        uint64_t place = places[digit_of(&job, word)]++;
        ((uint32_t *)job.sorted_words)[place] = word;
        if (job.payload_bytes == sizeof(uint32_t))
            ((uint32_t *)job.sorted_payloads)[place] = ((const uint32_t *)job.payloads)[i];
        else if (job.payload_bytes > 0)
            ((uint64_t *)job.sorted_payloads)[place] = ((const uint64_t *)job.payloads)[i];
    }
}

void sort_lead(struct cpu_stream *stream)
{
    run_parts(stream, count_digits);
    uint64_t place = 0;
    for (unsigned digit = 0; digit < DIGITS; digit++)
        for (unsigned part = 0; part < parts_of(stream); part++) {
            uint64_t *counter = counters_of(&stream->bulk.sort, part) + digit, count = *counter;
            *counter = place;
            place += count;
        }
    run_parts(stream, move_pairs);
    stream->outcomes->error_flags = error_flags_empty();
}
