#include "daemon/query/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/no_memory.h"

#define BLOCK_BYTES ((size_t)32 << 10)

struct arena_block {
    struct arena_block *older;
    size_t used, capacity;
    max_align_t bytes[];
};

bool arena_charge(struct arena *arena, size_t size, struct error *error)
{
    arena->charged += size;
    if (arena->charged > MAX_ARENA_BYTES)
        error_set(error, STATUS_INVALID, "the query's plan would take more than %zu MiB; send it in parts",
                  MAX_ARENA_BYTES >> 20);
    return arena->charged <= MAX_ARENA_BYTES;
}

void *arena_take(struct arena *arena, size_t size, struct error *error)
{
    size = roundup(size, alignof(max_align_t));
    struct arena_block *block = arena->newest;
    if (!block || block->capacity - block->used < size) {
        size_t capacity = MAX(size, BLOCK_BYTES);
        if (!arena_charge(arena, capacity, error))
            return NULL;
        block = malloc(sizeof *block + capacity);
        if (!block) {
            refuse_memory_for("the query", error);
            return NULL;
        }
        *block = (struct arena_block){.older = arena->newest, .capacity = capacity};
        arena->newest = block;
    }
    block->used += size;
    return memset((char *)block->bytes + block->used - size, 0, size);
}

void arena_release(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    arena->charged = 0;
}
