/* A program's first rows in the stable order of some keys, a part at a time. A top-k and an order both take them. */
#ifndef KERNELS_TOP_SORTED_ROWS_H
#define KERNELS_TOP_SORTED_ROWS_H

#include "kernels/sort/sort_parts.h"

struct sorted_rows {
    struct program *program; /* Its nodes cannot fault. */
    const struct sort_key *keys;
    size_t key_count;
    node_id number; /* An integer of 32 or 64 bits, never null, that stands for its row. */
    uint64_t limit; /* from 1 to the rows */
    uint64_t most_rows;
    /* Gets each part's numbers, of which there are from 1 to about `most_rows`. */
    enum status (*take)(void *context, struct array *numbers);
    void *context;
};

/* How many rows may be sorted at once, for an input of so many bytes. It leaves room for a copy of that input. */
uint64_t sorted_rows_most(const struct sorted_rows *sorted, uint64_t input_bytes);

enum status sorted_rows_take(const struct job_context *job_context, const struct sorted_rows *sorted);

#endif
