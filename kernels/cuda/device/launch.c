#include "kernels/cuda/device/launch.h"

#include "kernels/cuda/device/kernels.h"
#include "kernels/cuda/device/sort.h"
#include "kernels/window/lanes/table.h"

/* A bulk kernel's share of an SM is that of the stream's other kernel. */
static size_t shared_room(const struct cuda_stream *stream)
{
    return stream->shape.shared_bytes - STATIC_SHARED_BYTES;
}

static unsigned warps_with(const struct cuda_stream *stream, size_t bytes_each)
{
    return bytes_each == 0 ? BULK_WARPS : (unsigned)smaller(shared_room(stream) / bytes_each, BULK_WARPS);
}

/* The launches of one job. After a failure, the rest do nothing. */
struct sequence {
    const struct cuda_stream *stream;
    struct bulk_launch given;
    cudaError_t result;
};

static void launch_with(struct sequence *sequence, const void *kernel, void *argument, unsigned blocks, unsigned warps,
                        size_t shared_bytes)
{
    void *arguments[] = {argument};
    if (sequence->result == cudaSuccess)
        sequence->result = cudaLaunchKernel(kernel, (dim3){blocks, 1, 1}, (dim3){warps * WARP, 1, 1}, arguments,
                                            shared_bytes, sequence->stream->handle);
}

static void launch(struct sequence *sequence, const void *kernel, unsigned blocks, unsigned warps, size_t shared_bytes)
{
    launch_with(sequence, kernel, &sequence->given, blocks, warps, shared_bytes);
}

/* For a kernel whose warps share out this many pieces of work. */
static void spread(struct sequence *sequence, const void *kernel, uint64_t pieces, size_t bytes_each)
{
    const struct cuda_stream *stream = sequence->stream;
    unsigned blocks = (unsigned)smaller(pieces, stream->shape.blocks);
    if (blocks == 0)
        return;
    unsigned warps = (unsigned)smaller(divide_up(pieces, blocks), warps_with(stream, bytes_each));
    launch(sequence, kernel, blocks, warps, warps * bytes_each);
}

static void launch_utility(struct sequence *sequence, const struct utility *utility)
{
    struct bulk_job whole = sequence->given.job;
    sequence->given.job.utility = *utility;
    spread(sequence, utility_kernels_of().utility,
           utility->kind == UTILITY_FIND_POINTS ? utility->count : divide_up(utility->count, WARP), 0);
    sequence->given.job = whole;
}

static const void *shape_kernel(enum accumulator_id id, enum value_type type, bool scans)
{
    if (id >= ACCUMULATOR_DOT)
        return id == ACCUMULATOR_DOT ? shape_kernel_dot() : shape_kernel_exact(scans);
#define X(constant, suffix, value) type == (constant) ? shape_kernel_##suffix(scans):
    return VALUE_TYPES(X) NULL;
#undef X
}

/* Each of up to `most` warps of a block has `bytes_each` of shared memory. Few warps are spread over many SMs. */
static void launch_warps(struct sequence *sequence, const void *kernel, void *argument, uint64_t wanted, uint64_t most,
                         size_t bytes_each)
{
    const unsigned blocks = sequence->stream->shape.blocks, warps = (unsigned)smaller(divide_up(wanted, blocks), most);
    launch_with(sequence, kernel, argument, (unsigned)smaller(divide_up(wanted, warps), blocks), warps,
                warps * bytes_each);
}

static void launch_units(struct sequence *sequence, struct shape_launch *given, bool scans)
{
    const struct shape_job *job = &given->job;
    const uint64_t fit = (shared_room(sequence->stream) - JOIN_RECORDS_PLACE) / job->thread_group_bytes;
    launch_warps(sequence, shape_kernel(job->fields->id, job->value_type, scans), given, job->units,
                 smaller(fit, BULK_WARPS), job->thread_group_bytes);
}

/* Few sequences get small blocks, so that they reach many SMs. */
static void launch_join(struct sequence *sequence, struct shape_launch *given)
{
    const struct cuda_stream *stream = sequence->stream;
    const struct shape_job *job = &given->job;
    uint64_t wanted = (uint64_t)join_sequences(job) * job->join_lanes, each = job->record_words * sizeof(uint64_t);
    unsigned threads = job->join_lanes > WARP ? job->join_lanes : WARP;
    while (threads < JOIN_THREADS && 2 * threads * each <= shared_room(stream) - JOIN_RECORDS_PLACE &&
           (uint64_t)threads * stream->shape.blocks < wanted)
        threads *= 2;
    launch_with(sequence, join_kernel(), given,
                (unsigned)smaller(divide_up(wanted, threads), 2 * (uint64_t)stream->shape.blocks), threads / WARP,
                JOIN_RECORDS_PLACE + threads * each);
}

