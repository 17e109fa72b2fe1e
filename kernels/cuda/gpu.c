#include "kernels/cuda/gpu.h"

/* The pool grows in large steps, and needs page tables too. */
enum { POOL_SLACK = 256 << 20 };

static _Atomic uint64_t growths_begun, growths_ended;

cudaError_t gpu_enter(const struct gpu *gpu)
{
    return cudaSetDevice(gpu->ordinal);
}

cudaError_t gpu_open(struct gpu *gpu)
{
    struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = gpu->ordinal},
    };
    uint64_t keep_everything = UINT64_MAX;
    cudaError_t result = cudaStreamCreateWithFlags(&gpu->copies, cudaStreamNonBlocking);
    if (result == cudaSuccess)
        result = cudaMemPoolCreate(&gpu->pool, &properties);
    if (result == cudaSuccess)
        result = cudaMemPoolSetAttribute(gpu->pool, cudaMemPoolAttrReleaseThreshold, &keep_everything);
    return result;
}

void gpu_close(struct gpu *gpu)
{
    if (gpu->pool)
        cudaMemPoolDestroy(gpu->pool);
    if (gpu->copies)
        cudaStreamDestroy(gpu->copies);
}

void gpu_abandon(int ordinal)
{
    if (cudaSetDevice(ordinal) == cudaSuccess)
        cudaDeviceReset();
    cudaGetLastError();
}

/* A pool that is asked for more than the GPU has does not refuse promptly beside a resident kernel. */
static cudaError_t check_room(const struct gpu *gpu, uint64_t bytes, bool *grows)
{
    uint64_t reserved = 0, used = 0;
    size_t free_bytes = 0, total_bytes = 0;
    cudaError_t result = cudaMemPoolGetAttribute(gpu->pool, cudaMemPoolAttrReservedMemCurrent, &reserved);
    if (result == cudaSuccess)
        result = cudaMemPoolGetAttribute(gpu->pool, cudaMemPoolAttrUsedMemCurrent, &used);
    *grows = used + bytes > reserved;
    if (result != cudaSuccess || !*grows)
        return result;
    result = cudaMemGetInfo(&free_bytes, &total_bytes);
    return result == cudaSuccess && bytes + POOL_SLACK > free_bytes ? cudaErrorMemoryAllocation : result;
}

/* A resident kernel is in no order with the stream, so the allocation must be complete before a job may use it. */
cudaError_t gpu_allocate(struct gpu *gpu, uint64_t bytes, void **memory)
{
    bool grows = false;
    cudaError_t result = check_room(gpu, bytes, &grows);
    growths_begun += grows;
    if (result == cudaSuccess)
        result = cudaMallocFromPoolAsync(memory, bytes, gpu->pool, gpu->copies);
    if (result == cudaSuccess)
        result = cudaStreamSynchronize(gpu->copies);
    growths_ended += grows;
    return result;
}

bool gpu_pools_grew(uint64_t *mark)
{
    uint64_t ended_before = *mark;
    *mark = growths_ended;
    return growths_begun != ended_before;
}

cudaError_t gpu_allocate_pinned(uint64_t bytes, void **memory)
{
    return cudaHostAlloc(memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped);
}

/* A peer copy works with or without peer access; without it the driver goes through the host. */
cudaError_t gpu_copy(const struct gpu *gpu, void *to, const struct gpu *source, const void *from, uint64_t bytes)
{
    if (source && source->ordinal != gpu->ordinal)
        return cudaMemcpyPeerAsync(to, gpu->ordinal, from, source->ordinal, bytes, gpu->copies);
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu->copies);
}

cudaError_t gpu_can_reach(const struct gpu *gpu, const struct gpu *other, bool *can)
{
    int access = 1, atomics = 1;
    cudaError_t result = cudaSuccess;
    if (gpu->ordinal != other->ordinal)
        result = cudaDeviceCanAccessPeer(&access, gpu->ordinal, other->ordinal);
    if (gpu->ordinal != other->ordinal && result == cudaSuccess && access)
        result = cudaDeviceGetP2PAttribute(&atomics, cudaDevP2PAttrNativeAtomicSupported, gpu->ordinal, other->ordinal);
    *can = access && atomics;
    return result;
}

/* Peer access covers cudaMalloc's memory, where the receive buffers lie. The pool, in which a solve's ranks write each
 * other's vectors, has to be opened by itself. Ranks that share a GPU ask for the same access more than once. */
cudaError_t gpu_reach(const struct gpu *gpu, const struct gpu *other)
{
    int can = 0;
    cudaError_t result = cudaSuccess;
    if (gpu->ordinal != other->ordinal)
        result = cudaDeviceCanAccessPeer(&can, gpu->ordinal, other->ordinal);
    if (result != cudaSuccess || !can)
        return result;
    result = cudaDeviceEnablePeerAccess(other->ordinal, 0);
    if (result != cudaSuccess && result != cudaErrorPeerAccessAlreadyEnabled)
        return result;
    cudaGetLastError();
    struct cudaMemAccessDesc access = {{.type = cudaMemLocationTypeDevice, .id = gpu->ordinal},
                                       cudaMemAccessFlagsProtReadWrite};
    return other->pool ? cudaMemPoolSetAccess(other->pool, &access, 1) : cudaSuccess;
}
