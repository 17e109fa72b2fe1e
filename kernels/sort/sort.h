/* A stable sort of rows, on all the ranks that hold them. */
#ifndef KERNELS_SORT_SORT_H
#define KERNELS_SORT_SORT_H

#include "kernels/plan/bulk.h"

/* Those who sort keep their scratch to so many times their input. */
enum { SCRATCH_TIMES = 3 };

/* Arrays of one length. A row's key is a number of `bits` bits, at least 1, whose u32 words are the first arrays, from
 * the least significant. These lie alike, on the ranks. The other arrays have any dtype, and lie anyhow. */
struct keyed_rows {
    struct array **arrays;
    size_t count;
    uint64_t bits;
};

static inline size_t rows_words(const struct keyed_rows *rows)
{
    return divide_up(rows->bits, WORD_BITS);
}

/* Releases each array and puts a sorted one in its place. All then lie alike, and each rank has about an equal share.
 * After a failure the places hold arrays to release, or NULL. */
enum status rows_sort(const struct job_context *job_context, const struct keyed_rows *rows);

/* The most memory that it holds for each row, with the words and with columns of so many bytes in all. */
uint64_t rows_sort_bytes(size_t words, size_t columns, uint64_t column_bytes);

#endif
