/* The rules of types: what each operation makes of its operands' dtypes, and the instructions that it takes. */
#include <assert.h>

#include "kernels/program/graph.h"

static node_id apply(struct program *program, enum opcode opcode, enum dtype dtype, node_id a, node_id b)
{
    return graph_node(program, (struct node_key){opcode, .dtype = dtype, .a = a, .b = b});
}

static struct node_key key_at(const struct program *program, node_id node)
{
    return program->nodes[graph_origin(program, node)].key;
}

static bool is_float(enum dtype dtype)
{
    return dtype_kind(dtype) == KIND_FLOAT;
}

/* The same values under a dtype of the same graph_kind that holds them all. */
static node_id retype(struct program *program, node_id node, enum dtype dtype)
{
    return program_dtype(program, node) == dtype ? node : apply(program, OPCODE_NONE, dtype, node, NO_NODE);
}

/* ---- Leaves ---- */

node_id program_constant(struct program *program, struct scalar constant)
{
    return graph_node(program, (struct node_key){.source = constant.null ? FROM_NULL : FROM_CONSTANT,
                                                 .dtype = constant.dtype,
                                                 .value = constant.null ? 0 : constant.value.natural});
}

static node_id real_constant(struct program *program, double value)
{
    return program_constant(program, (struct scalar){DTYPE_F64, .value.real = value});
}

static node_id integer_constant(struct program *program, int64_t value)
{
    return program_constant(program, (struct scalar){DTYPE_I64, .value.integer = value});
}

node_id program_row(struct program *program)
{
    return graph_node(program, (struct node_key){.source = FROM_INDEX, .dtype = DTYPE_I64});
}

/* Completes a node that reads the view's elements. */
static node_id read_view(struct program *program, const struct program_view *view, struct node_key key)
{
    const enum dtype dtype = view->array->dtype;
    const unsigned bytes = dtype_bytes(dtype);
    const bool widens = is_float(dtype) && bytes <= 2;
    key.input_dtype = bytes == 8                       ? DTYPE_I64
                      : !widens && dtype != DTYPE_BOOL ? dtype
                      : bytes == 2                     ? DTYPE_U16
                                                       : DTYPE_U8;
    key.dtype = widens ? key.input_dtype : dtype;
    key.view = graph_view(program, view);
    const node_id read = graph_node(program, key);
    return widens ? apply(program, OPCODE_WIDEN, dtype, read, NO_NODE) : read;
}

/* Kernels index by a view unchecked. */
static node_id input_of(struct program *program, struct array *array, const struct strided_array *input)
{
    struct program_view view = {.array = array, .first = program->rows ? input->first : 0};
    int64_t least = (int64_t)view.first, most = least;
    for (unsigned axis = 0; axis < program->dimensions; axis++) {
        view.strides[axis] = program->extents[axis] > 1 ? input->strides[axis] : 0;
        *(view.strides[axis] < 0 ? &least : &most) += view.strides[axis] * (int64_t)(program->extents[axis] - 1);
    }
    assert(program->rows == 0 || (least >= 0 && (uint64_t)most < array->count));
    if (program->rows > 0 && least == most && !array->ranks)
        return program_constant(
            program, (struct scalar){array->dtype, .value = dtype_load(array->dtype, array->values, view.first)});
    return read_view(program, &view, (struct node_key){.source = FROM_INPUT});
}

node_id program_input(struct program *program, const struct strided_array *input)
{
    const node_id values = input_of(program, input->values, input);
    if (!input->nulls)
        return values;
    return apply(program, OPCODE_NULL_IF, input->values->dtype, values, input_of(program, input->nulls, input));
}

node_id program_column(struct program *program, struct array *values, struct array *nulls)
{
    struct strided_array input = {.values = values, .nulls = nulls};
    uint64_t stride = 1;
    for (unsigned axis = program->dimensions; axis-- > 0; stride *= program->extents[axis])
        input.strides[axis] = (int64_t)stride;
    return program_input(program, &input);
}

/* ---- Conversions ---- */

node_id node_as_number(struct program *program, node_id node)
{
    return program->nodes[node].is_truth ? apply(program, OPCODE_TRUTH_TO_INTEGER, DTYPE_BOOL, node, NO_NODE) : node;
}

