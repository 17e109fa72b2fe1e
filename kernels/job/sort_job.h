/* A stable sort on one rank of 32-bit words, each with a payload of 32 or 64 bits or none, by some of their bits. */
#ifndef KERNELS_JOB_SORT_JOB_H
#define KERNELS_JOB_SORT_JOB_H

#include "kernels/numeric/base.h"

struct sort_job {
    uint64_t count;
    uint64_t words, payloads; /* addresses, which are only read */
    uint64_t sorted_words, sorted_payloads;
    uint64_t scratch, scratch_bytes;
    uint32_t first_bit, end_bit; /* at least one, and at most the rank's sort_bits */
    uint32_t payload_bytes;
};

/* A sort by no more bits than these moves each pair once. A GPU's by more needs room for a third copy. */
enum { GPU_DIGIT_BITS = 8, CPU_DIGIT_BITS = 11 };

/* Beside any such copy, a CPU thread counts each digit, and a GPU does so for each tile of over 2,048 pairs. */
PORTABLE uint64_t sort_scratch_bytes(const struct sort_job *job, uint32_t sort_bits, uint32_t threads)
{
    if (sort_bits == CPU_DIGIT_BITS)
        return (uint64_t)threads * sizeof(uint64_t) << CPU_DIGIT_BITS;
    uint64_t copy = job->end_bit - job->first_bit > GPU_DIGIT_BITS ? sizeof(uint32_t) + job->payload_bytes : 0;
    return job->count * copy + job->count / 2 + (32 << 10);
}

#endif
