#include "kernels/top/passes.h"

#include <stdlib.h>

#include "kernels/keys/top_run.h"
#include "kernels/plan/offsets.h"

enum { FROM_VALUES, FROM_NULLS, FROM_INDICES, TO_VALUES, TO_NULLS, TO_INDICES, PLACES, PLACE_NULLS, TASK_SLICES };

/* After a failure, the functions that take it do nothing. */
struct top_pass {
    const struct job_context *job_context;
    const struct top_request *request;
    struct indexed_values *result;
    struct top_job pattern;
    enum status status;
    rank_set ranks;   /* that hold the data, or one if the host does */
    uint64_t omitted; /* the total of the jobs' error flags */
    /* The next wave of tasks. */
    rank_set busy;
    struct bulk_job jobs[MAX_RANKS];
    struct slice slices[MAX_RANKS][TASK_SLICES];
};

static void pass_begin(struct top_pass *pass, const struct job_context *job_context, const struct top_request *request,
                       uint64_t count, struct indexed_values *result)
{
    const struct array *values = request->data.values;
    struct error *error = job_context->error;
    pass->job_context = job_context;
    pass->request = request;
    pass->result = result;
    pass->pattern = (struct top_job){.dtype = values->dtype,
                                     .smallest = request->smallest,
                                     .omit_nan = request->omit_nan,
                                     .lanes = 1,
                                     .k = request->k,
                                     .length = values->count / request->sequences};
    pass->ranks = values->ranks ? values->ranks : array_emptiest_rank(job_context->engine);
    pass->omitted = 0;
    pass->busy = 0;
    dtype_store(values->dtype, &pass->pattern.fill, 0, null_fill(values->dtype));
    const bool has_indices = result->output != TOP_GIVES_VALUES;
    struct array **widest = has_indices ? &result->indices : &result->values;
    pass->status = array_create_near(job_context->engine, pass->ranks, has_indices ? DTYPE_I64 : values->dtype, count,
                                     widest, error);
    if (pass->status == STATUS_OK && result->output == TOP_GIVES_BOTH)
        pass->status = array_create_like(*widest, values->dtype, &result->values, error);
    if (pass->status == STATUS_OK)
        pass->status = array_create_like(*widest, DTYPE_BOOL, &result->nulls, error);
}

static enum status pass_end(const struct top_pass *pass)
{
    if (pass->omitted == 0) {
        array_release(pass->result->nulls);
        pass->result->nulls = NULL;
    }
    return pass->status;
}

static struct stretch shard_of(const struct top_pass *pass, unsigned rank)
{
    const struct array *values = pass->request->data.values;
    return values->ranks ? (struct stretch){rank, values->shards[rank].first, values->shards[rank].count}
                         : (struct stretch){rank, 0, values->count};
}

/* A take writes only some of its elements, so it must have the others. */
static uint64_t bind(struct top_pass *pass, unsigned slot, struct array *array, struct stretch stretch)
{
    struct slice *slice = &pass->slices[stretch.rank][slot];
    bool overwrites = slot >= TO_VALUES && slot <= TO_INDICES && pass->pattern.kind != TOP_TAKE;
    if (pass->status == STATUS_OK && array && stretch.count > 0)
        pass->status = (overwrites ? slice_borrow : slice_fetch)(array, stretch, slice, pass->job_context->error);
    return slice->address;
}

static struct top_columns columns_bind(struct top_pass *pass, unsigned slot, const struct indexed_values *columns,
                                       struct stretch stretch)
{
    uint64_t values = bind(pass, slot, columns->values, stretch), nulls = bind(pass, slot + 1, columns->nulls, stretch);
    return (struct top_columns){values, nulls, bind(pass, slot + 2, columns->indices, stretch)};
}

/* Each item writes `each` elements. */
static struct top_job *task_add(struct top_pass *pass, struct stretch from, uint64_t start, uint64_t stop,
                                uint64_t each)
{
    pass->busy |= RANK_BIT(from.rank);
    memset(pass->slices[from.rank], 0, sizeof *pass->slices);
    pass->jobs[from.rank] = (struct bulk_job){BULK_TOP, .top = pass->pattern};
    struct top_job *job = &pass->jobs[from.rank].top;
    job->start = start;
    job->stop = stop;
    job->first = from.first;
    job->count = from.count;
    job->from = columns_bind(pass, FROM_VALUES, &pass->request->data, from);
    job->to =
        columns_bind(pass, TO_VALUES, pass->result, (struct stretch){from.rank, start * each, (stop - start) * each});
    return job;
}

