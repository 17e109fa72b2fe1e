/* The table of the parameters that are arrays, and how each becomes one. */
#ifndef DAEMON_JOBS_OPERANDS_OPERANDS_H
#define DAEMON_JOBS_OPERANDS_OPERANDS_H

#include "daemon/formats/gaps.h"
#include "daemon/jobs/params/parameters.h"
#include "daemon/jobs/resources.h"

enum operand_kind {
    OPERAND_OF_ANY_SHAPE,
    OPERAND_OF_ONE_COLUMN, /* 1-D, or n by 1 as in Matrix Market; `dtype` applies only to the main operand */
    OPERAND_OF_INDICES,    /* 1-D, and `dtype` does not apply */
    OPERAND_OF_ENTRIES,    /* 1-D, and JSON is f64 unless `dtype` is given */
};

/*    name (also in struct parameters), parameter, kind */
#define OPERANDS(X)                                   \
    X(data, PARAMETER_DATA, OPERAND_OF_ANY_SHAPE)     \
    X(other, PARAMETER_OTHER, OPERAND_OF_ANY_SHAPE)   \
    X(offsets, PARAMETER_OFFSETS, OPERAND_OF_INDICES) \
    X(x, PARAMETER_X, OPERAND_OF_ONE_COLUMN)          \
    X(b, PARAMETER_B, OPERAND_OF_ONE_COLUMN)          \
    X(x0, PARAMETER_X0, OPERAND_OF_ONE_COLUMN)        \
    X(indptr, PARAMETER_INDPTR, OPERAND_OF_INDICES)   \
    X(indices, PARAMETER_INDICES, OPERAND_OF_INDICES) \
    X(values, PARAMETER_VALUES, OPERAND_OF_ENTRIES)

/* The array of one that was not given is NULL. */
struct operands {
#define X(name, parameter, kind) struct shaped_array name;
    OPERANDS(X)
#undef X
    struct gaps gaps; /* of the main operand */
    bool sliced;      /* `start` and `stop` have been applied. */
};

/* The operand that a body stands for, and the only one that `shape` describes. */
struct main_operand {
    enum parameter parameter;
    enum lifetime lifetime;
};

#define NO_MAIN_OPERAND ((struct main_operand){.parameter = PARAMETER_COUNT})

void operands_init(struct operands *operands);

/* Leaves them as operands_init does. */
void operands_release(struct operands *operands);

/* `parameter` must be in the table. */
struct shaped_array *operands_find(struct operands *operands, enum parameter parameter);

/* They point to the operands' `gaps`, whose rule this sets. */
struct array_options main_operand_options(struct main_operand main, const struct parameters *parameters,
                                          struct operands *operands);

/* Once they are loaded, has `where` leave out what marks the gaps. */
enum status operands_filter_gaps(const struct operands *operands, struct filter *where, struct error *error);

/* Loads those that the parameters give and that are not there yet, and checks the shapes of all.
 * The caller releases the operands, even after a failure. */
enum status operands_load(const struct resources *resources, const struct parameters *parameters,
                          struct main_operand main, struct operands *operands, struct error *error);

/* Reads an operand that is written out, as an array or a list. */
enum status operand_parse(struct engine *engine, const struct operand *operand, const struct array_options *options,
                          struct shaped_array *array, struct error *error);

#endif
