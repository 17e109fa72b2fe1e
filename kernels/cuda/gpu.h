/* The calls that choose a GPU or concern two of them, which only separate GPUs exercise. The current device belongs to
 * a thread, and any thread may serve any rank. So gpu_enter comes before every other use of a rank, whose streams,
 * launches and allocations then follow that device. */
#ifndef KERNELS_CUDA_GPU_H
#define KERNELS_CUDA_GPU_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

struct gpu {
    int ordinal;
    cudaStream_t copies; /* also orders the pool's allocations */
    cudaMemPool_t pool;
};

cudaError_t gpu_enter(const struct gpu *gpu);

/* Set the ordinal first. A failure leaves it to be closed. */
cudaError_t gpu_open(struct gpu *gpu);
void gpu_close(struct gpu *gpu);

/* Gives back the context of a GPU that has no rank, and the memory that goes with it. */
void gpu_abandon(int ordinal);

cudaError_t gpu_allocate(struct gpu *gpu, uint64_t bytes, void **memory);

/* Whether any pool has been growing since the call that set `*mark`, which starts as 0. New page tables can stall every
 * GPU that maps them. */
bool gpu_pools_grew(uint64_t *mark);

/* Host memory that every GPU reaches, at the host's own address. */
cudaError_t gpu_allocate_pinned(uint64_t bytes, void **memory);

/* `source` is the GPU that holds `from`, if `to` is this one's memory and `from` is not the host's; else NULL. */
cudaError_t gpu_copy(const struct gpu *gpu, void *to, const struct gpu *source, const void *from, uint64_t bytes);

/* Whether the link promises that this GPU's release stores into the other's memory are ordered there. */
cudaError_t gpu_can_reach(const struct gpu *gpu, const struct gpu *other, bool *can);

/* Opens the other's receive buffers and any pool to this GPU, one way, if they have peer access at all. */
cudaError_t gpu_reach(const struct gpu *gpu, const struct gpu *other);

#endif