/* The bits of 0 are those of 0.0. */
node_id node_as_truth(struct program *program, node_id node)
{
    if (program->nodes[node].is_truth)
        return node;
    return apply(program, OPCODE_NE, DTYPE_BOOL, node, integer_constant(program, 0));
}

static node_id as_real(struct program *program, node_id node)
{
    const struct node_key key = key_at(program, node);
    const enum kind kind = graph_kind(program, node);
    if (kind == KIND_FLOAT)
        return node;
    if (key.source == FROM_CONSTANT || key.source == FROM_NULL)
        return program_constant(program, (struct scalar){DTYPE_F64, key.source == FROM_NULL,
                                                         wide_of_real(element_real(kind, wide_of_bits(key.value)))});
    return apply(program, kind == KIND_UNSIGNED ? OPCODE_NATURAL_TO_REAL : OPCODE_INTEGER_TO_REAL, DTYPE_F64,
                 node_as_number(program, node), NO_NODE);
}

static node_id as_integer(struct program *program, node_id node, enum dtype dtype)
{
    const enum dtype from = program_dtype(program, node);
    node = node_as_number(program, node);
    if (!is_float(from) && dtype != DTYPE_U64 && dtype_limit(from, true).integer >= dtype_limit(dtype, true).integer &&
        dtype_limit(from, false).natural <= dtype_limit(dtype, false).natural)
        return retype(program, node, dtype);
    return apply(program, OPCODE_TO_INTEGER, dtype, node, NO_NODE);
}

static node_id as_packed(struct program *program, node_id real, enum dtype dtype)
{
    return apply(program, dtype_bytes(dtype) <= 2 ? OPCODE_PACK_SHORT : OPCODE_PACK, dtype, real, NO_NODE);
}

node_id program_cast(struct program *program, node_id a, enum dtype dtype)
{
    const enum dtype from = program_dtype(program, a);
    if (from == dtype)
        return a;
    if (dtype == DTYPE_BOOL)
        return node_as_truth(program, a);
    if (!is_float(dtype))
        return as_integer(program, a, dtype);
    if (dtype == DTYPE_F64)
        return retype(program, as_real(program, a), dtype);
    const bool long_integer = from == DTYPE_I64 || from == DTYPE_U64;
    a = long_integer ? apply(program, OPCODE_TO_ODD_REAL, DTYPE_F64, a, NO_NODE) : as_real(program, a);
    return apply(program, OPCODE_WIDEN, dtype, as_packed(program, a, dtype), NO_NODE);
}

static node_id number_of(struct program *program, node_id node, enum dtype dtype)
{
    return node_as_number(program, program_cast(program, node, dtype));
}

node_id node_without_nan(struct program *program, node_id node)
{
    const enum dtype dtype = program_dtype(program, node);
    return is_float(dtype) ? apply(program, OPCODE_NULL_IF_NAN, dtype, node, NO_NODE) : node;
}

node_id node_as_stored(struct program *program, node_id node)
{
    const enum dtype dtype = program_dtype(program, node);
    node = node_as_number(program, node);
    if (program_may_be_null(program, node))
        node = apply(program, OPCODE_COALESCE, dtype, node, real_constant(program, is_float(dtype) ? NAN : 0));
    return is_float(dtype) ? as_packed(program, node, dtype) : node;
}

/* ---- Operations ---- */

enum dtype operation_dtype(enum operation operation, enum dtype a, enum dtype b)
{
    const bool unary = operation >= OPERATION_NEGATE;
    if ((operation >= OPERATION_GT && operation <= OPERATION_OR) ||
        (operation >= OPERATION_NOT && operation <= OPERATION_IS_NULL) || operation == OPERATION_FAULTS)
        return DTYPE_BOOL;
    if (operation >= OPERATION_YEAR)
        return DTYPE_I64;
    if (operation == OPERATION_DIVIDE || operation == OPERATION_POWER || operation >= OPERATION_SQRT)
        return DTYPE_F64;
    if (!unary && operation >= OPERATION_MINIMUM && a == b)
        return a;
    return is_float(a) || (!unary && is_float(b)) ? DTYPE_F64 : DTYPE_I64;
}