/* Over short segments, several accumulators overflow the instruction cache, which costs more than reading the data
 * again for each. The size of their records stands for that of their code. */
static bool takes_fields_in_turn(const struct shape_job *job)
{
    enum { MOST_WORDS_AT_ONCE = 7, SHORT_SEGMENT_BYTES = 8192 };
    return job->over_segments && job->field_count > 1 && job->record_words > MOST_WORDS_AT_ONCE &&
           job->cut.elements * job->data.size < job->cut.segments * SHORT_SEGMENT_BYTES;
}

static void launch_reduction(struct sequence *sequence, struct shape_launch given, const struct shape_job *job)
{
    const unsigned turns = takes_fields_in_turn(job) ? job->field_count : 1;
    given.job.field_count /= turns;
    for (unsigned turn = 0; turn < turns; turn++) {
        given.job.fields[0] = job->fields[turn];
        given.counts_omitted = turn == 0 && !job->scans;
        launch_units(sequence, &given, false);
    }
}

static void launch_shape(struct sequence *sequence, const struct shape_job *job)
{
    struct shape_launch given = {*job, sequence->stream->exchange, true};
    struct utility search = shape_job_search(job);
    if (job->phases & PHASE_FIND)
        launch_utility(sequence, &search);
    if (job->phases & PHASE_REDUCE)
        launch_reduction(sequence, given, job);
    if (job->phases & PHASE_JOIN)
        launch_join(sequence, &given);
    if (job->phases & PHASE_SCAN)
        launch_units(sequence, &given, true);
}

static void launch_program(struct sequence *sequence, const struct program_job *job)
{
    struct program_launch given = {*job, sequence->stream->exchange};
    const unsigned most = sequence->stream->shape.blocks, blocks = (unsigned)smaller(job->groups, most);
    const unsigned warps = (unsigned)divide_up(job->groups, blocks);
    launch_with(sequence, job->group_memory ? program_kernels_of().off_chip : program_kernels_of().on_chip, &given,
                blocks, warps,
                job->group_memory ? 0 : program_copy_bytes(job->code.word_count) + warps * job->group_bytes);
    const uint64_t join_blocks = divide_up(program_join_items(job) * job->join_lanes, PROGRAM_JOIN_THREADS);
    if (job->joins)
        launch_with(sequence, program_kernels_of().join, &given, (unsigned)smaller(join_blocks, 2 * (uint64_t)most),
                    PROGRAM_JOIN_THREADS / WARP, sizeof job->code.near);
}

static void launch_count(struct sequence *sequence, const struct program_job *program)
{
    struct program_launch given = {*program, sequence->stream->exchange};
    const struct count_job *job = &program->count;
    const uint32_t last = job->partition.buckets ? COUNT_RECORDS : COUNT_ROWS;
    for (uint32_t phase = job->partition.buckets ? COUNT_SIZES : COUNT_ROWS; phase <= last; phase++)
        launch_with(sequence, key_kernels_of().count[phase], &given, job->blocks, COUNT_WARPS,
                    sizeof program->code.near + sizeof(uint32_t) * job->near_words * job->cells +
                        (job->group_memory ? 0 : COUNT_WARPS * job->group_bytes));
}

/* Few long rows are cut into pieces, until every warp has several. Their sums wait in the scratch memory. */
static struct rows_plan cut_rows(const struct rows_job *job)
{
    const uint64_t least_bytes = UINT64_C(4) * ROWS_RING_BYTES, step_bytes = (uint64_t)ROWS_CHAIN * WARP * VECTOR_BYTES;
    const uint64_t bytes = job->length * sizeof(uint16_t), most = SCRATCH_BYTES / sizeof(double);
    struct rows_plan plan = {.pieces = job->rows, .ragged = (job->data | bytes) % VECTOR_BYTES != 0};
    for (; plan.pieces * 2 <= most && bytes >> plan.piece_shift >= least_bytes; plan.pieces *= 2)
        plan.piece_shift++;
    uint64_t piece_bytes = divide_up(bytes, UINT64_C(1) << plan.piece_shift);
    plan.piece_bytes = (uint32_t)(plan.piece_shift ? divide_up(piece_bytes, step_bytes) * step_bytes : bytes);
    return plan;
}

