/* Three ways, of which the first two leave a smaller request.
 *
 * Narrowing: the best k elements lie in the k tiles whose own best are best. It reads the data once, whatever its
 * order, and often only a few elements of those tiles need be ranked. Picking: each piece of a sequence gives its best
 * k. Sorting: for a k so large that picking would be slow. */
#include "kernels/top.h"

#include "kernels/program/pass.h"
#include "kernels/top/passes.h"
#include "kernels/top/sorting.h"

enum {
    ALWAYS_PICKED = 32,       /* A pick takes k rounds, one after another, */
    MANY_SEQUENCES = 64,      /* which matters less when so many run side by side. */
    LEAST_PIECE = 1024,       /* or else eight times k */
    LEAST_NARROWED = 1 << 20, /* Fewer elements are not worth its jobs. */
    LEAST_TILE_TO_PICK = 16,
    LEAST_TILE_TO_SORT = 4,
    MOST_BOUNDED = 2048, /* the k up to which a bound is tried */
    SAMPLED_PIECE = 2048,
};

static enum status top_find(const struct job_context *job_context, const struct top_request *request,
                            struct indexed_values *result);

void indexed_values_release(struct indexed_values *indexed)
{
    array_release(indexed->values);
    array_release(indexed->nulls);
    array_release(indexed->indices);
    *indexed = (struct indexed_values){0};
}

struct nullable_array indexed_values_take(const struct indexed_values *indexed, bool indices)
{
    return (struct nullable_array){array_retain(indices ? indexed->indices : indexed->values),
                                   indexed->nulls ? array_retain(indexed->nulls) : NULL};
}

static uint64_t length_of(const struct top_request *request)
{
    return request->data.values->count / request->sequences;
}

/* Candidates keep equals in their order, so they need indices only if the result does. */
static struct indexed_values candidates_for(const struct indexed_values *result)
{
    return (struct indexed_values){.output = result->output == TOP_GIVES_VALUES ? TOP_GIVES_VALUES : TOP_GIVES_BOTH};
}

/* The same request, of the candidates that are left. Releases them. */
static enum status top_among(const struct job_context *job_context, struct top_request request, enum status so_far,
                             struct indexed_values *candidates, struct indexed_values *result)
{
    request.data = *candidates;
    enum status status = so_far == STATUS_OK ? top_find(job_context, &request, result) : so_far;
    indexed_values_release(candidates);
    return status;
}

/* ---- Narrowing ---- */

/* A maximum takes NaN as the largest already. A minimum must pass over it, and is then null for a tile with nothing
 * else. That null's value is NaN, so only the tiles that have no maximum stay null. */
static enum status tile_bests(const struct job_context *job_context, const struct top_request *request, uint64_t width,
                              struct indexed_values *bests)
{
    const uint64_t length = length_of(request), extents[] = {request->sequences, length / width, width};
    struct program *program;
    enum status status = program_create(job_context->engine, 3, extents, &program, job_context->error);
    if (status != STATUS_OK)
        return status;
    const struct indexed_values *data = &request->data;
    const node_id node = program_input(
        program, &(struct strided_array){data->values, data->nulls, .strides = {(int64_t)length, (int64_t)width, 1}});
    const bool keeps_nan = request->smallest && !request->omit_nan && dtype_kind(data->values->dtype) == KIND_FLOAT;
    const struct aggregate aggregates[] = {
        {request->smallest ? OP_MIN : OP_MAX, node, .omit_nan = request->omit_nan || keeps_nan},
        {OP_MAX, .node = node},
    };
    struct nullable_array found[2] = {0};
    status = engine_aggregate(&(struct selection){program, NO_NODE, job_context->deadline}, 1 << 2, aggregates,
                              1 + (keeps_nan && data->nulls), found, job_context->report, &(struct program_fault){0},
                              job_context->error);
    program_destroy(program);
    if (status == STATUS_OK) {
        *bests = (struct indexed_values){found[0].values, .nulls = found[keeps_nan].nulls};
        array_release(found[!keeps_nan].nulls);
        array_release(found[1].values);
    }
    return status;
}

/* A few of the best tiles of each piece make k or more, so no result is worse than the worst of those. Unless the data
 * has a trend or many ties, not many more elements reach that bound. Otherwise the result stays NULL. */
