#include "kernels/block_cache.h"

#include <string.h>

static struct cached_block remove_at(struct block_cache *block_cache, unsigned index)
{
    struct cached_block block = block_cache->blocks[index];
    block_cache->count--;
    memmove(&block_cache->blocks[index], &block_cache->blocks[index + 1],
            (block_cache->count - index) * sizeof(struct cached_block));
    return block;
}

struct cached_block block_cache_take(struct block_cache *block_cache, uint64_t bytes)
{
    struct cached_block block = {0};
    pthread_mutex_lock(&block_cache->lock);
    for (unsigned index = block_cache->count; !block.memory && index-- > 0;)
        if (bytes == 0 || block_cache->blocks[index].bytes == bytes)
            block = remove_at(block_cache, index);
    pthread_mutex_unlock(&block_cache->lock);
    return block;
}

struct cached_block block_cache_keep(struct block_cache *block_cache, struct cached_block block)
{
    if (block.bytes > block_cache->most_bytes)
        return block;
    struct cached_block oldest = {0};
    pthread_mutex_lock(&block_cache->lock);
    if (block_cache->count == block_cache->capacity)
        oldest = remove_at(block_cache, 0);
    block_cache->blocks[block_cache->count++] = block;
    pthread_mutex_unlock(&block_cache->lock);
    return oldest;
}
