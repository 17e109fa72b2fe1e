/* A band belongs to the rank that holds its first element. A task is consecutive bands, with the data that they need:
 * in place, but for the bands at a shard's edges and a trail that lies on other ranks. Where one
 * band is too large a copy, a task is some of its columns. */
#include "kernels/window/tasks.h"

#include "kernels/window/lanes/table.h"
#include "kernels/window/strip.h"

enum {
    MOST_COPIED_BYTES = 32 << 20,
    COPIED_SHARE = 64,   /* One copy is no more than this part of the memory limit. */
    WINDOW_SLOWNESS = 4, /* A job has so many times fewer elements than a reduction's. */
    EXACT_SUM_SLOWNESS = 16,
};

struct window_task {
    struct band_range left; /* the rank's bands that have units after the task's, counted through all slabs */
    struct columns columns;
    uint64_t unit, stop_unit;
    struct strip lead, trail, results;
    struct slice records; /* the units' totals, or their middles */
};

/* ---- Cutting ---- */

/* The first element of the row so far after the band's first, or of the nearer end of its slab. */
static uint64_t band_element(const struct window_job *job, uint64_t band, int64_t rows_on)
{
    const int64_t row = (int64_t)band_row_range(job, band % job->bands).start + rows_on;
    return (band / job->bands * job->length + (row < 0 ? 0 : smaller((uint64_t)row, job->length))) * job->inner;
}

/* The first band that starts at the element or after it. */
static uint64_t band_from(const struct window_job *job, uint64_t element)
{
    const uint64_t row = divide_up(element, job->inner);
    return row / job->length * job->bands + bands_before(job, row % job->length);
}

static struct stretch lead_stretch(const struct window_job *job, unsigned rank, struct band_range bands)
{
    const uint64_t first = band_element(job, bands.start, 0);
    return (struct stretch){rank, first, band_element(job, bands.stop, 0) - first};
}

/* The rest of a window lies in the tile after the trail. */
static struct stretch trail_stretch(const struct window_job *job, unsigned rank, struct band_range bands)
{
    if (job->phase != WINDOW_RESULTS || job->method == WINDOW_EWMA)
        return (struct stretch){rank, band_element(job, bands.start, 0), 0};
    const uint64_t first = band_element(job, bands.start, -job->lag);
    const int64_t rows = (int64_t)job->band_rows * (job->rest_rows > 0 && job->method != WINDOW_EXACT_SUM ? 2 : 1);
    return (struct stretch){rank, first, band_element(job, bands.stop - 1, rows - job->lag) - first};
}

static bool shard_holds(const struct shard *shard, struct stretch stretch)
{
    return stretch.first >= shard->first && stretch.first + stretch.count <= shard->first + shard->count;
}

static bool bands_are_at_hand(const struct window_pass *pass, unsigned rank, struct band_range bands)
{
    const struct shard *shard = &pass->data.values->shards[rank];
    const struct stretch trail = trail_stretch(&pass->job, rank, bands);
    return shard_holds(shard, lead_stretch(&pass->job, rank, bands)) && (trail.count == 0 || shard_holds(shard, trail));
}

static uint64_t most_copied(const struct window_pass *pass, unsigned rank)
{
    const uint64_t limit = pass->job_context.engine->ranks[rank].memory_limit;
    return smaller(limit / COPIED_SHARE, MOST_COPIED_BYTES) / sizeof(union wide);
}

/* Bands that need copies make small tasks, which end where bands that need none begin. */
static bool bands_suit_task(const struct window_pass *pass, unsigned rank, struct band_range bands)
{
    if (bands_are_at_hand(pass, rank, (struct band_range){bands.start, bands.start + 1}))
        return bands_are_at_hand(pass, rank, bands);
    return !bands_are_at_hand(pass, rank, (struct band_range){bands.stop - 1, bands.stop}) &&
           lead_stretch(&pass->job, rank, bands).count <= most_copied(pass, rank);
}

static struct band_range bands_take(const struct window_pass *pass, unsigned rank, const struct band_range *left)
{
    struct band_range bands = {left->start, left->start + 1};
    for (uint64_t most = left->stop; bands.stop < most;) {
        const struct band_range tried = {bands.start, most - (most - bands.stop) / 2};
        if (bands_suit_task(pass, rank, tried))
            bands = tried;
        else
            most = tried.stop - 1;
    }
    return bands;
}

