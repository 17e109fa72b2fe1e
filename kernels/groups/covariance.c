/* Each value becomes its deviation from its group's mean, and the exact dot of those gives the covariance. No value
 * is nearer the true mean than the rounded one is, so correcting for that rounding cancels at most one bit. */
#include "kernels/groups/covariance.h"

/* One operand. */
struct side {
    struct nullable_array deviations;
    struct segments_result before, after; /* of the values, and of their deviations */
};

/* In a program with a row for each element: its segment's element of the table. */
static node_id of_segment(struct program *program, struct array *offsets, struct array *table)
{
    node_id next = program_search(program, offsets, program_row(program));
    return program_look_up(program, table, NULL, node_with_integer(program, OPERATION_SUBTRACT, next, 1));
}

/* A power of two that keeps the products of deviations in range. */
static node_id scale_for(struct program *program, node_id norm)
{
    node_id small = program_binary(program, OPERATION_LT, norm, constant_real(program, 0x1p-400));
    node_id large = program_binary(program, OPERATION_GT, norm, constant_real(program, 0x1p400));
    return program_where(program, large, constant_real(program, 0x1p-600),
                         program_where(program, small, constant_real(program, 0x1p600), constant_real(program, 1)));
}

/* 64-bit integers as doubles, less their group's least: that is exact until they lie too far apart to mind. */
static struct nullable_array above_least(struct grouping *grouping, struct array *offsets, struct array *values)
{
    struct nullable_array result = {0};
    struct segments_result least = segmented_reduce(grouping, offsets, values, NULL, OP_BIT(OP_MIN), 0);
    struct program *program = grouping_program(grouping, values->count);
    if (program) {
        node_id value = program_column(program, values, NULL), zero = constant_integer(program, 0);
        node_id base = of_segment(program, offsets, least.ops[OP_MIN].values);
        node_id same_sign = program_binary(program, OPERATION_EQ, program_binary(program, OPERATION_LT, value, zero),
                                           program_binary(program, OPERATION_LT, base, zero));
        node_id node =
            program_where(program, same_sign, program_binary(program, OPERATION_SUBTRACT, value, base),
                          program_binary(program, OPERATION_SUBTRACT, program_cast(program, value, DTYPE_F64), base));
        grouping_evaluate(grouping, program, NO_NODE, &node, 1, &result);
    }
    program_destroy(program);
    segments_result_release(&least);
    return result;
}

static void find_deviations(struct grouping *grouping, struct array *offsets, struct array *values, struct side *side)
{
    bool long_integers = values->dtype == DTYPE_I64 || values->dtype == DTYPE_U64;
    struct nullable_array reals = long_integers ? above_least(grouping, offsets, values)
                                                : (struct nullable_array){.values = array_retain(values)};
    side->before = segmented_reduce(grouping, offsets, reals.values, NULL, OP_BIT(OP_MEAN) | OP_BIT(OP_NORM2), 0);
    struct program *program = grouping_program(grouping, values->count);
    if (program) {
        node_id scale = scale_for(program, of_segment(program, offsets, side->before.ops[OP_NORM2].values));
        node_id mean = of_segment(program, offsets, side->before.ops[OP_MEAN].values);
        node_id node = program_binary(
            program, OPERATION_SUBTRACT,
            program_binary(program, OPERATION_MULTIPLY, program_column(program, reals.values, NULL), scale),
            program_binary(program, OPERATION_MULTIPLY, mean, scale));
        grouping_evaluate(grouping, program, NO_NODE, &node, 1, &side->deviations);
    }
    program_destroy(program);
    nullable_array_release(&reals);
}

/* The product of the two sides' results of an op. */
static node_id both_sides(struct program *program, const struct side *sides, enum op op)
{
    return program_binary(program, OPERATION_MULTIPLY, program_column(program, sides[0].after.ops[op].values, NULL),
                          program_column(program, sides[1].after.ops[op].values, NULL));
}

/* The scales' product may be out of range, but not its root. */
static node_id unscale(struct program *program, const struct side *sides, node_id scaled)
{
    node_id roots[2];
    for (unsigned i = 0; i < 2; i++)
        roots[i] =
            program_unary(program, OPERATION_SQRT,
                          scale_for(program, program_column(program, sides[i].before.ops[OP_NORM2].values, NULL)));
    node_id root = program_binary(program, OPERATION_MULTIPLY, roots[0], roots[1]);
    return program_binary(program, OPERATION_DIVIDE, program_binary(program, OPERATION_DIVIDE, scaled, root), root);
}

static node_id answer_node(struct program *program, struct array *offsets, const struct side *sides,
                           const struct aggregate *aggregate)
{
    bool correlates = aggregate->op == OP_CORRELATION;
    node_id count = program_binary(program, OPERATION_SUBTRACT, segment_bound(program, offsets, 1),
                                   segment_bound(program, offsets, 0));
    node_id freedom = program_binary(program, OPERATION_SUBTRACT, count,
                                     constant_real(program, correlates ? 0 : (double)aggregate->ddof));
    node_id products =
        program_binary(program, OPERATION_SUBTRACT, program_column(program, sides[0].after.ops[OP_DOT].values, NULL),
                       program_binary(program, OPERATION_DIVIDE, both_sides(program, sides, OP_SUM), count));
    node_id answer = program_binary(program, OPERATION_DIVIDE, products, freedom);
    if (correlates) {
        answer = program_binary(program, OPERATION_DIVIDE, answer, both_sides(program, sides, OP_STD));
        answer = program_binary(program, OPERATION_MINIMUM, answer, constant_real(program, 1));
        answer = program_binary(program, OPERATION_MAXIMUM, answer, constant_real(program, -1));
    } else {
        answer = unscale(program, sides, answer);
    }
    return program_where(program, program_binary(program, OPERATION_GT, freedom, constant_real(program, 0)), answer,
                         constant_null(program, DTYPE_F64));
}

struct nullable_array segmented_covariance(struct grouping *grouping, const struct segmented *segmented,
                                           const struct aggregate *aggregate)
{
    struct array *offsets = segmented->offsets;
    struct side sides[2] = {0};
    struct nullable_array result = {0};
    uint32_t ops = OP_BIT(OP_SUM) | (aggregate->op == OP_CORRELATION ? OP_BIT(OP_STD) : 0);
    find_deviations(grouping, offsets, segmented->columns[COLUMN_DATA].values, &sides[0]);
    find_deviations(grouping, offsets, segmented->columns[COLUMN_OTHER].values, &sides[1]);
    struct array *first = sides[0].deviations.values, *second = sides[1].deviations.values;
    sides[0].after = segmented_reduce(grouping, offsets, first, second, ops | OP_BIT(OP_DOT), 0);
    sides[1].after = segmented_reduce(grouping, offsets, second, NULL, ops, 0);
    struct program *program = grouping_program(grouping, offsets->count - 1);
    if (program)
        grouping_evaluate(grouping, program, NO_NODE, &(node_id){answer_node(program, offsets, sides, aggregate)}, 1,
                          &result);
    program_destroy(program);
    for (unsigned i = 0; i < 2; i++) {
        nullable_array_release(&sides[i].deviations);
        segments_result_release(&sides[i].before);
        segments_result_release(&sides[i].after);
    }
    return result;
}
