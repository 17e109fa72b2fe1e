/* The engine: arrays that live on a communicator of ranks, and the jobs that run on them.
 * Every function may be called from any thread; an upload belongs to one thread at a time. Nothing here logs. */
#ifndef KERNELS_ENGINE_H
#define KERNELS_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernels/cancellation.h"
#include "kernels/clock.h"
#include "kernels/ops.h"
#include "kernels/status.h"

#define MAX_RANKS 64
#define MAX_PROCESS_RANKS 16
#define MAX_DIMENSIONS 32

/* Bit r stands for rank r. */
typedef uint64_t rank_set;

#define RANK_BIT(rank) (UINT64_C(1) << (rank))

#define FOR_RANKS(rank, set)                                                      \
    for (unsigned rank = 0; (rank) < MAX_RANKS && (set) >> (rank) != 0; (rank)++) \
        if (((set) >> (rank)) & 1)

static inline unsigned rank_set_count(rank_set ranks)
{
    return (unsigned)__builtin_popcountll(ranks);
}

/* The set must not be empty. */
static inline unsigned rank_set_first(rank_set ranks)
{
    return (unsigned)__builtin_ctzll(ranks);
}

/* ---- The communicator ---- */

struct engine;

enum dispatch { DISPATCH_RESIDENT, DISPATCH_LAUNCH, DISPATCH_CPU };

/* How ranks synchronise: by flags in each other's memory, by flags in host memory, or not at all, the host merging. */
#define BARRIERS(X) X(BARRIER_AUTO, "auto") X(BARRIER_PEER, "peer") X(BARRIER_MAPPED, "mapped") X(BARRIER_HOST, "host")

enum barrier {
#define X(constant, name) constant,
    BARRIERS(X)
#undef X
        BARRIER_COUNT
};

const char *barrier_name(enum barrier barrier);

/* Resident kernels stay, except on a GPU that another process is using. */
#define PARK_AUTO (-1.0)

struct engine_options;

/* Adds the ranks of other processes, once this one's own are open. */
typedef enum status engine_extension(struct engine *engine, const struct engine_options *options, struct error *error);

struct engine_options {
    const char *devices;      /* "auto", "gpu", or one rank an entry: "0,1", "0,0", "GPU-5fd4a1c2", "cpu,cpu" */
    enum dispatch dispatch;   /* resident or launch; CPU ranks ignore it */
    double park_after;        /* idle seconds; INFINITY for never; or PARK_AUTO */
    uint64_t memory_limit;    /* bytes a rank; 0 for 80% of what is free */
    uint64_t shard_min;       /* arrays of at least this many bytes are spread over all ranks */
    unsigned cpu_threads;     /* a CPU rank's threads; 0 shares the cores among the ranks */
    enum barrier barrier;     /* One that is named must pass its test, or the engine does not open. */
    warn_function *warn;      /* hears what engine_open passes over or gets round; may be NULL */
    unsigned neighbours;      /* other processes on this host that open the same devices */
    engine_extension *extend; /* may be NULL */
};

enum resident_state { RESIDENT_NONE, RESIDENT_RUNNING, RESIDENT_PARKED, RESIDENT_FAILED };

struct rank_description {
    const char *name, *model, *uuid; /* Valid until engine_close. A CPU rank's uuid is NULL. */
    int card;                        /* the GPU's number in `devices` */
    uint64_t memory_total, memory_limit, memory_used;
    enum resident_state resident;
    const char *host;  /* Its name. Valid until engine_close. */
    bool host_answers; /* It has been heard from in the last few seconds. */
};

/* Checks how `devices` is written, and touches no device. */
enum status engine_check_devices(const char *devices, struct error *error);

/* Returns once every rank has computed a known answer. The engine's threads inherit the caller's signal mask. */
enum status engine_open(const struct engine_options *options, struct engine **opened, struct error *error);

/* No call may be under way, and every array must have been released. */
void engine_close(struct engine *engine);

/* Why devices=auto fell back to the CPU, or NULL if it did not. */
const char *engine_fallback_reason(const struct engine *engine);

/* The barrier in use, never BARRIER_AUTO; and why `auto` passed over a better one, or NULL if it did not. */
enum barrier engine_barrier(const struct engine *engine);
const char *engine_barrier_reason(const struct engine *engine);

