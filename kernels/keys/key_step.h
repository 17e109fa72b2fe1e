/* The simple passes of a sort and a group-by. Every index of one is independent of the others. */
#ifndef KERNELS_KEYS_KEY_STEP_H
#define KERNELS_KEYS_KEY_STEP_H

#include "kernels/keys/key_field.h"

/* With each one's operands, in their order. */
enum key_step_kind {
    STEP_NUMBER, /* integers of `size` bytes: each becomes its index times `stride` */
    STEP_GATHER, /* elements of `size` bytes, indices of `index_size`, and the elements that those name */
    STEP_PACK,   /* keys, their nulls or 0, and the field's words. Bits below the field are kept. */
    STEP_UNPACK, /* the same, the other way */
    STEP_MARK,   /* booleans, and words: true where a word is not the one before, or if `adds` where it was true */
    STEP_NARROW, /* pairs of u64, and words: a range of rising words shrinks to those that equal its target */
    STEP_ENTER,  /* a key table, and ordinals: each is entered, with its index as its number */
};

enum { STEP_OPERANDS = 2 + FIELD_WORDS, STEP_TARGETS = 64 };

struct key_step {
    uint8_t kind, size, index_size;
    bool adds;
    uint64_t start, stop; /* of the indices */
    uint64_t operands[STEP_OPERANDS];
    union {
        uint64_t stride;
        uint32_t table_bits;
        struct key_field field;
        uint64_t word_before; /* the first; one beyond 32 bits if there is none */
        uint32_t targets[STEP_TARGETS];
    };
};

/* A lane loads for so many indices before it stores for any. */
enum { STEP_RUN = 8 };

#endif