static void wave_run(struct top_pass *pass)
{
    union outcome outcomes[MAX_RANKS];
    if (pass->status == STATUS_OK)
        pass->status = job_context_give_way(pass->job_context, pass->busy);
    if (pass->status == STATUS_OK)
        pass->status = bulk_run(pass->job_context, pass->busy, pass->jobs, outcomes);
    FOR_RANKS (rank, pass->busy) {
        pass->omitted += pass->status == STATUS_OK ? outcomes[rank].error_flags.omitted : 0;
        for (unsigned slot = TO_VALUES; slot <= TO_INDICES && pass->status == STATUS_OK; slot++)
            pass->status = slice_return(&pass->slices[rank][slot], pass->job_context->error);
        for (unsigned slot = 0; slot < TASK_SLICES; slot++)
            slice_release(&pass->slices[rank][slot]);
    }
    pass->busy = 0;
}

static uint64_t task_elements(const struct top_pass *pass, unsigned rank)
{
    return pass->job_context->engine->ranks[rank].facts.task_elements;
}

/* ---- Picking ---- */

static uint64_t piece_count(const struct top_pass *pass)
{
    return pass->result->nulls->count / pass->pattern.k;
}

static uint64_t piece_start(struct top_pass *pass, uint64_t piece)
{
    const struct top_job *job = &pass->pattern;
    uint64_t start = 0;
    if (piece == piece_count(pass))
        return pass->request->data.values->count;
    if (!pass->request->offsets)
        return piece / job->stride * job->length + piece % job->stride * job->width;
    if (piece > 0 && pass->status == STATUS_OK)
        pass->status = offsets_read(pass->request->offsets, piece, &start, pass->job_context->error);
    return start;
}

/* How many pieces start below the position. Past the data, its end counts as one more. */
static uint64_t pieces_below(struct top_pass *pass, uint64_t position)
{
    const struct top_job *job = &pass->pattern;
    uint64_t count = 0;
    if (position == 0 || position > pass->request->data.values->count)
        return position == 0 ? 0 : piece_count(pass) + 1;
    if (!pass->request->offsets)
        return position / job->length * job->stride + divide_up(position % job->length, job->width);
    if (pass->status == STATUS_OK)
        pass->status = offsets_count_below(pass->request->offsets, 0, position, &count, pass->job_context->error);
    return count;
}

/* A piece that ends on another rank is a task of its own, so that only it is copied. Gives the next piece. */
static uint64_t pick_add(struct top_pass *pass, unsigned rank, uint64_t start, uint64_t most)
{
    const struct stretch shard = shard_of(pass, rank);
    const uint64_t first = piece_start(pass, start), room = task_elements(pass, rank);
    uint64_t stop = pieces_below(pass, smaller(first + room, shard.first + shard.count) + 1) - 1;
    stop = smaller(smaller(stop, most), start + room / pass->pattern.k);
    stop = stop > start ? stop : start + 1;
    const struct stretch from = {rank, first, piece_start(pass, stop) - first};
    struct top_job *job = task_add(pass, from, start, stop, pass->pattern.k);
    job->places = bind(pass, PLACES, pass->request->offsets, (struct stretch){rank, start, stop - start + 1});
    const uint32_t thread_group = pass->job_context->engine->ranks[rank].facts.thread_group;
    while (job->lanes < thread_group && (uint64_t)job->lanes * TOP_RUN < from.count / (stop - start) + job->k / 2)
        job->lanes *= 2;
    return stop;
}

/* A rank takes the pieces that start in its shard. */
enum status pieces_pick(const struct job_context *job_context, const struct top_request *request, uint64_t width,
                        struct indexed_values *result)
{
    const uint64_t length = request->data.values->count / request->sequences;
    const uint64_t stride = request->offsets || length == 0 ? 1 : divide_up(length, width);
    uint64_t next[MAX_RANKS] = {0}, stops[MAX_RANKS] = {0}, taken = 0;
    struct top_pass pass;
    pass_begin(&pass, job_context, request, request->sequences * stride * request->k, result);
    pass.pattern.kind = TOP_PICK;
    pass.pattern.width = width;
    pass.pattern.stride = stride;
    if (pass.status != STATUS_OK)
        return pass.status;
    FOR_RANKS (rank, pass.ranks) {
        const struct stretch shard = shard_of(&pass, rank);
        const uint64_t end = shard.first + shard.count;
        next[rank] = taken;
        stops[rank] = taken = end == request->data.values->count ? piece_count(&pass) : pieces_below(&pass, end);
    }
    while (pass.status == STATUS_OK) {
        FOR_RANKS (rank, pass.ranks)
            if (next[rank] < stops[rank])
                next[rank] = pick_add(&pass, rank, next[rank], stops[rank]);
        if (!pass.busy)
            break;
        wave_run(&pass);
    }
    return pass_end(&pass);
}