/* They follow those of the task before. */
static struct columns columns_take(const struct window_pass *pass, unsigned rank, struct band_range bands,
                                   struct columns before)
{
    const uint64_t inner = pass->job.inner, first = (before.first + before.count) % inner;
    const uint64_t rows = lead_stretch(&pass->job, rank, bands).count / inner;
    const uint64_t most = bands_are_at_hand(pass, rank, bands) ? inner : most_copied(pass, rank) / rows + 1;
    return (struct columns){first, smaller(most, inner - first), inner};
}

/* ---- A task's memory ---- */

static struct window_array window_array_of(const struct strip *strip, int64_t lag)
{
    const struct stretch stretch = strip->values.stretch;
    return (struct window_array){strip->values.address, strip->nulls.address,
                                 stretch.first + (uint64_t)lag * strip->columns.count, stretch.count};
}

static uint64_t first_record(const struct window_job *job)
{
    return job->phase == WINDOW_RESULTS ? table_level_at(job, job->levels).first : 0;
}

static enum status task_begin(const struct window_pass *pass, unsigned rank, struct window_task *task)
{
    const struct window_job *job = &pass->job;
    struct error *error = pass->job_context.error;
    const struct band_range bands = bands_take(pass, rank, &task->left);
    const struct stretch lead = lead_stretch(job, rank, bands);
    const struct columns columns = task->columns = columns_take(pass, rank, bands, task->columns);
    task->unit = bands.start * job->inner + columns.first;
    task->stop_unit = task->unit + (bands.stop - bands.start) * columns.count;
    task->left.start = task->stop_unit / job->inner;
    enum status status =
        job->method == WINDOW_SHIFT ? STATUS_OK : strip_take(pass->data, lead, columns, true, &task->lead, error);
    if (status == STATUS_OK)
        status = strip_take(pass->data, trail_stretch(job, rank, bands), columns, true, &task->trail, error);
    if (status != STATUS_OK)
        return status;
    const struct stretch words = {rank, (first_record(job) + task->unit) * job->record_words,
                                  (task->stop_unit - task->unit) * job->record_words};
    if (job->phase == WINDOW_TOTALS)
        return slice_borrow(pass->table, words, &task->records, error);
    if (pass->table)
        status = slice_fetch(pass->table, words, &task->records, error);
    const bool is_read = job->method == WINDOW_EXACT_SUM;
    return status == STATUS_OK ? strip_take(pass->results, lead, columns, is_read, &task->results, error) : status;
}

static enum status task_end(const struct window_pass *pass, struct window_task *task, enum status status)
{
    struct error *error = pass->job_context.error;
    if (status == STATUS_OK)
        status = pass->job.phase == WINDOW_TOTALS ? slice_return(&task->records, error)
                                                  : strip_return(&task->results, error);
    slice_release(&task->records);
    strip_release(&task->lead);
    strip_release(&task->trail);
    strip_release(&task->results);
    return status;
}

/* ---- Running ---- */

uint64_t window_job_elements(const struct window_pass *pass)
{
    const uint64_t slowness = pass->job.method == WINDOW_EXACT_SUM ? EXACT_SUM_SLOWNESS : WINDOW_SLOWNESS;
    return pass->job_context.engine->ranks[rank_set_first(pass->data.values->ranks)].facts.task_elements / slowness;
}

static struct bulk_job task_next_job(const struct window_pass *pass, struct window_task *task)
{
    struct window_job job = pass->job;
    job.inner = task->columns.count;
    job.first_unit = task->unit / pass->job.inner * job.inner + task->unit % pass->job.inner - task->columns.first;
    job.units = smaller(task->stop_unit - task->unit, divide_up(window_job_elements(pass), job.band_rows));
    job.sources[BUFFER_LEAD] = window_array_of(&task->lead, 0);
    job.sources[BUFFER_TRAIL] = window_array_of(&task->trail, job.lag);
    job.sources[BUFFER_REST] = window_array_of(&task->trail, job.lag - (int64_t)job.band_rows);
    job.results = window_array_of(&task->results, 0);
    job.table =
        task->records.address +
        ((first_record(&pass->job) + task->unit) * job.record_words - task->records.stretch.first) * sizeof(uint64_t);
    task->unit += job.units;
    return (struct bulk_job){BULK_WINDOW, .window = job};
}

