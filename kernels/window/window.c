/* Chooses a window's method and tiles, and goes again where a pass could not prove its results. */
#include "kernels/window.h"

#include <inttypes.h>

#include "kernels/array/transfer.h"
#include "kernels/window/lanes/exact.h"
#include "kernels/window/lanes/record.h"
#include "kernels/window/tasks.h"

enum {
    EXACT_BAND_ROWS = 2048,
    /* In a band of several columns, whose rows are to stay in the cache from one to the next. */
    EWMA_COLUMN_ROWS = 1024,
    EWMA_SHARD_BANDS = 128, /* at least, since the band that crosses a shard's end is copied with its results */
    COLUMN_LANES = 8,       /* A warp then takes four columns, which fill a sector of memory. */
    PERIOD_WASTE = 4,       /* A rest costs about as much as idle lanes for this part of a window. */
    EWMA_REACH = 38,        /* After so many times 1 / alpha rows, a weight is below 2^-54. */
};

enum dtype window_result_dtype(enum op op, enum dtype data)
{
    return op == OP_SHIFT ? data : op == OP_EWMA ? DTYPE_F64 : engine_result_dtype(op, data, data);
}

static enum window_method method_of(enum op op, enum dtype dtype)
{
    const bool is_float = dtype_kind(dtype) == KIND_FLOAT;
    if (op == OP_MIN || op == OP_MAX)
        return dtype_bytes(dtype) <= sizeof(int32_t) ? WINDOW_NARROW_EXTREME : WINDOW_EXTREME;
    if (op == OP_SUM || op == OP_MEAN)
        return dtype == DTYPE_F64 ? WINDOW_REAL_SUM : is_float ? WINDOW_NARROW_SUM : WINDOW_INTEGER_SUM;
    if (op == OP_VAR || op == OP_STD)
        return is_float ? WINDOW_REAL_MOMENTS : WINDOW_INTEGER_MOMENTS;
    return op == OP_SHIFT ? WINDOW_SHIFT : op == OP_EWMA ? WINDOW_EWMA : WINDOW_COUNT;
}

static struct key_format key_format_of(enum dtype dtype, bool greatest, bool is_narrow)
{
    const unsigned key_bits = is_narrow ? 32 : 64;
    const uint64_t top_bit = UINT64_C(1) << (key_bits - 1), turn = greatest ? UINT64_MAX : 0;
    struct key_format format = {UINT64_C(1) << (key_bits - 8 * dtype_bytes(dtype)), 0, turn, 0, top_bit};
    if (dtype_kind(dtype) == KIND_UNSIGNED)
        format.offset += top_bit;
    if (dtype_kind(dtype) == KIND_FLOAT) {
        const uint64_t nans = top_bit - 1 - element_bits(dtype, dtype_limit(dtype, false)) * format.scale;
        format.negative_flip = top_bit - 1;
        format.offset += nans;
        format.least_number += 2 * nans;
    }
    return format;
}

static uint64_t least_values(const struct window_request *request)
{
    if (request->op >= OP_LIMIT || request->op == OP_COUNT)
        return 0;
    const enum null_rule rule = op_table[request->op].null;
    const uint64_t needed = rule == NULL_NEVER ? 0 : rule == NULL_IF_EMPTY ? 1 : request->size.ddof + 1;
    return needed > request->size.min_count ? needed : request->size.min_count;
}

/* ---- Tiles ---- */

static const struct device_facts *facts_of(const struct window_pass *pass)
{
    return &pass->job_context.engine->ranks[rank_set_first(pass->data.values->ranks)].facts;
}

static uint32_t run_of(const struct window_pass *pass)
{
    const bool is_narrow = method_is_narrow(pass->job.method);
    return facts_of(pass)->thread_group == 1 ? CPU_WINDOW_RUN : is_narrow ? GPU_NARROW_RUN : GPU_WINDOW_RUN;
}

static void bands_choose(struct window_job *job, uint64_t band_rows)
{
    job->band_rows = band_rows;
    job->bands = bands_before(job, job->length);
}

/* Enough that the top one gives only a few records to a range of so many bands. */
static uint8_t levels_for(uint64_t bands)
{
    uint8_t levels = bands > 0;
    for (; bands > UINT64_C(2) * TABLE_RADIX; bands /= TABLE_RADIX)
        levels++;
    return levels;
}

