#include "kernels/quantiles/records.h"

#include <stdlib.h>

#include "kernels/array/transfer.h"
#include "kernels/program/pass.h"
#include "kernels/select/records.h"
#include "kernels/sort/sort.h"
#include "kernels/sort/steps.h"

/* Fewer records than the least are not worth a job. */
enum { LEAST_RECORDS = 1 << 14, MOST_RECORDS = 1 << 30 };

uint64_t records_most(const struct array *data, unsigned times, bool keys_alone)
{
    const uint64_t each = keys_alone && dtype_bytes(data->dtype) <= sizeof(uint32_t)
                              ? rows_sort_bytes(1, 0, 0) + sizeof(bool)
                              : rows_sort_bytes(1, 1, sizeof(uint64_t));
    const uint64_t most = (times + (times == 0)) * array_bytes(data) / rank_set_count(data->ranks) / each;
    return most < LEAST_RECORDS ? LEAST_RECORDS : smaller(most, MOST_RECORDS);
}

enum status records_step(const struct job_context *job_context, struct records *records, enum order_kind kind,
                         struct error_flags *error_flags)
{
    records->job.kind = kind;
    records->job.words = array_address(records->words);
    records->job.payloads = records->payloads ? array_address(records->payloads) : 0;
    const struct bulk_job job = {BULK_ORDER, .order = records->job};
    enum status status = job_context_give_way(job_context, RANK_BIT(records->rank));
    return status == STATUS_OK ? bulk_run_on(job_context, records->rank, &job, error_flags) : status;
}

static int record_bits(const struct order_job *job)
{
    return job->segment_shift + bit_length(job->segments - 1);
}

enum status records_create(const struct job_context *job_context, struct records *records, bool omits)
{
    struct order_job *job = &records->job;
    job->key_bits = (uint8_t)bit_length((job->coding.span + job->coding.keeps_nan) | 1);
    job->segment_shift = job->key_bits + omits;
    enum status status = array_create_on(job_context->engine, RANK_BIT(records->rank), DTYPE_U32, job->elements,
                                         &records->words, job_context->error);
    if (status == STATUS_OK && record_bits(job) > WORD_BITS)
        status = array_create_like(records->words, DTYPE_U64, &records->payloads, job_context->error);
    return status == STATUS_OK ? records_step(job_context, records, ORDER_PACK, NULL) : status;
}

/* A word at a time, from the least significant. */
enum status records_sort(const struct job_context *job_context, struct records *records)
{
    struct order_job *job = &records->job;
    int bits = job->elements > 1 ? record_bits(job) : 0;
    enum status status = STATUS_OK;
    for (; bits > 0 && status == STATUS_OK; bits -= WORD_BITS) {
        struct array *arrays[] = {records->words, records->payloads};
        status =
            rows_sort(job_context, &(struct keyed_rows){arrays, records->payloads ? 2 : 1, smaller(bits, WORD_BITS)});
        records->words = arrays[0];
        records->payloads = arrays[1];
        if (status == STATUS_OK && bits > WORD_BITS) {
            status = records_step(job_context, records, ORDER_ROTATE, NULL);
            job->rotations++;
        }
    }
    return status;
}

enum status records_count_distinct(const struct job_context *job_context, struct records *records,
                                   struct array *offsets, struct array **counts)
{
    struct order_job *job = &records->job;
    struct segments_request request = {
        .segments = {offsets, job->segments, job->length, 1}, OP_BIT(OP_SUM), .deadline = job_context->deadline};
    struct segments_result sums = {0};
    enum status status = array_create_like(records->words, DTYPE_BOOL, &request.data, job_context->error);
    if (status == STATUS_OK) {
        job->values = array_address(request.data);
        status = records_step(job_context, records, ORDER_MARK, NULL);
    }
    if (status == STATUS_OK)
        status = engine_reduce_segments(&request, &sums, job_context->error);
    job_report_add(job_context->report, &sums.report);
    array_release(request.data);
    return array_hand_over(status, sums.ops[OP_SUM].values, counts);
}

static enum status read_at(const struct job_context *job_context, struct array *from, const struct array *indices,
                           void *values)
{
    struct array *gathered = NULL;
    enum status status = steps_gather(job_context, from, from, indices, &gathered);
    if (status == STATUS_OK)
        status = array_read(gathered, 0, indices->count, values, job_context->error);
    array_release(gathered);
    return status;
}

enum status records_values(const struct job_context *job_context, const struct records *records,
                           const uint64_t *indices, size_t count, union wide *values)
{
    const struct order_job *job = &records->job;
    uint32_t *words = malloc(count * sizeof *words);
    if (!words)
        return fail(job_context->error, STATUS_OUT_OF_MEMORY, "the host has no memory for %zu elements", count);
    struct array *sent = NULL;
    enum status status =
        transfer_to_each(job_context->engine, RANK_BIT(records->rank), indices, count, &sent, job_context->error);
    if (status == STATUS_OK)
        status = read_at(job_context, records->words, sent, words);
    if (status == STATUS_OK && records->payloads)
        status = read_at(job_context, records->payloads, sent, values);
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        values[i] = coded_value(&job->coding,
                                record_key(job, record_of(job, words[i], records->payloads ? values[i].natural : 0)));
    array_release(sent);
    free(words);
    return status;
}

void records_release(struct records *records)
{
    array_release(records->words);
    array_release(records->payloads);
    records->words = records->payloads = NULL;
}
