/* Each rank sorts its rows a word at a time, from the least significant. Several ranks then exchange rows, and sort
 * again. */
#include "kernels/sort/sort.h"

#include "kernels/sort/exchange.h"
#include "kernels/sort/steps.h"

static void replace(struct array **place, struct array *array)
{
    array_release(*place);
    *place = array;
}

/* What one wave of sort jobs reads and writes. */
struct sort_wave {
    struct array *words, *payloads, *scratch[MAX_RANKS];
    struct slice sources[MAX_RANKS];
    struct bulk_job jobs[MAX_RANKS];
};

static enum status add_job(const struct job_context *job_context, struct sort_wave *wave, unsigned rank,
                           struct sort_job job, struct array *payloads)
{
    const struct device_facts *facts = &job_context->engine->ranks[rank].facts;
    const struct shard *shard = &wave->words->shards[rank];
    job.count = shard->count;
    job.sorted_words = (uintptr_t)shard->memory;
    job.sorted_payloads = payloads ? (uintptr_t)wave->payloads->shards[rank].memory : 0;
    job.payload_bytes = payloads ? dtype_bytes(payloads->dtype) : 0;
    job.scratch_bytes = sort_scratch_bytes(&job, facts->sort_bits, facts->blocks);
    const struct stretch stretch = {rank, shard->first, shard->count};
    enum status status =
        payloads ? slice_fetch(payloads, stretch, &wave->sources[rank], job_context->error) : STATUS_OK;
    if (status == STATUS_OK && job.scratch_bytes > facts->scratch_bytes)
        status = array_create_on(job_context->engine, RANK_BIT(rank), DTYPE_U8, job.scratch_bytes, &wave->scratch[rank],
                                 job_context->error);
    job.payloads = wave->sources[rank].address;
    job.scratch = wave->scratch[rank] ? array_address(wave->scratch[rank]) : facts->scratch;
    wave->jobs[rank] = (struct bulk_job){BULK_SORT, .sort = job};
    return status;
}

static enum status sort_by_bits(const struct job_context *job_context, struct array **words, struct array **payloads,
                                uint32_t first_bit, uint32_t end_bit)
{
    struct sort_wave wave = {0};
    union outcome outcomes[MAX_RANKS];
    rank_set busy = 0;
    enum status status = array_create_like(*words, DTYPE_U32, &wave.words, job_context->error);
    if (status == STATUS_OK && *payloads)
        status = array_create_like(*words, (*payloads)->dtype, &wave.payloads, job_context->error);
    FOR_RANKS (rank, (*words)->ranks) {
        const struct shard *shard = &(*words)->shards[rank];
        struct sort_job job = {.words = (uintptr_t)shard->memory, .first_bit = first_bit, .end_bit = end_bit};
        busy |= shard->count > 0 ? RANK_BIT(rank) : 0;
        if (status == STATUS_OK && shard->count > 0)
            status = add_job(job_context, &wave, rank, job, *payloads);
    }
    if (status == STATUS_OK && busy)
        status = job_context_give_way(job_context, busy);
    if (status == STATUS_OK && busy)
        status = bulk_run(job_context, busy, wave.jobs, outcomes);
    FOR_RANKS (rank, busy) {
        slice_release(&wave.sources[rank]);
        array_release(wave.scratch[rank]);
    }
    replace(words, wave.words);
    replace(payloads, wave.payloads);
    return status;
}

/* There may be no payloads. Such a sort goes a digit at a time, which saves a third copy. */
static enum status sort_pairs(const struct job_context *job_context, struct array **words, struct array **payloads,
                              uint32_t bits)
{
    uint32_t most = job_context->engine->ranks[0].facts.sort_bits;
    most = *payloads || most == CPU_DIGIT_BITS ? most : GPU_DIGIT_BITS;
    uint32_t each = divide_up(bits, divide_up(bits, most));
    enum status status = STATUS_OK;
    for (uint32_t done = 0; done < bits && status == STATUS_OK; done += each)
        status = sort_by_bits(job_context, words, payloads, done, (uint32_t)smaller(done + each, bits));
    return status;
}

static enum status reorder(const struct job_context *job_context, struct array **array, const struct array *order)
{
    struct array *gathered = NULL;
    enum status status = steps_gather(job_context, *array, order, order, &gathered);
    replace(array, gathered);
    return status;
}

/* A lone column that is as wide as a payload goes through the sort. Otherwise the rows' numbers do. */
static bool is_payload(size_t words, size_t columns, uint64_t column_bytes)
{
    return words == 1 && columns == 1 && column_bytes >= sizeof(uint32_t);
}

static enum status sort_on_each_rank(const struct job_context *job_context, const struct keyed_rows *rows)
{
    size_t words = rows_words(rows), top = words - 1;
    if (rows->count == 1)
        return sort_pairs(job_context, &rows->arrays[0], &(struct array *){NULL}, (uint32_t)rows->bits);
    if (is_payload(words, rows->count - words, dtype_bytes(rows->arrays[rows->count - 1]->dtype)))
        return sort_pairs(job_context, &rows->arrays[0], &rows->arrays[1], (uint32_t)rows->bits);
    struct array *order = NULL;
    enum status status = steps_number(job_context, rows->arrays[0], 1, &order);
    for (size_t i = 0; i < words && status == STATUS_OK; i++) {
        struct array *copy = i < top ? array_retain(rows->arrays[i]) : NULL, **word = copy ? &copy : &rows->arrays[i];
        if (i > 0)
            status = reorder(job_context, word, order);
        if (status == STATUS_OK)
            status = sort_pairs(job_context, word, &order, (uint32_t)smaller(rows->bits - i * WORD_BITS, WORD_BITS));
        array_release(copy);
    }
    for (size_t i = 0; i < rows->count && status == STATUS_OK; i++)
        if (i != top)
            status = reorder(job_context, &rows->arrays[i], order);
    array_release(order);
    return status;
}

/* A sort has three copies of its pairs, and some counters. */
uint64_t rows_sort_bytes(size_t words, size_t columns, uint64_t column_bytes)
{
    const uint64_t word = sizeof(uint32_t), row = words * word + column_bytes;
    if (columns == 0 && words == 1)
        return 2 * word + 1;
    return (is_payload(words, columns, column_bytes) ? 3 * row : row + 3 * (2 * word) - (words == 1 ? word : 0)) + 1;
}

enum status rows_sort(const struct job_context *job_context, const struct keyed_rows *rows)
{
    bool spread = array_largest_shard(rows->arrays[0]) < rows->arrays[0]->count;
    enum status status = sort_on_each_rank(job_context, rows);
    if (status == STATUS_OK && spread)
        status = rows_exchange(job_context, rows);
    return status == STATUS_OK && spread ? sort_on_each_rank(job_context, rows) : status;
}