/* The most whose tile has no more than so many rows. */
static uint32_t lanes_within(const struct window_pass *pass, uint64_t rows)
{
    uint32_t lanes = 1;
    while (lanes < (pass->job.inner > 1 ? COLUMN_LANES : MOST_WINDOW_LANES) &&
           UINT64_C(2) * lanes * run_of(pass) <= rows)
        lanes *= 2;
    return lanes;
}

static void window_cut(struct window_pass *pass)
{
    struct window_job *job = &pass->job;
    const uint64_t window = (uint64_t)job->lag;
    job->block = (uint32_t)smaller(window, run_of(pass));
    job->first_block = (run_of(pass) - 1) % job->block + 1;
    for (uint32_t start = job->first_block; start < run_of(pass); start += job->block)
        job->block_starts |= UINT64_C(1) << start;
    job->lanes = lanes_within(pass, window);
    const uint64_t tile = (uint64_t)job->lanes * run_of(pass), tiles = divide_up(window, tile);
    if (window >= 2 * tile && tiles * tile - window <= window / PERIOD_WASTE) {
        job->middle_bands = tiles - 1;
    } else if (window >= tile) {
        job->middle_bands = window / tile - 1;
        job->rest_rows = (uint32_t)(window % tile);
    }
    if (job->middle_bands > 0 && job->rest_rows == 0) {
        job->period_bands = job->middle_bands + 1;
        job->band_share = 1 / (double)job->period_bands;
    }
    bands_choose(job, tile);
    job->levels = levels_for(job->middle_bands);
}

/* A slab moves as one sequence, so that no band holds many rows of a shard. */
static void shift_cut(struct window_pass *pass)
{
    struct window_job *job = &pass->job;
    job->lag *= (int64_t)job->inner;
    job->length *= job->inner;
    job->inner = 1;
    job->lanes = lanes_within(pass, job->length);
    bands_choose(job, (uint64_t)job->lanes * run_of(pass));
}

/* A single column has a band for each group that runs at once. Only the end of a long band then matters to the next,
 * unless nulls or NaN put other rows in reach. A short one is a single tile, so that a warp's runs follow each other.
 */
static void ewma_cut(struct window_pass *pass)
{
    struct window_job *job = &pass->job;
    const struct device_facts *facts = facts_of(pass);
    job->lanes =
        lanes_within(pass, job->inner == 1 ? 2 * job->length : run_of(pass) * facts->thread_group / job->inner);
    const uint64_t tile = (uint64_t)job->lanes * run_of(pass);
    const uint64_t groups =
        (uint64_t)facts->blocks *
        (facts->thread_group > 1 ? smaller(facts->shared_bytes / window_warp_bytes(WINDOW_EWMA), facts->shape_warps)
                                 : 1);
    const uint64_t shard = array_largest_shard(pass->data.values);
    const uint64_t share = smaller(divide_up(smaller(shard, window_job_elements(pass)), groups),
                                   shard < pass->data.values->count ? shard / EWMA_SHARD_BANDS : shard);
    const uint64_t rows = job->inner == 1 && share > EWMA_COLUMN_ROWS ? share : EWMA_COLUMN_ROWS;
    bands_choose(job, divide_up(divide_up(job->length, divide_up(job->length, rows)), tile) * tile);
    job->run_decay = exp(run_of(pass) * job->log_decay);
    for (uint32_t row = 0; row < run_of(pass); row++)
        job->run_weight = job->run_weight * job->decay + 1;
    job->middle_bands = job->bands - 1;
    job->levels = levels_for(job->middle_bands);
    const double reach = 1 + EWMA_REACH / fabs(job->log_decay);
    if (job->levels > 0 && !pass->data.nulls && !job->omit_nan && reach < (double)job->band_rows)
        job->skipped_rows = (job->band_rows - (uint64_t)reach) / tile * tile;
}

static void exact_cut(struct window_job *job)
{
    job->method = WINDOW_EXACT_SUM;
    job->record_words = exact_record_words(job);
    job->period_bands = 0;
    bands_choose(job, smaller(EXACT_BAND_ROWS, job->length));
    job->middle_bands = (uint64_t)job->lag / job->band_rows;
    job->rest_rows = (uint32_t)((uint64_t)job->lag % job->band_rows);
    job->levels = job->bands > 1 ? levels_for(job->middle_bands) : 0;
}

