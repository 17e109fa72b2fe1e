#include "kernels/sort/sort_parts.h"

#include <stdlib.h>
#include <sys/param.h>

#include "kernels/keys/key_field.h"
#include "kernels/program/pass.h"
#include "kernels/program/sample.h"

enum {
    /* Parts take many jobs, so a sort may always have this share of the memory limit, within these bounds. */
    LIMIT_DIVISOR = 128,
    LEAST_ALLOWED_BYTES = 1 << 20,
    MOST_ALLOWED_BYTES = 64 << 20,
    /* A part's size then deviates by 3%, and is meant to be a sixth below the most. */
    PART_SAMPLES = 1024,
    MARGIN_DIVISOR = 6,
    FEW_ROWS = 1 << 15, /* for each block of a rank are sorted at once, */
    WANTED_FACTOR = 2,  /* as are all that are no more than this many times the wanted. */
};

uint64_t sort_parts_most_rows(const struct engine *engine, uint64_t scratch_bytes, uint64_t row_bytes)
{
    const uint64_t share = MIN(engine->ranks->memory_limit / LIMIT_DIVISOR, MOST_ALLOWED_BYTES);
    return MIN(divide_up(MAX(scratch_bytes, MAX(share, LEAST_ALLOWED_BYTES)), row_bytes), INT32_MAX);
}

static uint64_t part_rows(const struct sort_parts *parts)
{
    return parts->most_rows - parts->most_rows / MARGIN_DIVISOR;
}

/* ---- The sample ---- */

static const struct sampled_key *sample_at(const struct sort_parts *parts, uint64_t index)
{
    return parts->samples + index * parts->key_count;
}

static int samples_compare(const void *first, const void *second, void *context)
{
    const struct sort_parts *parts = context;
    const struct sampled_key *a = first, *b = second;
    for (size_t key = 0; key < parts->key_count; key++) {
        if (a[key].null != b[key].null)
            return a[key].null ? 1 : -1;
        if (a[key].ordinal != b[key].ordinal)
            return (a[key].ordinal < b[key].ordinal) != parts->keys[key].descending ? -1 : 1;
    }
    return 0;
}

static enum status key_read(struct sort_parts *parts, size_t key, const struct nullable_array *column)
{
    const uint64_t count = parts->sample_count;
    const enum dtype dtype = column->values->dtype;
    union wide *values = calloc(count, sizeof *values + sizeof(bool));
    if (!values)
        return graph_out_of_memory(parts->job_context->error);
    bool *nulls = (bool *)(values + count);
    enum status status = array_read(column->values, 0, count, values, parts->job_context->error);
    if (status == STATUS_OK && column->nulls)
        status = array_read(column->nulls, 0, count, nulls, parts->job_context->error);
    for (uint64_t i = 0; i < count; i++)
        parts->samples[i * parts->key_count + key] =
            (struct sampled_key){ordinal_of(dtype, dtype_load(dtype, values, i)), nulls[i]};
    free(values);
    return status;
}

static enum status keys_read(struct sort_parts *parts, struct program *sample)
{
    enum status status = STATUS_OK;
    for (size_t key = 0; key < parts->key_count && status == STATUS_OK; key++) {
        struct nullable_array column = {0};
        status =
            nodes_evaluate(parts->job_context, sample, parts->selection.condition, &parts->keys[key].node, 1, &column);
        parts->sample_count = status == STATUS_OK ? column.values->count : 0;
        if (parts->sample_count > 0)
            status = key_read(parts, key, &column);
        nullable_array_release(&column);
    }
    return status;
}

/* After a fault there are no samples, so that one part has all the rows, and its job finds the first fault. */
static enum status sample_take(struct sort_parts *parts)
{
    const uint64_t rows = parts->selection.program->rows;
    struct program *sample = NULL;
    parts->drawn = smaller(rows, PART_SAMPLES * (divide_up(rows, part_rows(parts)) + 1));
    parts->samples = calloc(parts->drawn * parts->key_count, sizeof *parts->samples);
    if (!parts->samples)
        return graph_out_of_memory(parts->job_context->error);
    enum status status = program_sample(parts->job_context, parts->selection.program, parts->drawn, &sample);
    if (status == STATUS_OK)
        status = keys_read(parts, sample);
    program_destroy(sample);
    qsort_r(parts->samples, parts->sample_count, parts->key_count * sizeof *parts->samples, samples_compare, parts);
    return status == STATUS_OVERFLOW ? STATUS_OK : status;
}

/* ---- Conditions. Null counts as false in them. ---- */

static node_id either(struct program *program, node_id a, node_id b)
{
    return a == NO_NODE ? b : program_binary(program, OPERATION_OR, a, b);
}

static node_id is_true(struct program *program, node_id a)
{
    const node_id no = program_constant(program, (struct scalar){.dtype = DTYPE_BOOL});
    return program_may_be_null(program, a) ? program_binary(program, OPERATION_COALESCE, a, no) : a;
}