/* These three never wait for a job. */
unsigned engine_rank_count(const struct engine *engine);
struct rank_description engine_describe_rank(const struct engine *engine, unsigned index);
enum status engine_check_ready(struct engine *engine, struct error *error);

/* Why ranks gave up waiting for another: the job's own time ran out, or that rank stalled. */
enum barrier_timeout { BARRIER_TIMEOUT_DEADLINE, BARRIER_TIMEOUT_STALL, BARRIER_TIMEOUT_COUNT };

/* Why the ranks started afresh: they were parked, it was time to, a job failed on one, or another process came or may
 * have gone. */
enum restart { RESTART_WAKE, RESTART_ROUTINE, RESTART_FAILURE, RESTART_NEIGHBOUR, RESTART_COUNT };

/* What the communicator has done since it opened. */
struct engine_counts {
    uint64_t all_gathers; /* of all the ranks, for jobs; there are none under BARRIER_HOST */
    uint64_t barrier_timeouts[BARRIER_TIMEOUT_COUNT], restarts[RESTART_COUNT], parks;
    uint64_t round_trips; /* from the first process to another and back */
};

/* Never waits for a job. */
struct engine_counts engine_count(const struct engine *engine);

/* ---- Memory. An account is what one request holds of it, so that requests can take turns when it is short. ---- */

struct memory_account;

/* NULL if the host has no memory. Closing NULL is fine, and arrays may outlive their account. */
struct memory_account *memory_account_open(struct engine *engine);
void memory_account_close(struct memory_account *account);

/* Charges the calling thread's new arrays to the account, or with NULL to none. With one, an array for which there is
 * no room waits while other requests hold that room; what pinned arrays leave no room for is refused at once. */
void memory_account_use(struct memory_account *account);

/* The calling thread's, for the threads that help it to load an operand. */
struct memory_account *memory_account_current(void);

/* For the thread's account: what its job may need for each element of its first operand, how long one wait for an
 * operand may last, and when all must have ended. */
void memory_account_expect(uint64_t working_bytes, double timeout, double deadline);

/* Requests that hold memory can come to wait only for each other, and one then gets STATUS_BUSY. This tells that
 * failure from others. */
bool memory_account_must_yield(const struct error *error);

/* Once such a request has released what it holds, this waits until there is room for all that it had and wanted, and it
 * may start again. After any other failure this gives the error back. */
enum status memory_account_await_turn(struct error *error);

/* Lets others have what such a wait set aside and is not in use, before the thread waits for something else. */
void memory_account_forgo(void);

/* Runs a job. An attempt that finds its memory held by other requests gets STATUS_OUT_OF_MEMORY, and must undo what it
 * did. It is then made again in its turn, with that memory set aside. */
typedef enum status memory_attempt(void *context, struct error *error);
enum status memory_account_run(memory_attempt *attempt, void *context, double deadline, struct error *error);

/* While stored values come back, arrays go wherever there is room, and only the ranks' limits together hold. The check
 * refuses more pinned memory than that. */
void engine_set_restoring(struct engine *engine, bool restoring);
enum status engine_check_restored(const struct engine *engine, struct error *error);

/* ---- Arrays: flat, immutable and reference-counted. Shapes are the caller's business. ---- */

struct array;

enum lifetime {
    LIFETIME_REQUEST, /* A small one stays on the host and travels with its job. */
    LIFETIME_STORED,  /* Always in the ranks' memory. */
};

struct array *array_retain(struct array *array);
void array_release(struct array *array); /* NULL is fine. */

/* The memory of a pinned array is stored: nobody waits for it to come free. Pins nest, and each needs a reference. */
void array_pin(struct array *array);
void array_unpin(struct array *array);

enum dtype array_dtype(const struct array *array);
uint64_t array_count(const struct array *array);
rank_set array_ranks(const struct array *array);
bool array_is_in_account(const struct array *array); /* whether the calling thread's account holds its memory */

enum status array_from_values(struct engine *engine, enum dtype dtype, const void *values, uint64_t count,
                              enum lifetime lifetime, struct array **created, struct error *error);

/* Copies elements to the host. A call has a fixed cost on a GPU, so ask for 256 KiB or more at a time. */
enum status array_read(const struct array *array, uint64_t first, uint64_t count, void *values, struct error *error);

/* Consecutive elements, which must lie within the array. They share its memory, and keep all of it in use. */
enum status array_slice(struct array *array, uint64_t first, uint64_t count, struct array **slice, struct error *error);

