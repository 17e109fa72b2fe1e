/* The passes of a top-k. All read elements of some sequences, and write values with their indices. */
#ifndef KERNELS_JOB_TOP_JOB_H
#define KERNELS_JOB_TOP_JOB_H

#include "kernels/numeric/base.h"

enum top_kind {
    TOP_PICK, /* An item is a piece of a sequence, and gives its k best elements in order. */
    TOP_TAKE, /* An item is one element to write. A sequence gives k tiles by their numbers, and its ragged end. */
    /* The other two take all of one sequence. */
    TOP_FILTER, /* An item is a span of a tile, whose best is in `places`. Up to k elements that reach `bound` are
                 * written, in any order. */
    TOP_RANK,   /* An item is an element with its index, and is written to its place if that is among the first k. */
};

enum {
    MOST_PICKED = 1024, /* A piece is no longer than this, or else k is no greater. */
    TOP_RUN = 8,        /* A lane loads so many elements at a time. */
    TOP_SPAN = 512,
};

/* Addresses. Of those that are read, the last two may be 0: an index is then the place in the sequence. Of those that
 * are written, the values or the indices may be. */
struct top_columns {
    uint64_t values, nulls, indices;
};

/* Its error flags' `omitted` is not 0 if it wrote a null. For TOP_FILTER it counts what was found, until that is over
 * k. */
struct top_job {
    uint8_t kind, dtype;
    bool smallest, omit_nan;
    uint32_t lanes;        /* that share a piece on a GPU: a power of two */
    uint64_t start, stop;  /* of the items. `to` and `places` begin with the first, or with its sequence. */
    uint64_t first, count; /* the elements at `from`. TOP_TAKE leaves what it would take from others. */
    struct top_columns from, to;
    uint64_t k, length;
    uint64_t width;  /* of a piece or a tile */
    uint64_t stride; /* a sequence's pieces, or its entries in `places` */
    uint64_t places; /* i64s: the tiles' numbers, or the pieces' offsets. For pieces of one width it is 0. */
    uint64_t place_nulls;
    uint64_t bound; /* a key */
    uint64_t fill;  /* the bits of a null's value */
};

#endif