/* Whether rounding an integer to f64 cannot change how it compares with the other. */
static bool compares_as_real(const struct program *program, node_id integer, node_id real)
{
    const struct node_key key = key_at(program, integer), other = key_at(program, real);
    return dtype_bytes(key.dtype) < 8 ||
           (key.source == FROM_CONSTANT &&
            integer_magnitude(graph_kind(program, integer), wide_of_bits(key.value)) >> 53 == 0) ||
           (other.source == FROM_CONSTANT && !(fabs(double_of(other.value)) >= 0x1p53));
}

static node_id compare(struct program *program, enum opcode opcode, node_id a, node_id b)
{
    a = graph_origin(program, node_as_number(program, a));
    b = graph_origin(program, node_as_number(program, b));
    const enum kind a_kind = graph_kind(program, a), b_kind = graph_kind(program, b);
    if (a_kind == b_kind && (a_kind != KIND_UNSIGNED || opcode >= OPCODE_EQ))
        return apply(program, opcode, DTYPE_BOOL, a, b);
    if ((a_kind == KIND_FLOAT && compares_as_real(program, b, a)) ||
        (b_kind == KIND_FLOAT && compares_as_real(program, a, b)))
        return apply(program, opcode, DTYPE_BOOL, as_real(program, a), as_real(program, b));
    return apply(program, opcode, DTYPE_BOOL, apply(program, OPCODE_COMPARE, DTYPE_F64, a, b),
                 real_constant(program, 0));
}

node_id program_binary(struct program *program, enum operation operation, node_id a, node_id b)
{
    static const enum opcode opcodes[][2] = {
        [OPERATION_ADD] = {OPCODE_ADD_INTEGERS, OPCODE_ADD_REALS},
        [OPERATION_SUBTRACT] = {OPCODE_SUBTRACT_INTEGERS, OPCODE_SUBTRACT_REALS},
        [OPERATION_MULTIPLY] = {OPCODE_MULTIPLY_INTEGERS, OPCODE_MULTIPLY_REALS},
        [OPERATION_FLOOR_DIVIDE] = {OPCODE_FLOOR_DIVIDE, OPCODE_FLOOR_DIVIDE},
        [OPERATION_MODULO] = {OPCODE_MODULO, OPCODE_MODULO},
        [OPERATION_DIVIDE] = {OPCODE_DIVIDE, OPCODE_DIVIDE},
        [OPERATION_POWER] = {OPCODE_POWER, OPCODE_POWER},
        [OPERATION_MINIMUM] = {OPCODE_MINIMUM, OPCODE_MINIMUM},
        [OPERATION_MAXIMUM] = {OPCODE_MAXIMUM, OPCODE_MAXIMUM},
        [OPERATION_COALESCE] = {OPCODE_COALESCE, OPCODE_COALESCE},
    };
    if (operation >= OPERATION_GT && operation <= OPERATION_NE)
        return compare(program, OPCODE_GT + (operation - OPERATION_GT), a, b);
    if (operation == OPERATION_AND || operation == OPERATION_OR)
        return apply(program, operation == OPERATION_AND ? OPCODE_AND : OPCODE_OR, DTYPE_BOOL,
                     node_as_truth(program, a), node_as_truth(program, b));
    const enum dtype dtype = operation_dtype(operation, program_dtype(program, a), program_dtype(program, b));
    a = number_of(program, a, dtype);
    b = number_of(program, b, dtype);
    /* A square is rounded once, and takes a hundredth of the time. */
    if (operation == OPERATION_POWER && key_at(program, b).source == FROM_CONSTANT &&
        key_at(program, b).value == bits_of(2))
        return apply(program, OPCODE_MULTIPLY_REALS, dtype, a, a);
    return apply(program, opcodes[operation][is_float(dtype)], dtype, a, b);
}

node_id node_and(struct program *program, node_id a, node_id b)
{
    return a == NO_NODE ? b : b == NO_NODE ? a : program_binary(program, OPERATION_AND, a, b);
}

node_id node_with_integer(struct program *program, enum operation operation, node_id a, uint64_t b)
{
    return program_binary(program, operation, a, integer_constant(program, (int64_t)b));
}