/* The same elements in the same memory, for storing a second time. It counts as a tiny array does. */
enum status array_share(struct array *array, struct array **shared, struct error *error);

/* A stored array of the last `kept` elements of both, which have one dtype and at least so many. Both stay as they are.
 * Appending again and again to the latest result takes amortised time in proportion to `more` alone. */
enum status array_append(struct array *array, const struct array *more, uint64_t kept, struct array **longer,
                         struct error *error);

/* Has so many bytes of something else count against memory-limit for as long as this empty array lasts. */
enum status array_reserve(struct engine *engine, uint64_t bytes, struct array **reserved, struct error *error);

/* ---- Columns: arrays of one length that are sharded at the same rows, whatever their dtypes ---- */

/* How many consecutive elements each rank has. */
struct placement {
    rank_set ranks;
    uint64_t counts[MAX_RANKS];
};

/* Where stored rows of that size go. */
struct placement placement_choose(const struct engine *engine, uint64_t rows, uint64_t row_bytes);

/* It has no ranks if the array is on the host. */
struct placement array_placement(const struct array *array);
bool array_lies_at(const struct array *array, const struct placement *placement);

/* A stored array whose elements start out undefined. Its maker fills it by the next two, before any job sees it. */
enum status array_allocate(struct engine *engine, enum dtype dtype, const struct placement *placement,
                           struct array **allocated, struct error *error);
enum status array_write(struct array *array, uint64_t first, uint64_t count, const void *values, struct error *error);
enum status array_copy(struct array *to, uint64_t to_first, const struct array *from, uint64_t first, uint64_t count,
                       struct error *error);

/* As array_append for each of `count` arrays of one length, by others of one length. The results lie alike. */
enum status columns_append(struct array *const *arrays, const struct array *const *more, size_t count, uint64_t kept,
                           struct array **longer, struct error *error);

/* ---- Sources: elements that can be read in any order and more than once, such as a file's ---- */

struct shared_source;

struct source {
    enum dtype dtype;
    uint64_t count;
    /* Several threads call this at once. It gives little-endian elements; a bool is 0 or 1. */
    enum status (*read)(void *context, uint64_t first, uint64_t count, void *values, struct error *error);
    void *context;
    const struct shared_source *shared; /* NULL unless other hosts may read it too */
};

enum status array_from_source(struct engine *engine, const struct source *source, enum lifetime lifetime,
                              struct array **created, struct error *error);

/* ---- Uploads: an array built from bytes as they arrive, through the engine's pinned buffers ---- */

struct upload;

#define COUNT_UNKNOWN UINT64_MAX

struct upload_plan {
    enum dtype dtype;
    uint64_t count; /* COUNT_UNKNOWN needs room for the array twice at the end. */
    enum lifetime lifetime;
    /* If not 0, the elements arrive in Fortran order with this shape, and are stored in C order. */
    unsigned fortran_dimensions;
    const uint64_t *fortran_shape;
};

/* Refuses a known count that the ranks could never hold, but takes no memory until elements come. */
enum status upload_begin(struct engine *engine, const struct upload_plan *plan, struct upload **begun,
                         struct error *error);

/* Little-endian elements, split anywhere; a bool is 0 or 1. The caller sees to it that the bytes add up to the
 * planned count, or to whole elements. After a failure, only upload_abandon may follow. */
enum status upload_write(struct upload *upload, const void *bytes, size_t size, struct error *error);

/* Frees the upload, whether or not it succeeds. */
enum status upload_finish(struct upload *upload, struct array **array, struct error *error);
void upload_abandon(struct upload *upload); /* NULL is fine. */

/* Takes the ranks' memory from uploads that have stalled. What they have received waits on the host, up to that many
 * bytes for all of them. Any other fails with STATUS_BUSY if it goes on, but only if its memory was awaited. Until the
 * next call, the same bound holds for uploads of unknown size that must yield their memory. */
void engine_spill_stalled_uploads(struct engine *engine, uint64_t host_bytes);

/* ---- Jobs ---- */

/* Where and how a job ran. */
struct job_report {
    uint64_t count; /* input elements used */
    rank_set ranks;
    enum dispatch dispatch;
    double queue_seconds, compute_seconds;
};

/* The bound is of any kind, and is not NaN. It is rounded to the data's dtype if that is a float's, and in range. */
struct condition {
    enum comparison comparison;
    enum kind kind;
    union wide bound;
};

