/* What the parts of one group-by share. After a failure, the functions here do nothing, and give NULL or zeros. */
#ifndef KERNELS_GROUPS_GROUPING_H
#define KERNELS_GROUPS_GROUPING_H

#include "kernels/groups.h"
#include "kernels/keys/key_field.h"
#include "kernels/program/pass.h"

struct grouping {
    const struct groups_request *request;
    struct job_context job_context;
    struct program_fault *fault;
    enum status status;
    uint64_t passed;
    /* What has no values yet is still to be found. */
    struct nullable_array *keys, *results;
    uint64_t first_group; /* of the request's, if these rows are only a part of its own */
};

static inline bool grouping_is_ok(const struct grouping *grouping)
{
    return grouping->status == STATUS_OK;
}

/* Zeros, for the caller to free. */
void *grouping_allocate(struct grouping *grouping, size_t count, size_t size);

/* ---- Keys ---- */

/* The ordinals that a key's values lie between. */
struct key_range {
    uint64_t least, greatest;
};

static inline uint8_t key_range_bits(struct key_range range)
{
    return (uint8_t)bit_length((range.greatest - range.least) | 1);
}

enum dtype key_dtype(const struct grouping *grouping, size_t key);

/* The range of a key that has a bound, or else the widest of its dtype. */
struct key_range key_range_given(const struct grouping *grouping, size_t key);

/* Whether a pass can find a narrower one. Floats that are few still lie far apart. */
bool key_range_is_open(const struct grouping *grouping, size_t key);

/* A range for each key, from a pass over those that are open. */
void grouping_find_ranges(struct grouping *grouping, struct key_range *ranges);

/* ---- Aggregates ---- */

enum dtype aggregate_dtype(const struct program *program, const struct aggregate *aggregate);

static inline bool aggregate_is_paired(const struct aggregate *aggregate)
{
    return aggregate->op == OP_DOT || aggregate->op == OP_COVARIANCE || aggregate->op == OP_CORRELATION;
}

/* The node, but null where it is left out. */
node_id aggregate_operand(struct program *program, const struct aggregate *aggregate, node_id node);

/* Whether it is the number of a group's rows. */
bool aggregate_counts_rows(const struct program *program, const struct aggregate *aggregate);

/* For the aggregate's exact total in a group. */
void grouping_fail_overflow(struct grouping *grouping, size_t aggregate, uint64_t group);

/* ---- Programs over arrays of one length, for the steps in between ---- */

struct program *grouping_program(struct grouping *grouping, uint64_t rows);

/* Gives the rows that passed. */
uint64_t grouping_evaluate(struct grouping *grouping, struct program *program, node_id condition, const node_id *nodes,
                           size_t count, struct nullable_array *results);

node_id constant_real(struct program *program, double value);
node_id constant_integer(struct program *program, int64_t value);
node_id constant_null(struct program *program, enum dtype dtype);

#endif
