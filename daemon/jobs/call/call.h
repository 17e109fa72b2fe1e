/* One request, from its parameters and body to its reply, with no HTTP in it.
 * Call call_init, add the query to `parameters`, then call_begin, call_feed for each chunk, call_finish and call_run.
 * call_close may come at any point after call_init, and more than once. */
#ifndef DAEMON_JOBS_CALL_CALL_H
#define DAEMON_JOBS_CALL_CALL_H

#include "daemon/formats/codec/decoder.h"
#include "daemon/formats/input/archive.h"
#include "daemon/formats/input/body_reader.h"
#include "daemon/jobs/call/name_list.h"
#include "daemon/jobs/call/progress.h"
#include "daemon/jobs/operands/data_file.h"
#include "daemon/jobs/operands/operands.h"
#include "daemon/jobs/reply/reply.h"

struct call;
struct query;

/* What a route does. */
struct action {
    const char *job;  /* its name in the metrics, if it is a job */
    bool iterates;    /* It reports its progress. */
    enum scope scope; /* In SCOPES_BODY, it has a main operand. */
    struct main_operand main;
    /* Of what the path names. With STORED_MATRIX, sparse parts may take the main operand's place. */
    enum stored_kind kind;
    /* Settles what the body is read with, before its first byte. May be NULL. */
    enum status (*begin)(struct call *call, struct error *error);
    /* Refuses parameters that do not go together. It may run more than once, and before the body ends. May be NULL. */
    enum status (*check)(const struct call *call, struct error *error);
    /* Whether `run` will read this array from the call's `file`, so that it need not be loaded. May be NULL. */
    bool (*streams)(const struct call *call, const struct file_array *array);
    /* After STATUS_OUT_OF_MEMORY it may run again on the same call. */
    enum status (*run)(struct call *call, struct reply *reply, struct error *error);
};

/* Whoever may stop a job that is running. Either function may be NULL; a failure of one becomes the job's. */
struct progress_callbacks {
    enum status (*watch)(void *context, struct progress progress, struct error *error);
    enum status (*commit)(void *context, struct error *error); /* The job is about to store its result. */
    void *context;
};

struct call {
    const struct resources *resources;
    const struct action *action;
    const char *name; /* of what the path names, or NULL */
    struct parameters parameters;
    bool asynchronous;                   /* Set before call_begin, for a job whose reply will be fetched later. */
    bool local;                          /* Set before call_begin, if a program on this host sent it directly. */
    struct precondition precondition;    /* set before call_begin, for what the call reads or changes by name */
    struct progress_callbacks callbacks; /* set before call_run */
    bool body_is_operand;                /* known when the action checks */
    /* These are ready when the action runs, and released by call_close. */
    struct operands operands;
    struct matrix_parts parts; /* of a Matrix Market body; otherwise its arrays are NULL */
    struct matrix *matrix;     /* what the parameter gives, or NULL */
    struct data_file *file;    /* what the action streams in place of its main operand, or NULL */
    struct archive *archive;   /* with tensor=*, what takes the place of the main operand; else NULL */
    struct table *table;       /* in SCOPES_TABLE_INPUT, what was sent in place of the main operand, or NULL */
    struct query *query;       /* what the parameters of a query give, or NULL */
    struct table *schema;      /* what `begin` says that must be read as, or NULL */
    double began, deadline;
    struct body_reader *reader;
    struct share share;      /* of what the reader holds */
    struct decoder *decoder; /* NULL unless a compressed body is being read */
    struct envelope envelope;
    char *own_store, *own_fill, *own_q; /* after call_move, what those parameters point to */
    bool names_listed;
    struct name_list names; /* for the log. It is whole after call_close. */
};

/* `name` must outlive the call. `output` holds unless a parameter says otherwise. */
void call_init(struct call *call, const struct resources *resources, const struct action *action, const char *name,
               enum output output);

/* `length` is the body's, or LENGTH_UNKNOWN; `content_type` may be NULL. */
enum status call_begin(struct call *call, const char *content_type, uint64_t length, struct error *error);

/* After call_begin, says that the chunks are compressed. */
enum status call_decode(struct call *call, const struct coding *coding, struct error *error);

enum status call_feed(struct call *call, const void *bytes, size_t size, struct error *error);

/* Checks the parameters and loads the operands. */
enum status call_finish(struct call *call, struct error *error);

/* Hands a job's finished call over to `moved`, which needs neither the query nor the body. Both must be closed. */
enum status call_move(struct call *call, struct call *moved, struct error *error);

/* The reply, which the caller has initialised, does not depend on the call afterwards. */
enum status call_run(struct call *call, struct reply *reply, struct error *error);
void call_close(struct call *call);

/* For actions: these ask the progress callback. */
enum status call_watch(const struct call *call, struct progress progress, struct error *error);
enum status call_commit(const struct call *call, struct error *error);

#endif
