/* The memory of a rank on another host. */
#include <stdlib.h>

#include "kernels/mpi/device.h"

enum { SIZE_BITS = 5 };

struct block_order {
    unsigned rank;
    struct cached_block block;
};

static enum status allocate_step(struct engine *engine, struct host_call *call, struct error *error)
{
    struct block_order *order = packet_take(&call->request, sizeof *order);
    struct cached_block *block = &order->block;
    enum status status =
        engine->backend->allocate(engine->ranks[order->rank].device, block->bytes, &block->memory, error);
    packet_put(&call->reply, block, sizeof *block);
    return status;
}

static enum status release_step(struct engine *engine, struct host_call *call, struct error *error)
{
    (void)error;
    const struct block_order *order = packet_take(&call->request, sizeof *order);
    engine->backend->release(engine->ranks[order->rank].device, order->block.memory, order->block.bytes);
    return STATUS_OK;
}

static struct packet request_of(const struct device *device, struct cached_block block)
{
    return packet_of(&(struct block_order){device->rank, block}, sizeof(struct block_order));
}

/* Few sizes make a kept block likelier to fit, and waste a sixteenth at most. */
static uint64_t rounded(uint64_t bytes)
{
    uint64_t unit = 1;
    while (bytes <= MOST_KEPT_BYTES && bytes >> SIZE_BITS >= unit)
        unit *= 2;
    return divide_up(bytes, unit) * unit;
}

enum status remote_allocate(struct device *device, uint64_t bytes, void **memory, struct error *error)
{
    *memory = block_cache_take(&device->kept, rounded(bytes)).memory;
    if (*memory)
        return STATUS_OK;
    struct packet reply = {0};
    enum status status = order_run(device->engine, device->host, allocate_step,
                                   request_of(device, (struct cached_block){NULL, rounded(bytes)}), &reply, error);
    if (status == STATUS_OK)
        *memory = ((struct cached_block *)reply.bytes)->memory;
    free(reply.bytes);
    return status;
}

static void send_back(const struct device *device, struct cached_block block)
{
    struct error unreported;
    if (block.memory)
        order_post(device->host, release_step, request_of(device, block), &unreported);
}

void remote_release(struct device *device, void *memory, uint64_t bytes)
{
    send_back(device, block_cache_keep(&device->kept, (struct cached_block){memory, rounded(bytes)}));
}

void remote_release_kept(struct device *device)
{
    for (struct cached_block block; (block = block_cache_take(&device->kept, 0)).memory;)
        send_back(device, block);
}