static void job_describe(struct window_pass *pass, const struct window_request *request)
{
    const enum dtype dtype = pass->data.values->dtype;
    const bool is_float = dtype_kind(dtype) == KIND_FLOAT;
    const enum window_method method = method_of(request->op, dtype);
    const enum dtype result_dtype = window_result_dtype(request->op, dtype);
    const int64_t length = (int64_t)request->segments.length, rows = request->size.rows;
    pass->job = (struct window_job){
        .method = (uint8_t)method,
        .op = (uint8_t)request->op,
        .dtype = (uint8_t)dtype,
        .result_dtype = (uint8_t)result_dtype,
        .element_bytes = (uint8_t)dtype_bytes(dtype),
        .null_bits =
            dtype_kind(result_dtype) == KIND_FLOAT ? element_bits(result_dtype, wide_of_real(canonical(NAN))) : 0,
        .keys = key_format_of(dtype, request->op == OP_MAX, method == WINDOW_NARROW_EXTREME),
        .omit_nan = request->omit_nan && is_float && method != WINDOW_SHIFT,
        .record_words = window_record_words(method),
        .outer = request->segments.outer,
        .length = request->segments.length,
        .inner = request->segments.inner,
        .lag = rows > length    ? length
               : rows < -length ? -length
                                : rows,
        .least = least_values(request),
        .ddof = request->size.ddof,
        .decay = 1 - request->size.alpha,
        .log_decay = log(1 - request->size.alpha),
    };
    (method == WINDOW_SHIFT ? shift_cut : method == WINDOW_EWMA ? ewma_cut : window_cut)(pass);
}

/* ---- Passes ---- */

static bool may_be_null(const struct window_pass *pass)
{
    const struct window_job *job = &pass->job;
    if (job->method == WINDOW_EWMA || job->method == WINDOW_SHIFT)
        return pass->data.nulls || job->lag != 0;
    return job->least > (pass->data.nulls || job->omit_nan ? 0 : 1);
}

static enum status passes_run(struct window_pass *pass)
{
    struct window_job *job = &pass->job;
    struct error *error = pass->job_context.error;
    enum status status =
        may_be_null(pass) ? array_create_like(pass->data.values, DTYPE_BOOL, &pass->results.nulls, error) : STATUS_OK;
    if (status == STATUS_OK)
        status = window_pass_run(pass);
    if (status == STATUS_OK && pass->error_flags.unproved) {
        job->skipped_rows = 0;
        if (method_sums_floats(job->method))
            exact_cut(job);
        status = window_pass_run(pass);
    }
    if (status == STATUS_OK && pass->error_flags.first_fault != UINT64_MAX)
        return fail(error, STATUS_OVERFLOW,
                    "the sum of the window that ends at index %" PRIu64
                    " does not fit in %s; cast the values to f64 for a rounded one",
                    pass->error_flags.first_fault, dtype_table[job->result_dtype].name);
    return status;
}

static enum status data_place(struct nullable_array data, struct nullable_array *placed, struct error *error)
{
    enum status status = transfer_onto_ranks(data.values, &placed->values, error);
    return status == STATUS_OK && data.nulls ? transfer_onto_ranks(data.nulls, &placed->nulls, error) : status;
}

enum status engine_window(const struct window_request *request, struct nullable_array *result,
                          struct job_report *report, struct error *error)
{
    const struct array *values = request->data.values;
    struct window_pass pass = {{values->engine, request->deadline, report, error}, .error_flags = error_flags_empty()};
    enum status status = data_place(request->data, &pass.data, error);
    if (status == STATUS_OK)
        status = array_create_like(pass.data.values, window_result_dtype(request->op, values->dtype),
                                   &pass.results.values, error);
    if (status == STATUS_OK && values->count > 0) {
        job_describe(&pass, request);
        status = passes_run(&pass);
    }
    *result = (struct nullable_array){0};
    if (status == STATUS_OK) {
        result->values = array_retain(pass.results.values);
        result->nulls = pass.error_flags.first_null[0] == UINT64_MAX ? NULL : array_retain(pass.results.nulls);
    }
    nullable_array_release(&pass.results);
    nullable_array_release(&pass.data);
    return status;
}