static node_id test_class(struct program *program, enum operation operation, node_id a)
{
    a = as_real(program, a);
    if (operation == OPERATION_IS_NAN)
        return compare(program, OPCODE_NE, a, a);
    return compare(program, operation == OPERATION_IS_INF ? OPCODE_EQ : OPCODE_LT,
                   apply(program, OPCODE_ABS, DTYPE_F64, a, NO_NODE), real_constant(program, INFINITY));
}

node_id program_unary(struct program *program, enum operation operation, node_id a)
{
    static const enum opcode opcodes[] = {
        [OPERATION_NEGATE] = OPCODE_NEGATE, [OPERATION_ABS] = OPCODE_ABS,     [OPERATION_FLOOR] = OPCODE_FLOOR,
        [OPERATION_CEIL] = OPCODE_CEIL,     [OPERATION_ROUND] = OPCODE_ROUND, [OPERATION_SQRT] = OPCODE_SQRT,
        [OPERATION_EXP] = OPCODE_EXP,       [OPERATION_LOG] = OPCODE_LOG,     [OPERATION_SIN] = OPCODE_SIN,
        [OPERATION_COS] = OPCODE_COS,       [OPERATION_YEAR] = OPCODE_YEAR,   [OPERATION_MONTH] = OPCODE_MONTH,
        [OPERATION_DAY] = OPCODE_DAY,
    };
    if (operation == OPERATION_NOT)
        return apply(program, OPCODE_NOT, DTYPE_BOOL, node_as_truth(program, a), NO_NODE);
    if (operation == OPERATION_IS_NULL || operation == OPERATION_FAULTS)
        return apply(program, operation == OPERATION_FAULTS ? OPCODE_FAULTS : OPCODE_IS_NULL, DTYPE_BOOL, a, NO_NODE);
    const enum dtype dtype = operation_dtype(operation, program_dtype(program, a), DTYPE_BOOL);
    if (dtype == DTYPE_BOOL)
        return test_class(program, operation, a);
    a = number_of(program, a, dtype);
    if (dtype == DTYPE_F64 || operation >= OPERATION_YEAR)
        return apply(program, opcodes[operation], dtype, a, NO_NODE);
    if (operation >= OPERATION_FLOOR)
        return a;
    const node_id negated = apply(program, OPCODE_SUBTRACT_INTEGERS, dtype, integer_constant(program, 0), a);
    return operation == OPERATION_ABS ? apply(program, OPCODE_MAXIMUM, dtype, a, negated) : negated;
}

node_id program_where(struct program *program, node_id test, node_id a, node_id b)
{
    const enum dtype dtype = operation_dtype(OPERATION_COALESCE, program_dtype(program, a), program_dtype(program, b));
    test = node_as_truth(program, test);
    const node_id taken = apply(program, OPCODE_KEEP_IF, dtype, number_of(program, a, dtype), test);
    const node_id otherwise = apply(program, OPCODE_KEEP_UNLESS, dtype, number_of(program, b, dtype), test);
    if (key_at(program, a).source == FROM_NULL || key_at(program, b).source == FROM_NULL)
        return key_at(program, a).source == FROM_NULL ? otherwise : taken;
    const node_id either = apply(program, OPCODE_COALESCE, dtype, taken, otherwise);
    program->nodes[either].may_be_null = program_may_be_null(program, a) || program_may_be_null(program, b);
    return either;
}

static node_id table_node(struct program *program, enum opcode opcode, struct array *table, node_id a)
{
    const struct node_key key = {opcode, .a = node_as_number(program, a), .value = table->count};
    return read_view(program, &(struct program_view){.array = table, .is_table = true}, key);
}

node_id program_look_up(struct program *program, struct array *table, struct array *nulls, node_id index)
{
    const node_id values = table_node(program, OPCODE_LOOK_UP, table, index);
    return nulls
               ? apply(program, OPCODE_NULL_IF, table->dtype, values, table_node(program, OPCODE_LOOK_UP, nulls, index))
               : values;
}

node_id program_search(struct program *program, struct array *table, node_id a)
{
    const uint32_t view = graph_view(program, &(struct program_view){.array = table, .is_table = true});
    return graph_node(program, (struct node_key){OPCODE_SEARCH, .dtype = DTYPE_I64, .view = view,
                                                 .a = node_as_number(program, a), .value = table->count});
}