/* A job leaves out the elements of `data` that fail a condition. NaN fails them all. */
struct filter {
    unsigned count;
    struct condition conditions[MAX_CONDITIONS];
};

struct reduce_request {
    struct array *data;
    struct array *other; /* for OP_DOT */
    uint32_t ops;        /* OP_BIT of each */
    bool omit_nan;
    uint64_t ddof;
    double deadline;
    const struct filter *filter; /* may be NULL */
    bool fast;                   /* Sums and means may be off by 1e-5 of the sum of the magnitudes. */
};

struct scalar {
    enum dtype dtype;
    bool null; /* There was nothing to reduce. */
    union wide value;
};

struct reduce_result {
    struct scalar values[OP_LIMIT]; /* set for the ops that were asked for */
    struct job_report report;
};

/* Refuses bitwise ops on floats, and a dot with no `other` or one of another length, as STATUS_INVALID. */
enum status engine_reduce(const struct reduce_request *request, struct reduce_result *result, struct error *error);

/* The same for a source in place of `data`, and with no OP_DOT. It goes through the ranks a piece at a time, so it may
 * be larger than their memory. */
enum status engine_reduce_source(struct engine *engine, const struct source *source,
                                 const struct reduce_request *request, struct reduce_result *result,
                                 struct error *error);

struct reduction {
    struct reduce_request request;
    struct reduce_result result;
    struct error error; /* Its status is STATUS_OK if there is a result. */
};

/* As engine_reduce for each, but the small ones go to their ranks together and run side by side. */
void engine_reduce_many(struct reduction *reductions, size_t count);

struct quantile_request {
    struct array *data;
    const double *fractions; /* from 0 to 1, in any order */
    size_t count;
    bool omit_nan; /* Without this or a filter, one NaN makes every quantile NaN. */
    double deadline;
    const struct filter *filter; /* may be NULL */
};

/* Gives a value for each fraction. They mean nothing if the report's count is 0. Adds to its ranks and times. */
enum status engine_quantiles(const struct quantile_request *request, double *values, struct job_report *report,
                             struct error *error);

#define MAX_BINS (1 << 20)

struct histogram_request {
    struct array *data;
    uint32_t bins; /* from 1 to MAX_BINS */
    bool has_range;
    double low, high; /* finite, and in order */
    bool omit_nan;    /* NaN is never counted, but without this or a filter it spoils an automatic range. */
    double deadline;
    const struct filter *filter; /* may be NULL */
};

struct histogram_result {
    int64_t *counts;          /* The caller gives room for `bins` counts, */
    double *edges;            /* and for one more edges. They are rounded as a condition's bound is. */
    double low, high;         /* the outer edges before that rounding */
    struct job_report report; /* Its count is the total of the counts. */
};

/* An automatic range that is not finite is STATUS_UNDEFINED, and one too narrow for its bins in f64 STATUS_INVALID. */
enum status engine_histogram(const struct histogram_request *request, struct histogram_result *result,
                             struct error *error);

struct permute_request {
    struct array *data;
    unsigned dimensions;
    const uint64_t *extents; /* of the data, in C order */
    const unsigned *order;   /* for each axis of the result, the data's axis that it is */
    double deadline;
};

/* As numpy's transpose, laid out in C order. The caller releases the result, which is the data itself if no element
 * moves. Adds its ranks and times to the report. It is fastest when the last axis is long and stays last. */
enum status engine_permute(const struct permute_request *request, struct array **permuted, struct job_report *report,
                           struct error *error);

/* How data is cut up: by offsets, or else as an array of shape (outer, length, inner), along its middle axis. */
struct segments {
    struct array *offsets; /* Integers. The engine refuses any that do not run from 0 to the count, or that fall. */
    uint64_t outer, length, inner;
};

struct segments_request {
    struct array *data;
    struct array *other; /* for OP_DOT */
    struct segments segments;
    uint32_t ops; /* OP_BIT of each */
    bool omit_nan;
    uint64_t ddof;
    union wide fills[OP_LIMIT]; /* what stands for a null among an op's values; it must fit their dtype */
    bool marks_nulls;           /* whether `nulls` is wanted */
    double deadline;
    const struct filter *filter; /* may be NULL */
    bool fast;                   /* as in a reduce_request */
};

