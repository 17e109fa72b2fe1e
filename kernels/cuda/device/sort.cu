/* CUB's radix sort, of words with payloads and without. */
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/device/sort.h"

template <typename Payload>
static cudaError_t pairs_launch(const sort_job *job, cudaStream_t stream)
{
    size_t scratch_bytes = job->scratch_bytes;
    return cub::DeviceRadixSort::SortPairs(
        reinterpret_cast<void *>(job->scratch), scratch_bytes, reinterpret_cast<const uint32_t *>(job->words),
        reinterpret_cast<uint32_t *>(job->sorted_words), reinterpret_cast<const Payload *>(job->payloads),
        reinterpret_cast<Payload *>(job->sorted_payloads), job->count, int(job->first_bit), int(job->end_bit), stream);
}

cudaError_t sort_launch(const sort_job *job, cudaStream_t stream)
{
    size_t scratch_bytes = job->scratch_bytes;
    if (job->payload_bytes > 0)
        return (job->payload_bytes == sizeof(uint32_t) ? pairs_launch<uint32_t> : pairs_launch<uint64_t>)(job, stream);
    return cub::DeviceRadixSort::SortKeys(
        reinterpret_cast<void *>(job->scratch), scratch_bytes, reinterpret_cast<const uint32_t *>(job->words),
        reinterpret_cast<uint32_t *>(job->sorted_words), job->count, int(job->first_bit), int(job->end_bit), stream);
}

/* Sorts of what the memory happens to hold. */
static cudaError_t launch_sample(uint64_t memory, uint64_t count, cudaStream_t stream)
{
    sort_job job = {.count = count,
                    .words = memory,
                    .payloads = memory,
                    .sorted_words = memory + 8 * count,
                    .sorted_payloads = memory + 12 * count,
                    .scratch = memory + 20 * count,
                    .scratch_bytes = SCRATCH_BYTES - 20 * count,
                    .first_bit = 0,
                    .end_bit = GPU_DIGIT_BITS,
                    .payload_bytes = 0};
    cudaError_t result = cudaSuccess;
    for (; job.payload_bytes <= sizeof(uint64_t) && result == cudaSuccess; job.payload_bytes += sizeof(uint32_t))
        result = sort_launch(&job, stream);
    return result;
}

/* CUB has one kernel for what fits a tile, and others for more. */
static cudaError_t launch_samples(uint64_t memory, cudaStream_t stream)
{
    cudaError_t result = launch_sample(memory, 256, stream);
    return result == cudaSuccess ? launch_sample(memory, 8192, stream) : result;
}

/* One that could not start beside the resident kernel would wait for ever. */
static cudaError_t ready_node(cudaGraphNode_t node)
{
    cudaGraphNodeType type;
    cudaKernelNodeParams launch;
    cudaFuncAttributes kernel;
    cudaError_t result = cudaGraphNodeGetType(node, &type);
    if (result != cudaSuccess || type != cudaGraphNodeTypeKernel)
        return result;
    result = cudaGraphKernelNodeGetParams(node, &launch);
    if (result == cudaSuccess)
        result = cudaFuncGetAttributes(&kernel, launch.func);
    if (result != cudaSuccess)
        return result;
    if (divide_up(kernel.numRegs, 8) * 8 * launch.blockDim.x > BULK_REGISTERS * BULK_WARPS * WARP)
        return cudaErrorLaunchOutOfResources;
    return cudaFuncSetAttribute(launch.func, cudaFuncAttributePreferredSharedMemoryCarveout,
                                cudaSharedmemCarveoutMaxShared);
}

/* CUB does not name its kernels, but a captured graph does. */
cudaError_t sort_open(uint64_t scratch, cudaStream_t stream)
{
    cudaGraph_t graph = nullptr;
    cudaGraphNode_t nodes[32];
    size_t count = sizeof nodes / sizeof *nodes;
    cudaError_t result = launch_samples(scratch, stream);
    if (result == cudaSuccess)
        result = cudaStreamSynchronize(stream);
    if (result == cudaSuccess)
        result = cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    if (result != cudaSuccess)
        return result;
    result = launch_samples(scratch, stream);
    cudaError_t ended = cudaStreamEndCapture(stream, &graph);
    result = result == cudaSuccess ? ended : result;
    if (result == cudaSuccess)
        result = cudaGraphGetNodes(graph, nodes, &count);
    for (size_t i = 0; i < count && result == cudaSuccess; i++)
        result = ready_node(nodes[i]);
    if (graph)
        cudaGraphDestroy(graph);
    return result;
}
