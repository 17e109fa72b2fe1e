/* The last few blocks of a rank's memory that were released, for a back end whose allocations are slow. A request that
 * repeats finds its result's memory here. */
#ifndef KERNELS_BLOCK_CACHE_H
#define KERNELS_BLOCK_CACHE_H

#include <pthread.h>
#include <stdint.h>

enum { MOST_CACHED_BLOCKS = 32 };

/* With no memory, it stands for no block. */
struct cached_block {
    void *memory;
    uint64_t bytes;
};

struct block_cache {
    pthread_mutex_t lock;
    uint64_t most_bytes; /* of one block */
    unsigned capacity, count;
    struct cached_block blocks[MOST_CACHED_BLOCKS]; /* the oldest first */
};

/* The capacity is from 1 to MOST_CACHED_BLOCKS. */
#define BLOCK_CACHE_EMPTY(capacity, most_bytes) \
    ((struct block_cache){PTHREAD_MUTEX_INITIALIZER, most_bytes, capacity, .count = 0})

/* The latest block of just this size, or with 0 of any. */
struct cached_block block_cache_take(struct block_cache *block_cache, uint64_t bytes);

/* Gives the block that the caller is to free, which may be this one, or none. */
struct cached_block block_cache_keep(struct block_cache *block_cache, struct cached_block block);

#endif
