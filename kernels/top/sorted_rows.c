#include "kernels/top/sorted_rows.h"

#include <stdlib.h>

#include "kernels/program/pass.h"
#include "kernels/sort/sort.h"
#include "kernels/sort/steps.h"

/* Floats of up to 32 bits have the ordinals of f32. */
static unsigned key_bits_most(enum dtype dtype)
{
    return dtype_kind(dtype) == KIND_FLOAT && dtype != DTYPE_F64 ? WORD_BITS : 8 * dtype_bytes(dtype);
}

/* Integers get only the bits that their range needs. */
static enum status field_lay_out(const struct job_context *job_context, const struct nullable_array *column,
                                 bool descending, uint64_t position, struct key_field *field)
{
    const enum dtype dtype = column->values->dtype;
    uint64_t least = 0, greatest = ordinal_of(dtype, wide_of_real(NAN));
    if (dtype_kind(dtype) != KIND_FLOAT) {
        const struct reduce_request request = {column->values, .ops = OP_BIT(OP_MIN) | OP_BIT(OP_MAX),
                                               .deadline = job_context->deadline};
        struct reduce_result range;
        enum status status = engine_reduce(&request, &range, job_context->error);
        if (status != STATUS_OK)
            return status;
        job_report_add(job_context->report, &range.report);
        least = ordinal_of(dtype, range.values[OP_MIN].value);
        greatest = ordinal_of(dtype, range.values[OP_MAX].value);
    }
    *field = (struct key_field){
        descending ? greatest : least, (uint32_t)position, (uint8_t)bit_length((greatest - least) | 1), dtype,
        column->nulls != NULL,         descending};
    return STATUS_OK;
}

/* Adds the key above the bits that the rows have. */
static enum status key_pack(const struct job_context *job_context, const struct nullable_array *column, bool descending,
                            const struct array *model, struct keyed_rows *rows)
{
    struct key_field field;
    enum status status = field_lay_out(job_context, column, descending, rows->bits, &field);
    if (status != STATUS_OK)
        return status;
    rows->bits += field.bits + field.nullable;
    for (; rows->count < rows_words(rows) && status == STATUS_OK; rows->count++)
        status = array_create_like(model, DTYPE_U32, &rows->arrays[rows->count], job_context->error);
    struct array *operands[STEP_OPERANDS] = {column->values, column->nulls};
    memcpy(operands + 2, rows->arrays + field.position / WORD_BITS, key_field_words(&field) * sizeof(struct array *));
    return status == STATUS_OK
               ? steps_run_over(job_context, &(struct key_step){STEP_PACK, .field = field}, model, operands)
               : status;
}

/* The columns are the keys and then the numbers, which are not empty. It releases the first and sorts the last. */
static enum status columns_sort(const struct job_context *job_context, const struct sorted_rows *sorted,
                                struct nullable_array *columns)
{
    struct array **numbers = &columns[sorted->key_count].values;
    struct keyed_rows rows = {calloc(FIELD_WORDS * sorted->key_count + 1, sizeof(struct array *)), 0, 0};
    if (!rows.arrays)
        return graph_out_of_memory(job_context->error);
    enum status status = STATUS_OK;
    for (size_t key = sorted->key_count; key-- > 0 && status == STATUS_OK;) {
        status = key_pack(job_context, &columns[key], sorted->keys[key].descending, *numbers, &rows);
        nullable_array_release(&columns[key]);
    }
    if (status == STATUS_OK) {
        rows.arrays[rows.count++] = *numbers;
        status = rows_sort(job_context, &rows);
        *numbers = rows.arrays[--rows.count];
    }
    for (size_t i = 0; i < rows.count; i++)
        array_release(rows.arrays[i]);
    free(rows.arrays);
    return status;
}

/* Takes no more than `wanted` rows, and lowers that by their number. */
static enum status part_take(const struct job_context *job_context, const struct sorted_rows *sorted, node_id condition,
                             uint64_t *wanted)
{
    const size_t count = sorted->key_count + 1;
    struct nullable_array *columns = calloc(count, sizeof *columns);
    node_id *nodes = calloc(count, sizeof *nodes);
    struct array *first = NULL;
    enum status status = columns && nodes ? STATUS_OK : graph_out_of_memory(job_context->error);
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        nodes[i] = i < sorted->key_count ? sorted->keys[i].node : sorted->number;
    if (status == STATUS_OK)
        status = nodes_evaluate(job_context, sorted->program, condition, nodes, count, columns);
    const uint64_t taken = status == STATUS_OK ? smaller(columns->values->count, *wanted) : 0;
    if (taken > 0)
        status = columns_sort(job_context, sorted, columns);
    if (taken > 0 && status == STATUS_OK)
        status = array_slice(columns[count - 1].values, 0, taken, &first, job_context->error);
    if (first)
        status = sorted->take(sorted->context, first);
    *wanted -= taken;
    array_release(first);
    for (size_t i = 0; columns && i < count; i++)
        nullable_array_release(&columns[i]);
    free(columns);
    free(nodes);
    return status;
}

uint64_t sorted_rows_most(const struct sorted_rows *sorted, uint64_t input_bytes)
{
    const uint64_t number_bytes = dtype_bytes(program_dtype(sorted->program, sorted->number));
    uint64_t bits = 0, key_bytes = 0;
    for (const struct sort_key *key = sorted->keys; key < sorted->keys + sorted->key_count; key++) {
        const enum dtype dtype = program_dtype(sorted->program, key->node);
        const bool nullable = program_may_be_null(sorted->program, key->node);
        bits += key_bits_most(dtype) + nullable;
        key_bytes += dtype_bytes(dtype) + nullable;
    }
    const uint64_t words = divide_up(bits, WORD_BITS), packing = key_bytes + words * sizeof(uint32_t) + number_bytes;
    const uint64_t sorting = rows_sort_bytes(words, 1, number_bytes);
    return sort_parts_most_rows(sorted->program->engine, SCRATCH_TIMES * input_bytes / 2,
                                packing > sorting ? packing : sorting);
}

/* For the splitters, a row's place is one more key, so that a part may end among equal rows. */
enum status sorted_rows_take(const struct job_context *job_context, const struct sorted_rows *sorted)
{
    struct sort_key *keys = calloc(sorted->key_count + 1, sizeof *keys);
    if (!keys)
        return graph_out_of_memory(job_context->error);
    memcpy(keys, sorted->keys, sorted->key_count * sizeof *keys);
    keys[sorted->key_count].node = program_row(sorted->program);
    struct sort_parts parts = {job_context,
                               {sorted->program, NO_NODE, job_context->deadline},
                               keys,
                               sorted->key_count + 1,
                               .most_rows = sorted->most_rows};
    enum status status = graph_check(sorted->program, job_context->error);
    for (uint64_t wanted = sorted->limit; wanted > 0 && status == STATUS_OK;) {
        struct sort_part part;
        status = sort_parts_next(&parts, wanted, &part);
        if (status == STATUS_OK)
            status = part_take(job_context, sorted, part.selection.condition, &wanted);
    }
    sort_parts_release(&parts);
    free(keys);
    return status;
}