/* Gives each of the ranks one job, and takes from them those that have then done all theirs. */
static enum status round_run(struct window_pass *pass, struct window_task *tasks, rank_set *ranks)
{
    struct bulk_job jobs[MAX_RANKS];
    union outcome outcomes[MAX_RANKS];
    const rank_set working = *ranks;
    enum status status = job_context_give_way(&pass->job_context, working);
    FOR_RANKS (rank, working) {
        if (status == STATUS_OK && tasks[rank].unit == tasks[rank].stop_unit)
            status = task_begin(pass, rank, &tasks[rank]);
        jobs[rank] = task_next_job(pass, &tasks[rank]);
    }
    if (status == STATUS_OK)
        status = bulk_run(&pass->job_context, working, jobs, outcomes);
    FOR_RANKS (rank, status == STATUS_OK ? working : 0) {
        uint64_t *fault = &outcomes[rank].error_flags.first_fault;
        *fault = *fault == UINT64_MAX ? *fault : columns_element(tasks[rank].columns, *fault);
        pass->error_flags = error_flags_merge(pass->error_flags, outcomes[rank].error_flags);
        if (tasks[rank].unit < tasks[rank].stop_unit)
            continue;
        status = task_end(pass, &tasks[rank], status);
        *ranks &= tasks[rank].left.start < tasks[rank].left.stop ? *ranks : ~RANK_BIT(rank);
    }
    return status;
}

static enum status phase_run(struct window_pass *pass, enum window_phase phase)
{
    const struct array *data = pass->data.values;
    struct window_task tasks[MAX_RANKS];
    rank_set ranks = 0;
    pass->job.phase = (uint8_t)phase;
    FOR_RANKS (rank, data->ranks) {
        const struct shard *shard = &data->shards[rank];
        const struct band_range bands = {band_from(&pass->job, shard->first),
                                         band_from(&pass->job, shard->first + shard->count)};
        tasks[rank] = (struct window_task){.left = bands};
        ranks |= bands.start < bands.stop ? RANK_BIT(rank) : 0;
    }
    enum status status = STATUS_OK;
    while (status == STATUS_OK && ranks)
        status = round_run(pass, tasks, &ranks);
    FOR_RANKS (rank, data->ranks)
        status = task_end(pass, &tasks[rank], status);
    return status;
}

static uint64_t level_records(const struct window_job *job, unsigned height)
{
    return job->outer * table_level_at(job, height).bands * job->inner;
}

/* The middles come after the last level. */
static enum status level_make(const struct window_pass *pass, unsigned height)
{
    const bool is_middles = height == pass->job.levels;
    struct bulk_job bulk = {BULK_WINDOW, .window = pass->job};
    struct window_job *job = &bulk.window;
    job->phase = is_middles ? WINDOW_MIDDLES : WINDOW_LEVEL;
    job->levels = (uint8_t)height;
    job->table = array_address(pass->table);
    job->units = level_records(job, is_middles ? 0 : height);
    return bulk_run_on(&pass->job_context, rank_set_first(pass->table->ranks), &bulk, NULL);
}

static enum status table_make(struct window_pass *pass)
{
    const struct window_job *job = &pass->job;
    const uint64_t records = table_level_at(job, job->levels).first + level_records(job, 0);
    enum status status = array_create_on(pass->job_context.engine, RANK_BIT(rank_set_first(pass->data.values->ranks)),
                                         DTYPE_U64, records * job->record_words, &pass->table, pass->job_context.error);
    if (status == STATUS_OK)
        status = phase_run(pass, WINDOW_TOTALS);
    for (unsigned height = 1; status == STATUS_OK && height <= job->levels; height++)
        status = level_make(pass, height);
    return status;
}

enum status window_pass_run(struct window_pass *pass)
{
    enum status status = pass->job.levels > 0 ? table_make(pass) : STATUS_OK;
    if (status == STATUS_OK)
        status = phase_run(pass, WINDOW_RESULTS);
    array_release(pass->table);
    pass->table = NULL;
    return status;
}