/* Whether a row's key comes before a splitter's, and whether it is the same. */
struct key_test {
    node_id precedes, equals;
};

static struct key_test key_test_make(struct program *program, struct sort_key key, struct sampled_key splitter)
{
    const enum dtype dtype = program_dtype(program, key.node);
    const union wide value = ordinal_value(dtype, splitter.ordinal);
    if (splitter.null) {
        const node_id null = program_unary(program, OPERATION_IS_NULL, key.node);
        return (struct key_test){program_unary(program, OPERATION_NOT, null), null};
    }
    const node_id bound = program_constant(program, (struct scalar){dtype, .value = value});
    struct key_test test = {program_binary(program, key.descending ? OPERATION_GT : OPERATION_LT, key.node, bound),
                            program_binary(program, OPERATION_EQ, key.node, bound)};
    if (dtype_kind(dtype) != KIND_FLOAT)
        return test;
    const node_id nan = program_unary(program, OPERATION_IS_NAN, key.node);
    if (is_nan(value.real))
        return (struct key_test){key.descending ? test.precedes : program_unary(program, OPERATION_NOT, nan), nan};
    return (struct key_test){key.descending ? either(program, test.precedes, nan) : test.precedes, test.equals};
}

static node_id rows_before(const struct sort_parts *parts, const struct sampled_key *splitter, bool or_equal)
{
    struct program *program = parts->selection.program;
    node_id before = NO_NODE, tied = NO_NODE;
    for (size_t key = 0; key < parts->key_count; key++) {
        const struct key_test test = key_test_make(program, parts->keys[key], splitter[key]);
        before = either(program, before, node_and(program, tied, test.precedes));
        tied = node_and(program, tied, test.equals);
    }
    return or_equal ? either(program, before, tied) : before;
}

/* The rows not yet given, up to a bound, which may be NO_NODE. The keys of those that do not pass may fault. */
static node_id rows_until(const struct sort_parts *parts, node_id bound)
{
    struct program *program = parts->selection.program;
    const node_id later =
        parts->given ? program_unary(program, OPERATION_NOT, is_true(program, parts->given)) : NO_NODE;
    const node_id within = node_and(program, later, bound), condition = parts->selection.condition;
    return node_and(program, within && condition ? is_true(program, node_as_truth(program, condition)) : condition,
                    within);
}

/* ---- Parts ---- */

/* With enough to spare that a second part is seldom needed. */
static uint64_t samples_for(const struct sort_parts *parts, uint64_t wanted)
{
    const double share = (double)parts->drawn / (double)parts->selection.program->rows;
    const double needed = share * (double)wanted;
    return (uint64_t)fmin(needed + 3 * sqrt(needed) + 3, fmax(share * (double)part_rows(parts), 1));
}

static bool samples_equal(struct sort_parts *parts, uint64_t a, uint64_t b)
{
    return samples_compare(sample_at(parts, a), sample_at(parts, b), parts) == 0;
}

/* A part ends before its splitter. Keys that alone fill one get it to themselves, after any rows before them. */
static node_id bound_choose(struct sort_parts *parts, uint64_t wanted, struct sort_part *part)
{
    const uint64_t start = parts->next;
    uint64_t end = start + samples_for(parts, wanted);
    if (end >= parts->sample_count)
        return NO_NODE;
    while (end > start && samples_equal(parts, end - 1, end))
        end--;
    const struct sampled_key *splitter = sample_at(parts, end);
    part->keys = end == start && parts->starts_at_sample ? splitter : NULL;
    while (part->keys && end < parts->sample_count && samples_equal(parts, start, end))
        end++;
    parts->next = end;
    parts->starts_at_sample = !part->keys;
    return rows_before(parts, splitter, part->keys != NULL);
}

enum status sort_parts_next(struct sort_parts *parts, uint64_t wanted, struct sort_part *part)
{
    const uint64_t rows = parts->selection.program->rows;
    const uint64_t few = (uint64_t)FEW_ROWS * parts->job_context->engine->ranks->facts.blocks;
    const bool is_whole =
        !parts->samples && rows <= parts->most_rows && (rows <= few || rows / WANTED_FACTOR <= wanted);
    *part = (struct sort_part){parts->selection, NULL};
    enum status status = is_whole || parts->samples ? STATUS_OK : sample_take(parts);
    if (status != STATUS_OK)
        return status;
    const node_id bound = is_whole ? NO_NODE : bound_choose(parts, wanted, part);
    part->selection.condition = rows_until(parts, bound);
    parts->given = bound;
    parts->is_done = bound == NO_NODE;
    return graph_check(parts->selection.program, parts->job_context->error);
}

void sort_parts_release(struct sort_parts *parts)
{
    free(parts->samples);
}