static void launch_rows(struct sequence *sequence, const struct rows_job *job)
{
    struct rows_kernels kernels = rows_kernels_of(job->dtype);
    struct rows_plan *plan = &sequence->given.rows;
    *plan = cut_rows(job);
    uint64_t vectors =
        divide_up(plan->piece_bytes + (plan->ragged ? VECTOR_BYTES - sizeof(uint16_t) : 0), VECTOR_BYTES);
    uint64_t chain = vectors <= ROWS_CHAIN ? 1 : ROWS_CHAIN;
    for (plan->lanes = 1; plan->lanes < WARP && plan->lanes * chain < vectors;)
        plan->lanes *= 2;
    plan->steps = (uint32_t)divide_up(vectors, plan->lanes * chain);
    spread(sequence, chain == 1 ? kernels.short_rows : kernels.long_rows, divide_up(plan->pieces * plan->lanes, WARP),
           ROWS_RING_BYTES);
    if (plan->piece_shift > 0)
        spread(sequence, kernels.join, job->rows, 0);
}

static uint32_t near_counters(const struct cuda_stream *stream)
{
    uint32_t counters = MAX_NEAR_COUNTERS;
    while (counters * sizeof(uint32_t) > shared_room(stream) / 2)
        counters /= 2;
    return counters;
}

/* A launch takes too few elements for a counter of 32 bits to wrap. */
static void launch_histogram_pass(struct sequence *sequence, const struct histogram_pass_job *job)
{
    const struct cuda_stream *stream = sequence->stream;
    const uint64_t most = UINT64_C(1) << 31, size = dtype_bytes(job->dtype),
                   slots = (uint64_t)HISTOGRAM_PASS_DEPTH * TILE_BYTES;
    const uint32_t near = sequence->given.near_counters = near_counters(stream);
    const size_t counters =
        job->binning == BINNING_DIGITS ? near + WARP : counter_copies(job->bins, near) * (job->bins + 1);
    const size_t kept = sizeof(struct histogram_pass_table) + sizeof(uint32_t) * counters;
    unsigned warps = (unsigned)smaller((shared_room(stream) - kept) / slots, BULK_WARPS);
    for (uint64_t done = 0; done < job->count; done += most) {
        struct histogram_pass_job *part = &sequence->given.job.histogram_pass;
        part->data = job->data + done * size;
        part->count = smaller(job->count - done, most);
        unsigned blocks = (unsigned)smaller(divide_up(part->count * size, warps * slots), stream->shape.blocks);
        launch(sequence, histogram_pass_kernel_of(job->dtype), blocks, warps, warps * slots + kept);
    }
}

static void launch_windows(struct sequence *sequence, const struct window_job *job)
{
    const bool is_exact = job->method == WINDOW_EXACT_SUM;
    const size_t each = is_exact ? sizeof(uint64_t) * WARP * job->record_words : window_warp_bytes(job->method);
    const uint64_t wanted = divide_up(job->units * (is_exact || phase_is_of_table(job) ? 1 : job->lanes), WARP);
    const unsigned most = METHOD_HAS_SPARE(job->method) ? SPARE_WINDOW_WARPS : BULK_WARPS;
    launch_warps(sequence, window_kernel(job->method), &sequence->given, wanted,
                 smaller(warps_with(sequence->stream, each), most), each);
}

/* The kernels do nothing once the selection has ended. */
static void launch_radix(struct sequence *sequence, const struct histogram_pass_job *job)
{
    const size_t bytes = job->bins * sizeof(uint64_t);
    launch(sequence, select_kernels_of().clear, 1, BULK_WARPS, 0);
    if (job->radix.passes == 0)
        launch_histogram_pass(sequence, job);
    for (uint32_t pass = 0; pass < job->radix.passes; pass++) {
        launch_histogram_pass(sequence, job);
        launch(sequence, select_kernels_of().pick, 1, BULK_WARPS, bytes);
    }
}

/* If there may be segments with lengths in (shorter, longest]. Blocks are many, since their work may differ. */
static void launch_select_in_blocks(struct sequence *sequence, const void *kernel, unsigned warps, uint32_t shorter,
                                    uint32_t longest)
{
    const struct order_job *job = &sequence->given.job.order;
    const uint64_t blocks = (uint64_t)sequence->stream->shape.blocks * (4 * BULK_WARPS / warps);
    sequence->given.select.shorter = shorter;
    sequence->given.select.longest = longest;
    if (job->offsets ? job->elements > shorter : job->length > shorter && job->length <= longest)
        launch(sequence, kernel, (unsigned)smaller(job->segments, blocks), warps, sizeof(struct select_memory));
}