static enum status top_by_bound(const struct job_context *job_context, const struct top_request *request,
                                const struct indexed_values *bests, uint64_t width, struct indexed_values *result)
{
    const uint64_t tiles = bests->values->count, fewest = divide_up(request->k, 4);
    struct top_request pieces = *request;
    pieces.data = (struct indexed_values){0};
    pieces.sequences = tiles / SAMPLED_PIECE > fewest ? tiles / SAMPLED_PIECE : fewest;
    pieces.k = divide_up(request->k, pieces.sequences);
    const uint64_t each = tiles / pieces.sequences, used = each * pieces.sequences;
    struct indexed_values samples = {.output = TOP_GIVES_VALUES};
    enum status status = array_slice(bests->values, 0, used, &pieces.data.values, job_context->error);
    if (status == STATUS_OK && bests->nulls)
        status = array_slice(bests->nulls, 0, used, &pieces.data.nulls, job_context->error);
    if (status == STATUS_OK)
        status = pieces_pick(job_context, &pieces, each, &samples);
    if (status == STATUS_OK && !samples.nulls)
        status = top_of_filtered(job_context, request, bests, width, samples.values, result);
    indexed_values_release(&pieces.data);
    indexed_values_release(&samples);
    return status;
}

/* The tiles are taken in their stored order, so that the first of equals still wins. */
static enum status top_by_narrowing(const struct job_context *job_context, const struct top_request *request,
                                    uint64_t width, struct indexed_values *result)
{
    struct indexed_values bests = {0}, chosen = {.output = TOP_GIVES_INDICES}, ordered = {.output = TOP_GIVES_VALUES},
                          candidates = candidates_for(result);
    enum status status = tile_bests(job_context, request, width, &bests);
    if (status == STATUS_OK && request->sequences == 1 && request->k <= MOST_BOUNDED && !request->data.indices &&
        rank_set_count(request->data.values->ranks) == 1)
        status = top_by_bound(job_context, request, &bests, width, result);
    if (result->values || result->indices || status != STATUS_OK) {
        indexed_values_release(&bests);
        return status;
    }
    status = top_among(job_context, *request, status, &bests, &chosen);
    struct top_request rising = {
        {chosen.indices, .nulls = chosen.nulls}, request->sequences, NULL, request->k, .smallest = true,
        .input_bytes = request->input_bytes};
    if (status == STATUS_OK)
        status = top_find(job_context, &rising, &ordered);
    indexed_values_release(&chosen);
    if (status == STATUS_OK)
        status = tiles_take(job_context, request, (struct nullable_array){ordered.values, ordered.nulls}, width,
                            &candidates);
    indexed_values_release(&ordered);
    return top_among(job_context, *request, status, &candidates, result);
}

/* ---- Picking ---- */

static enum status longest_segment(const struct job_context *job_context, const struct top_request *request,
                                   uint64_t *longest)
{
    struct program *program;
    struct nullable_array found = {0};
    enum status status = program_create(job_context->engine, 1, &request->sequences, &program, job_context->error);
    if (status != STATUS_OK)
        return status;
    const node_id end = program_input(program, &(struct strided_array){request->offsets, .first = 1, .strides = {1}});
    const node_id start = program_input(program, &(struct strided_array){request->offsets, .strides = {1}});
    const struct aggregate length = {OP_MAX, .node = program_binary(program, OPERATION_SUBTRACT, end, start)};
    status = engine_aggregate(&(struct selection){program, NO_NODE, job_context->deadline}, ALL_AXES, &length, 1,
                              &found, job_context->report, &(struct program_fault){0}, job_context->error);
    program_destroy(program);
    if (status == STATUS_OK)
        status = array_read(found.values, 0, 1, longest, job_context->error);
    nullable_array_release(&found);
    return status;
}

/* Segments are cut at each multiple of the width. Gives each one's first piece, and the offsets of their picks. */
static enum status pieces_number(const struct job_context *job_context, const struct top_request *request,
                                 uint64_t width, struct nullable_array results[2])
{
    struct program *program;
    enum status status = program_create(job_context->engine, 1, &request->offsets->count, &program, job_context->error);
    if (status != STATUS_OK)
        return status;
    const node_id cuts =
        node_with_integer(program, OPERATION_FLOOR_DIVIDE, program_column(program, request->offsets, NULL), width);
    const node_id first = program_binary(program, OPERATION_ADD, program_row(program), cuts);
    status = nodes_evaluate(job_context, program, NO_NODE,
                            (node_id[]){first, node_with_integer(program, OPERATION_MULTIPLY, first, request->k)}, 2,
                            results);
    program_destroy(program);
    return status;
}

