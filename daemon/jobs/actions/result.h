/* Sends a result where `output` and `store` say, with the fields that describe it. */
#ifndef DAEMON_JOBS_ACTIONS_RESULT_H
#define DAEMON_JOBS_ACTIONS_RESULT_H

#include "daemon/jobs/call/call.h"
#include "daemon/jobs/operands/slice.h"

struct result_array {
    struct array *values;
    struct array *nulls; /* as in struct writer_options */
};

struct histogram_edges {
    struct shaped_array all;
    struct range range; /* the first and the last, which is what a header has room for */
};

/* Either `scalars` or `arrays`. */
struct result {
    const struct scalar *scalars;      /* indexed by op */
    const struct result_array *arrays; /* in the order of the ops asked for; just one if there are no ops */
    const struct shape *shape;         /* of each array */
    bool has_rows;                     /* Only these rows of the array go out. */
    struct rows rows;
    const struct job_report *report;     /* NULL when no job made it */
    const struct solve_result *solve;    /* NULL unless a solve made it */
    const struct histogram_edges *edges; /* NULL unless it is a histogram */
};

/* Refuses a missing op, and a list of ops, an output and a store that do not go together. */
enum status result_check(const struct parameters *parameters, struct error *error);

enum lifetime result_lifetime(const struct parameters *parameters);

bool result_can_say_null(const struct parameters *parameters);

/* What stands for a null of this dtype. It stays null if nothing can, which is a fault only once a null turns up. */
struct scalar result_fill(const struct parameters *parameters, enum dtype dtype);

/* The fields `count`, `devices` and `dispatch`. */
void result_write_report(struct fields *fields, const struct engine *engine, const struct job_report *report);

/* Writes the whole JSON reply of a reduction into fields that have been begun. */
void result_write_scalars(struct fields *fields, const struct engine *engine, const struct op_list *list,
                          const struct reduce_result *reduced);

enum status result_deliver(const struct call *call, const struct result *result, struct reply *reply,
                           struct error *error);

/* The same for a job that made one array, with no nulls. */
enum status result_deliver_array(const struct call *call, const struct shaped_array *array,
                                 const struct job_report *report, struct reply *reply, struct error *error);

#endif
