/* Top-k, sorted and with indices, from the call to results on the GPU. Arguments pick groups of rows: whole and short,
 * beside CUB's unsorted values alone; and rows, beside our plain sum. */
#include <cub/device/device_topk.cuh>
#include <cuda/execution>
#include <cuda/stream>
#include <random>

#include "tests/bench/gpu/gpu_tools.cuh"

/* The harness has that name for its arguments. */
#define selection row_selection
extern "C" {
#include "kernels/top.h"
}
#undef selection

enum class pattern { random, rising, falling, constant };

struct rewriter {
    float *values;
    uint64_t count;
    pattern kind;

    __device__ void operator()(uint64_t index) const
    {
        uint64_t place = kind == pattern::rising ? index : kind == pattern::falling ? count - index : 0;
        values[index] = __uint_as_float(uint32_t(0x30000000 + place));
    }
};

/* Each result must be the element that its index names, and come after the one before it. Counts those that fail, and
 * for each sequence the elements that come before its last result. */
struct top_checker {
    const float *data, *values;
    const int64_t *indices;
    uint64_t length, k;
    unsigned long long *wrong, *before;

    __device__ static bool precedes(float a, int64_t a_index, float b, int64_t b_index)
    {
        return a > b || (a == b && a_index < b_index);
    }

    __device__ void operator()(uint64_t element) const
    {
        const uint64_t sequence = element / length, place = element % length, at = sequence * k + place;
        const uint64_t last = sequence * k + k - 1;
        if (precedes(data[element], int64_t(place), values[last], indices[last]))
            atomicAdd(before, 1);
        if (place < k && (uint64_t(indices[at]) >= length || data[sequence * length + indices[at]] != values[at] ||
                          (place > 0 && !precedes(values[at - 1], indices[at - 1], values[at], indices[at]))))
            atomicAdd(wrong, 1);
    }
};

struct top_call {
    top_request request = {};
    indexed_values found = {};

    top_call(engine *communicator, const sample<float> &data, uint64_t sequences, uint64_t k)
    {
        request = {{data.array, nullptr, nullptr, TOP_GIVES_BOTH},
                   sequences,
                   nullptr,
                   k,
                   false,
                   false,
                   INFINITY,
                   TOP_GIVES_BOTH,
                   0};
        run();
        access_park(communicator);
        device_buffer<unsigned long long> counts(2);
        must(cudaMemset(counts.values, 0, 2 * sizeof *counts.values));
        for_each_index(data.count, top_checker{data.values, static_cast<float *>(access_memory(found.values)),
                                               static_cast<int64_t *>(access_memory(found.indices)),
                                               data.count / sequences, k, counts.values, counts.values + 1});
        require(!found.nulls && fetch(counts.values) == 0 && fetch(counts.values + 1) == sequences * (k - 1),
                "a top " + std::to_string(k) + " is wrong");
    }
    top_call(const top_call &) = delete;
    ~top_call()
    {
        indexed_values_release(&found);
    }

    void run()
    {
        job_report report = {};
        indexed_values_release(&found);
        must(engine_top(&request, &found, &report, &last_error));
    }
};

struct top_peer {
    device_buffer<float> values{1000};
    device_buffer<char> scratch{1 << 30};

    void run(const sample<float> &data, int k)
    {
        namespace execution = cuda::execution;
        size_t bytes = scratch.count;
        must(cub::DeviceTopK::MaxKeys(
            scratch.values, bytes, static_cast<const float *>(data.values), values.values, int(data.count), k,
            cuda::std::execution::env{
                execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted)}));
        must(cudaStreamSynchronize(nullptr));
    }

    void race_with(engine *communicator, const sample<float> &data, int k, const std::string &what, double bar)
    {
        top_call ours(communicator, data, 1, k);
        const race_result times = race(
            communicator, [&] { ours.run(); }, 1, [&](int) { run(data, k); });
        print_row("Top " + std::to_string(k) + " of " + what, "CUB's unsorted DeviceTopK", times, bar, data.bytes());
    }
};

static uint64_t length_near(uint64_t length)
{
    static std::mt19937_64 numbers(1);
    return length - numbers() % (length / 16 + 1);
}

static void run_whole(engine *communicator)
{
    const std::pair<pattern, const char *> kinds[] = {{pattern::random, "random"},
                                                      {pattern::rising, "rising"},
                                                      {pattern::falling, "falling"},
                                                      {pattern::constant, "constant"}};
    top_peer peer;
    for (auto [kind, name] : kinds) {
        sample<float> data(communicator, DTYPE_F32, length_near(1 << 28));
        if (kind != pattern::random)
            for_each_index(data.count, rewriter{data.values, data.count, kind});
        for (int k : {10, 1000})
            peer.race_with(communicator, data, k, std::string("1 GiB f32, ") + name,
                           kind == pattern::random ? 1.2 : 0.5);
    }
}

static void run_short(engine *communicator)
{
    top_peer peer;
    for (int power : {11, 16, 19, 24}) {
        sample<float> data(communicator, DTYPE_F32, length_near(1 << power));
        for (int k : {10, 1000})
            peer.race_with(communicator, data, k, "about " + count_name(power) + " f32", 0);
    }
}

static void run_rows(engine *communicator)
{
    const std::pair<uint64_t, uint64_t> shapes[] = {{8, 2}, {100, 2}, {1000, 10}, {50000, 50}, {1 << 20, 1000}};
    for (auto [about, k] : shapes) {
        const uint64_t length = length_near(about), rows = (1 << 28) / length;
        sample<float> data(communicator, DTYPE_F32, rows * length);
        top_call ours(communicator, data, rows, k);
        reduce_request request = {data.array, nullptr, OP_BIT(OP_SUM), false, 0, INFINITY, nullptr, false};
        reduce_result total;
        print_row("Top " + std::to_string(k) + " of f32 rows of " + std::to_string(length), "our sum",
                  {time_median([&] { ours.run(); }),
                   time_median([&] { must(engine_reduce(&request, &total, &last_error)); })},
                  0, data.bytes());
    }
}

int main(int count, char **arguments)
{
    selection chosen(count, arguments, {"whole", "short", "rows"});
    engine *communicator = open_engine();
    if (chosen.has("whole"))
        run_whole(communicator);
    if (chosen.has("short"))
        run_short(communicator);
    if (chosen.has("rows"))
        run_rows(communicator);
    engine_close(communicator);
}