/* Of segments that differ, lanes take those of up to twice the mean length. */
static void launch_order(struct sequence *sequence, const struct order_job *job)
{
    enum { WARP_SEGMENT = 16384 };
    const struct select_kernels kernels = select_kernels_of();
    if (job->kind != ORDER_SELECT) {
        spread(sequence, kernels.records, divide_up(order_job_items(job), (uint64_t)WARP * STEP_RUN), 0);
        return;
    }
    const bool wide = dtype_bytes(job->coding.dtype) == sizeof(uint64_t);
    const uint64_t length = job->offsets ? 2 * divide_up(job->elements, job->segments) : job->length;
    uint32_t lanes = 1;
    while (lanes < WARP && (uint64_t)lanes * BATCH < length)
        lanes *= 2;
    sequence->given.select.lanes = lanes;
    if (job->offsets || length <= SHORT_SEGMENT)
        spread(sequence, kernels.in_lanes[wide], divide_up(job->segments, WARP / lanes), 0);
    launch_select_in_blocks(sequence, kernels.in_blocks[wide], 1, lanes * BATCH, WARP_SEGMENT);
    launch_select_in_blocks(sequence, kernels.in_blocks[wide], BULK_WARPS, WARP_SEGMENT, UINT32_MAX);
}

/* A solve keeps vectors in what shared memory is left. */
static void launch_product(struct sequence *sequence, struct product_kernels kernels, const struct sparse *matrix)
{
    size_t bytes = (size_t)matrix->warps * SHARED_TILE_BYTES + kept_doubles(matrix) * sizeof(double);
    size_t spare = sequence->given.job.kind == BULK_SOLVE ? shared_room(sequence->stream) - bytes : 0;
    sequence->given.spare_doubles = (uint32_t)(spare / sizeof(double));
    const void *kernel = matrix->panel_columns ? kernels.in_panels
                         : matrix->hot_count   ? kernels.with_hot_columns
                                               : kernels.plain;
    launch(sequence, kernel, matrix->blocks, matrix->warps, bytes + spare);
}

cudaError_t bulk_start(struct cuda_stream *stream, const struct bulk_job *job)
{
    stream->job = bulk_job_token(job);
    stream->tag = stream->next_tag++;
    struct sequence sequence = {
        stream,
        {*job, stream->exchange, stream->mailbox, .tag = stream->tag, .communicator = stream->communicator},
        cudaSuccess};
    if (job->kind == BULK_UTILITY)
        launch_utility(&sequence, &job->utility);
    else if (job->kind == BULK_SHAPE)
        launch_shape(&sequence, job->shape);
    else if (job->kind == BULK_PROGRAM)
        (job->program->use == USE_COUNT ? launch_count : launch_program)(&sequence, job->program);
    else if (job->kind == BULK_ROWS)
        launch_rows(&sequence, &job->rows);
    else if (job->kind == BULK_HISTOGRAM_PASS)
        (job->histogram_pass.binning == BINNING_DIGITS ? launch_radix : launch_histogram_pass)(&sequence,
                                                                                               &job->histogram_pass);
    else if (job->kind == BULK_ORDER)
        launch_order(&sequence, &job->order);
    else if (job->kind == BULK_SORT)
        sequence.result = sort_launch(&job->sort, stream->handle);
    else if (job->kind == BULK_KEY_STEP)
        spread(&sequence, key_kernels_of().step, divide_up(job->key_step.stop - job->key_step.start, WARP * STEP_RUN),
               0);
    else if (job->kind == BULK_TOP)
        spread(&sequence, top_kernel(), divide_up((job->top.stop - job->top.start) * job->top.lanes, WARP), 0);
    else if (job->kind == BULK_WINDOW)
        launch_windows(&sequence, &job->window);
    else if (job->kind == BULK_TOTALS)
        spread(&sequence, key_kernels_of().totals, divide_up(job->totals.slots, WARP), 0);
    else if (job->kind == BULK_SPMV)
        launch_product(&sequence, spmv_kernels_of(), &job->spmv.matrix);
    else
        launch_product(&sequence, solve_kernels_of(), &job->solve.matrix);
    launch(&sequence, utility_kernels_of().report, 1, job->kind == BULK_SPMV ? MAX_SPARSE_BLOCKS / WARP : 1, 0);
    /* The caller will free the job's memory, which the kernels that did start may be using. */
    if (sequence.result != cudaSuccess)
        cudaStreamSynchronize(stream->handle);
    return sequence.result;
}

