/* One pass of a code over a program's rows, as tasks on the ranks. */
#ifndef KERNELS_PROGRAM_PASS_H
#define KERNELS_PROGRAM_PASS_H

#include "kernels/plan/bulk.h"
#include "kernels/program/space.h"

struct program_task;

struct program_pass {
    struct job_context job_context;
    struct code code;
    struct space space;

    enum program_use use;
    bool in_order; /* Its units are consecutive rows, and the same for any code. */
    bool joins, finishes;
    bool has_rare_fields; /* see program_field_is_rare */
    uint32_t field_count, result_count, record_words;
    uint32_t tail_words, tail_slices; /* what `prepare` writes, and the most that it binds */

    /* Either may be NULL. The first fills the tail of a task that has been tiled. The second follows its run. */
    void (*prepare)(struct program_task *task, uint64_t *tail);
    enum status (*collect)(struct program_task *task);
    void *context;

    struct error_flags error_flags;
};

struct bound_slice {
    struct slice slice;
    bool written;
};

struct program_task {
    struct program_job job;
    struct program_pass *pass;
    const struct row_box *box;
    size_t index; /* of the box */
    unsigned rank;
    enum status status; /* After a failure, the functions that fill in a task do nothing. */
    struct array *records;
    struct bound_slice *slices;
    size_t slice_count;
};

/* Compiles the code. The pass is to be closed even after a failure. */
enum status pass_open(struct program_pass *pass, const struct job_context *job_context,
                      const struct code_request *request, uint32_t reduced);
void pass_close(struct program_pass *pass);

/* Runs a task for each box, those of different ranks side by side. No box is empty. */
enum status pass_run(struct program_pass *pass, const struct row_boxes *boxes);

/* The address of elements of an array on the task's rank. Those that lie elsewhere are copied there, or back. */
uint64_t program_task_bind(struct program_task *task, struct array *array, uint64_t first, uint64_t count, bool reads,
                           bool writes);

/* The address of memory that lasts as long as the task. It counts as a slice. */
uint64_t program_task_scratch(struct program_task *task, uint64_t bytes);

/* The address of a copy of some words of the host's. */
uint64_t program_task_send(struct program_task *task, const uint64_t *words, uint64_t count);

/* Finds the node that made the request's code fault at this row, and gives STATUS_OVERFLOW. */
enum status pass_explain_fault(const struct job_context *job_context, const struct code_request *request, uint64_t row,
                               struct program_fault *fault);

/* engine_evaluate, for a caller that has no use for a fault's place. */
enum status nodes_evaluate(const struct job_context *job_context, struct program *program, node_id condition,
                           const node_id *nodes, size_t count, struct nullable_array *results);

/* Releases an array's nulls if none is set. */
enum status nulls_drop_if_none(const struct job_context *job_context, struct nullable_array *array);

void job_report_add(struct job_report *report, const struct job_report *more);

#endif
