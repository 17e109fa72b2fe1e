/* A program's nodes, each of which is at most one instruction. */
#ifndef KERNELS_PROGRAM_GRAPH_H
#define KERNELS_PROGRAM_GRAPH_H

#include "kernels/array/array.h"
#include "kernels/interpreter/instruction.h"
#include "kernels/program.h"

/* An array as a node sees it, in elements. A table has no strides, and is needed whole. */
struct program_view {
    struct array *array;
    uint64_t first, is_table;
    int64_t strides[MAX_DIMENSIONS];
};

/* What makes two nodes equal. A leaf has a source. OPCODE_NONE of another node only gives it a new dtype. */
struct node_key {
    uint8_t opcode, source, dtype, input_dtype;
    uint32_t view;
    node_id a, b;
    uint64_t value;
};

struct node {
    struct node_key key;
    uint32_t label;
    uint32_t need; /* about how many slots it takes to compute */
    bool is_truth, may_be_null;
};

struct program {
    struct engine *engine;
    unsigned dimensions;
    uint64_t extents[MAX_DIMENSIONS], rows;
    struct node *nodes; /* Operands come before their users. */
    node_id *buckets;   /* twice `node_room` */
    uint32_t node_count, node_room;
    struct program_view *views;
    uint32_t view_count, label;
    bool failed;
};

node_id graph_node(struct program *program, struct node_key key);

/* The node that computes this one's values. */
node_id graph_origin(const struct program *program, node_id node);

/* Adds the view if it is new, and gives its index. */
uint32_t graph_view(struct program *program, const struct program_view *view);

/* How a node's values are held: only u64 is unsigned. */
enum kind graph_kind(const struct program *program, node_id node);

/* Fails if the host had no memory for some node. */
enum status graph_check(const struct program *program, struct error *error);
#define graph_out_of_memory(error) fail(error, STATUS_OUT_OF_MEMORY, "the host has no memory for an expression")

/* Whether the node is an input that lies in C order. */
bool program_is_column(const struct program *program, node_id node);

/* New references to such a node's elements. */
enum status program_as_column(const struct program *program, node_id node, struct nullable_array *column,
                              struct error *error);

/* Either may be NO_NODE, which stands for true. */
node_id node_and(struct program *program, node_id a, node_id b);

/* An operation on the node and an i64. */
node_id node_with_integer(struct program *program, enum operation operation, node_id a, uint64_t b);

/* ---- The forms in which jobs take nodes ---- */

node_id node_as_truth(struct program *program, node_id node);
node_id node_as_number(struct program *program, node_id node); /* A bool is 0 or 1. */
node_id node_without_nan(struct program *program, node_id node);

/* The bits that an array of its dtype holds, with 0 or NaN for a null. */
node_id node_as_stored(struct program *program, node_id node);

#endif