/* A launch that had to grow the stack would wait for the resident kernel to end, so it is grown now. CUDA
 * reserves it for every thread that the GPU can hold. */
static cudaError_t ready_kernel(const struct cuda_stream *stream, const void *kernel)
{
    struct cudaFuncAttributes attributes;
    size_t stack = 0;
    cudaError_t result = cudaFuncGetAttributes(&attributes, kernel);
    if (result == cudaSuccess)
        result = cudaDeviceGetLimit(&stack, cudaLimitStackSize);
    if (result == cudaSuccess && attributes.localSizeBytes > stack)
        result = cudaDeviceSetLimit(cudaLimitStackSize, attributes.localSizeBytes);
    return result == cudaSuccess ? stream_allow_shared_memory(kernel, shared_room(stream)) : result;
}

static void ready_kernels(const struct cuda_stream *stream, const void *table, size_t size, cudaError_t *result)
{
    for (const void *const *kernel = table; size > 0 && *result == cudaSuccess; kernel++, size -= sizeof *kernel)
        *result = *kernel ? ready_kernel(stream, *kernel) : cudaSuccess;
}

cudaError_t bulk_open(const struct cuda_stream *stream, struct device_facts *facts)
{
    facts->blocks = stream->shape.blocks;
    facts->warps = warps_with(stream, SHARED_TILE_BYTES + KEPT_TILE_DOUBLES * sizeof(double));
    facts->thread_group = WARP;
    facts->least_block_work = facts->warps * (TILE / 4);
    facts->scratch = (uintptr_t)stream->exchange->scratch;
    facts->scratch_bytes = SCRATCH_BYTES;
    facts->shape_warps = BULK_WARPS;
    facts->join_threads = JOIN_THREADS;
    facts->shared_bytes = (uint32_t)shared_room(stream) - JOIN_RECORDS_PLACE;
    facts->tile_bytes = facts->shared_bytes / BULK_WARPS > TILE_BYTES ? facts->shared_bytes / BULK_WARPS : TILE_BYTES;
    facts->task_elements = 1 << 30;
    facts->near_counters = near_counters(stream);
    facts->counter_bytes = (uint32_t)(shared_room(stream) - NEAR_WORDS * sizeof(uint64_t));
    facts->sort_bits = WORD_BITS;
    facts->panel_columns =
        (uint32_t)((shared_room(stream) - (size_t)facts->warps * SHARED_TILE_BYTES) / VECTOR_BYTES * 2);

    cudaError_t result = ready_kernel(stream, join_kernel());
    struct product_kernels products[] = {spmv_kernels_of(), solve_kernels_of()};
    struct rows_kernels rows[] = {rows_kernels_of(DTYPE_F16), rows_kernels_of(DTYPE_BF16)};
    struct utility_kernels utilities = utility_kernels_of();
    struct key_kernels keys = key_kernels_of();
    ready_kernels(stream, &keys, sizeof keys, &result);
    ready_kernels(stream, (const void *[]){top_kernel()}, sizeof(void *), &result);
    struct select_kernels selects = select_kernels_of();
    ready_kernels(stream, &selects, sizeof selects, &result);
    struct program_kernels programs = program_kernels_of();
    ready_kernels(stream, &programs, sizeof programs, &result);
    ready_kernels(stream, products, sizeof products, &result);
    ready_kernels(stream, rows, sizeof rows, &result);
    ready_kernels(stream, &utilities, sizeof utilities, &result);
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT && result == cudaSuccess; dtype++)
        result = ready_kernel(stream, histogram_pass_kernel_of(dtype));
    for (enum window_method method = 0; method < WINDOW_METHOD_COUNT && result == cudaSuccess; method++)
        result = ready_kernel(stream, window_kernel(method));
    const void *wide[] = {shape_kernel_dot(), shape_kernel_exact(false), shape_kernel_exact(true)};
    ready_kernels(stream, wide, sizeof wide, &result);
    for (unsigned i = 0; i < 2 * VALUE_TYPE_COUNT && result == cudaSuccess; i++)
        result = ready_kernel(stream, shape_kernel(ACCUMULATOR_SUM, i / 2, i % 2));
    return result == cudaSuccess ? sort_open(facts->scratch, stream->handle) : result;
}