/* Both arrays lie on the ranks, and have an element for each segment. */
struct segment_values {
    struct array *values;
    struct array *nulls; /* Booleans, true for a null. NULL if there is none, or they were not wanted. */
    uint64_t first_null; /* COUNT_UNKNOWN if there is none */
};

struct segments_result {
    struct segment_values ops[OP_LIMIT]; /* set for the ops that were asked for */
    struct job_report report;            /* Its count is the greatest of any op's: only dot may use fewer. */
    enum op overflowed_op;               /* These two are set with STATUS_OVERFLOW. */
    uint64_t overflowed_segment;
};

void segments_result_release(struct segments_result *result);

/* The dtype of an op's results. `other` matters only to OP_DOT. */
enum dtype engine_result_dtype(enum op op, enum dtype data, enum dtype other);

/* Refuses what engine_reduce does. */
enum status engine_reduce_segments(const struct segments_request *request, struct segments_result *result,
                                   struct error *error);

struct scan_request {
    struct array *data;
    enum op op; /* one that scans */
    bool exclusive, reverse, omit_nan;
    enum lifetime lifetime; /* of the result */
    double deadline;
    const struct segments *segments; /* NULL for one scan of it all */
    bool wraps;                      /* Integers run modulo 2^64, and nothing overflows. */
};

struct scan_result {
    struct array *array; /* The caller releases it. */
    struct job_report report;
};

enum status engine_scan(const struct scan_request *request, struct scan_result *result, struct error *error);

/* ---- Matrices: f64, sparse, immutable and reference-counted ---- */

struct matrix;

/* Columns are indexed by 32 bits. The count of nonzeros has no limit but memory. */
#define MAX_MATRIX_EXTENT UINT64_C(4294967295)

/* Compressed sparse rows. A row's entries may come in any order, and those of one column add. */
struct matrix_parts {
    uint64_t rows, columns;
    struct array *indptr, *indices; /* of any integer dtype, or empty */
    struct array *values;           /* of any dtype */
    /* Rows and columns of ranks. Zeros leave it to the engine; else their product must be 1 or the number of ranks. */
    uint64_t grid_rows, grid_columns;
};

struct matrix_description {
    uint64_t rows, columns, nonzeros, bytes;
    rank_set ranks;
    unsigned grid_rows, grid_columns;
};

/* Checks the parts, naming the entry at fault, and copies them. */
enum status matrix_create(const struct matrix_parts *parts, double deadline, struct matrix **created,
                          struct error *error);

struct matrix *matrix_retain(struct matrix *matrix);
void matrix_release(struct matrix *matrix); /* NULL is fine. */
void matrix_pin(struct matrix *matrix);
void matrix_unpin(struct matrix *matrix);
struct matrix_description matrix_describe(const struct matrix *matrix);

struct spmv_request {
    struct matrix *matrix;
    struct array *x; /* Of any dtype. The engine refuses one whose count is not that of the columns. */
    double deadline;
};

struct spmv_result {
    struct array *array; /* f64, on the ranks. The caller releases it. */
    struct job_report report;
};

enum status engine_spmv(const struct spmv_request *request, struct spmv_result *result, struct error *error);

/* ---- Solves ---- */

/* Called on the solving thread about every 10 ms, with the relative residual so far. False cancels the solve. */
typedef bool solve_watcher(void *context, uint64_t iterations, double residual);

struct solve_request {
    struct matrix *matrix;
    struct array *b, *x0; /* Of any dtype. x0 may be NULL. */
    enum solve_method method;
    bool preconditioned; /* CG, by the diagonal */
    bool relaxed;        /* Jacobi */
    double rtol, atol;   /* finite, and not negative */
    uint64_t max_iterations;
    double deadline;
    solve_watcher *watcher; /* may be NULL */
    void *context;
};

struct solve_result {
    struct array *array; /* f64, on the ranks. The caller releases it. */
    enum solve_reason reason;
    uint64_t iterations;
    double residual;          /* of the array, relative to b */
    uint64_t exchanged_bytes; /* of vectors, between ranks, in one iteration */
    struct job_report report;
};

/* Refuses as STATUS_INVALID a matrix that is not square, a zero on a diagonal that is needed, and a b or x0 that has
 * the wrong length or is not finite. The deadline is STATUS_TIMEOUT before the solve starts, and REASON_TIMEOUT after.
 * A watcher's refusal is STATUS_CANCELLED. */
enum status engine_solve(const struct solve_request *request, struct solve_result *result, struct error *error);

#endif