/* ---- Taking ---- */

/* The ranks go one after another, each through the results of the sequences that it holds some of. */
enum status tiles_take(const struct job_context *job_context, const struct top_request *request,
                       struct nullable_array tiles, uint64_t width, struct indexed_values *result)
{
    const uint64_t length = request->data.values->count / request->sequences;
    const uint64_t each = request->k * width + length % width, stride = tiles.values->count / request->sequences;
    struct top_pass pass;
    pass_begin(&pass, job_context, request, request->sequences * each, result);
    pass.pattern.kind = TOP_TAKE;
    pass.pattern.width = width;
    pass.pattern.stride = stride;
    FOR_RANKS (rank, pass.ranks) {
        const struct stretch shard = shard_of(&pass, rank);
        const uint64_t end = shard.count > 0 ? divide_up(shard.first + shard.count, length) * each : 0;
        for (uint64_t start = shard.first / length * each, stop; start < end && pass.status == STATUS_OK;
             start = stop) {
            stop = smaller(start + task_elements(&pass, rank), end);
            struct top_job *job = task_add(&pass, shard, start, stop, 1);
            const struct stretch entries = {rank, start / each * stride,
                                            ((stop - 1) / each - start / each) * stride + smaller(request->k, stride)};
            job->places = bind(&pass, PLACES, tiles.values, entries);
            job->place_nulls = bind(&pass, PLACE_NULLS, tiles.nulls, entries);
            wave_run(&pass);
        }
    }
    return pass_end(&pass);
}

/* ---- Filtering ---- */

/* Ranking takes the square of their number. */
static uint64_t most_ranked(const struct top_request *request)
{
    return 4096 + 4 * request->k;
}

static enum status worst_key(const struct top_pass *pass, struct array *samples, uint64_t *worst)
{
    void *values = malloc(samples->count * dtype_bytes(samples->dtype));
    if (!values)
        return fail(pass->job_context->error, STATUS_OUT_OF_MEMORY, "the host has no memory for a top-k");
    const struct top_order order = top_order_of(&pass->pattern);
    enum status status = array_read(samples, 0, samples->count, values, pass->job_context->error);
    for (uint64_t i = 0; i < samples->count && status == STATUS_OK; i++) {
        const uint64_t key = top_key(order, top_bits(&pass->pattern, (uintptr_t)values, i));
        *worst = key > *worst ? key : *worst;
    }
    free(values);
    return status;
}

static enum status candidates_rank(const struct job_context *job_context, const struct top_request *request,
                                   unsigned rank, uint64_t count, struct indexed_values *result)
{
    struct top_pass pass;
    pass_begin(&pass, job_context, request, request->k, result);
    pass.pattern.kind = TOP_RANK;
    pass.pattern.lanes = job_context->engine->ranks[rank].facts.thread_group;
    if (pass.status != STATUS_OK)
        return pass.status;
    task_add(&pass, (struct stretch){rank, 0, count}, 0, request->k, 1)->stop = count;
    wave_run(&pass);
    return pass_end(&pass);
}

enum status top_of_filtered(const struct job_context *job_context, const struct top_request *request,
                            const struct indexed_values *bests, uint64_t width, struct array *samples,
                            struct indexed_values *result)
{
    const unsigned rank = (unsigned)__builtin_ctzll(request->data.values->ranks);
    const struct stretch tiles = {rank, 0, bests->values->count};
    struct top_request passing = *request;
    passing.data = (struct indexed_values){0};
    struct top_pass pass;
    pass_begin(&pass, job_context, request, most_ranked(request), &passing.data);
    pass.pattern.kind = TOP_FILTER;
    pass.pattern.k = most_ranked(request);
    pass.pattern.width = width;
    pass.pattern.stride = tiles.count + 1;
    if (pass.status == STATUS_OK)
        pass.status = worst_key(&pass, samples, &pass.pattern.bound);
    if (pass.status == STATUS_OK) {
        struct top_job *job = task_add(&pass, shard_of(&pass, rank), 0, pass.pattern.k, 1);
        job->stop = job->stride * divide_up(width, TOP_SPAN);
        job->places = bind(&pass, PLACES, bests->values, tiles);
        job->place_nulls = bind(&pass, PLACE_NULLS, bests->nulls, tiles);
        wave_run(&pass);
    }
    if (pass.status == STATUS_OK && pass.omitted <= pass.pattern.k)
        pass.status = candidates_rank(job_context, &passing, rank, pass.omitted, result);
    indexed_values_release(&passing.data);
    return pass.status;
}
