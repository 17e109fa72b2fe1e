/* A sort takes many times the memory of its rows, so they go a *part* at a time: those whose keys lie between two
 * splitters. The splitters come from a sample, and decide only how large the parts are. */
#ifndef KERNELS_SORT_SORT_PARTS_H
#define KERNELS_SORT_SORT_PARTS_H

#include "kernels/plan/bulk.h"
#include "kernels/program.h"

/* NaN is the largest value, -0 is 0, and null is last in either direction. */
struct sort_key {
    node_id node;
    bool descending;
};

struct sampled_key {
    uint64_t ordinal;
    bool null;
};

/* The caller sets the first five members, and leaves the others zeros. */
struct sort_parts {
    const struct job_context *job_context;
    struct selection selection;
    const struct sort_key *keys; /* The first counts most. */
    size_t key_count;
    uint64_t most_rows; /* of a part, unless they all have the same keys */

    struct sampled_key *samples; /* The keys of each, one after another. They are sorted. */
    uint64_t drawn, sample_count, next;
    node_id given; /* true for the rows of the parts so far */
    bool starts_at_sample, is_done;
};

struct sort_part {
    struct selection selection;     /* It may pass no row. */
    const struct sampled_key *keys; /* those of all its rows, or NULL if they may differ */
};

/* How many rows that take `row_bytes` each may be sorted at once. A little scratch is always allowed. */
uint64_t sort_parts_most_rows(const struct engine *engine, uint64_t scratch_bytes, uint64_t row_bytes);

/* Gives the next part in the keys' order, and sets `is_done` with the last. If no more than `wanted` further rows are
 * needed, the part seldom has fewer, nor many times more. */
enum status sort_parts_next(struct sort_parts *parts, uint64_t wanted, struct sort_part *part);

void sort_parts_release(struct sort_parts *parts);

#endif