static enum status pieces_bound(const struct job_context *job_context, const struct top_request *request,
                                uint64_t width, struct array *first_pieces, struct nullable_array *offsets)
{
    const uint64_t count = request->offsets->count + request->data.values->count / width;
    struct program *program;
    enum status status = program_create(job_context->engine, 1, &count, &program, job_context->error);
    if (status != STATUS_OK)
        return status;
    const node_id piece = program_row(program);
    const node_id segment =
        node_with_integer(program, OPERATION_SUBTRACT, program_search(program, first_pieces, piece), 1);
    const node_id cut = node_with_integer(program, OPERATION_MULTIPLY,
                                          program_binary(program, OPERATION_SUBTRACT, piece, segment), width);
    const node_id start =
        program_binary(program, OPERATION_MAXIMUM, program_look_up(program, request->offsets, NULL, segment), cut);
    status = nodes_evaluate(job_context, program, NO_NODE, &start, 1, offsets);
    program_destroy(program);
    return status;
}

static enum status top_of_long_segments(const struct job_context *job_context, const struct top_request *request,
                                        uint64_t width, struct indexed_values *result)
{
    struct nullable_array numbered[2] = {0}, bounds = {0};
    struct indexed_values picked = candidates_for(result);
    struct top_request pieces = *request, next = *request;
    enum status status = pieces_number(job_context, request, width, numbered);
    if (status == STATUS_OK)
        status = pieces_bound(job_context, request, width, numbered[0].values, &bounds);
    if (status == STATUS_OK) {
        pieces.offsets = bounds.values;
        pieces.sequences = bounds.values->count - 1;
        status = pieces_pick(job_context, &pieces, width, &picked);
    }
    nullable_array_release(&bounds);
    nullable_array_release(&numbered[0]);
    next.offsets = numbered[1].values;
    status = top_among(job_context, next, status, &picked, result);
    nullable_array_release(&numbered[1]);
    return status;
}

static enum status top_by_picking(const struct job_context *job_context, const struct top_request *request,
                                  struct indexed_values *result)
{
    const uint64_t width = 8 * request->k > LEAST_PIECE ? 8 * request->k : LEAST_PIECE;
    uint64_t longest = request->offsets ? request->data.values->count : length_of(request);
    enum status status =
        request->offsets && longest > width ? longest_segment(job_context, request, &longest) : STATUS_OK;
    if (status != STATUS_OK || longest <= width)
        return status == STATUS_OK ? pieces_pick(job_context, request, width, result) : status;
    if (request->offsets)
        return top_of_long_segments(job_context, request, width, result);
    struct indexed_values picked = candidates_for(result);
    status = pieces_pick(job_context, request, width, &picked);
    return top_among(job_context, *request, status, &picked, result);
}

/* ---- The choice ---- */

/* The tiles are about as many as the elements of k of them. */
static uint64_t tile_width(const struct top_request *request)
{
    uint64_t width = 1;
    while (2 * width * width < length_of(request) / request->k)
        width *= 2;
    return width;
}

static enum status top_find(const struct job_context *job_context, const struct top_request *request,
                            struct indexed_values *result)
{
    const uint64_t found = smaller(request->k, length_of(request)), width = tile_width(request);
    const bool picks = found <= (request->sequences < MANY_SEQUENCES ? ALWAYS_PICKED : MOST_PICKED);
    const uint64_t size = dtype_bytes(request->data.values->dtype), candidate = size + sizeof(uint64_t) + sizeof(bool);
    const bool takes_little = found * width * candidate <= length_of(request) * size;
    if (!request->offsets && request->data.values->count >= LEAST_NARROWED &&
        (picks ? width >= LEAST_TILE_TO_PICK : width >= LEAST_TILE_TO_SORT && takes_little))
        return top_by_narrowing(job_context, request, width, result);
    return (picks || request->offsets ? top_by_picking : top_by_sorting)(job_context, request, result);
}

enum status engine_top(const struct top_request *request, struct indexed_values *result, struct job_report *report,
                       struct error *error)
{
    const struct job_context job_context = {request->data.values->engine, request->deadline, report, error};
    const uint64_t used = report->count;
    struct top_request sized = *request;
    sized.input_bytes = array_largest_shard(request->data.values) * dtype_bytes(request->data.values->dtype);
    *result = (struct indexed_values){.output = request->output};
    enum status status = top_find(&job_context, &sized, result);
    if (status != STATUS_OK)
        indexed_values_release(result);
    report->count = used;
    return status;
}
