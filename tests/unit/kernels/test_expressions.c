/* Programs against an oracle that goes a value at a time, on CPU ranks and on ranks of GPU 0. An aggregate's oracle is
 * engine_reduce of the values that it should use. EXPRESSION_ROUNDS sets how many random programs each test tries. */
#include "tests/unit/numbers_fixture.h"

#include <stdlib.h>

#include "tests/unit/kernels/expression_oracle.h"

enum { MOST_NODES = 40, MOST_AXES = 4 };

/* A program, and what each of its nodes should give at each row. */
struct sample {
    struct engine *engine;
    struct program *program;
    unsigned dimensions, count;
    uint64_t extents[MOST_AXES], rows, seed;
    node_id nodes[MOST_NODES];
    struct oracle_value *expected[MOST_NODES];
};

struct engines {
    struct engine *tested, *reference;
};

static struct error error;
static struct program_fault fault;
static struct job_report report;

#define must(call) assert_ok(call, &error)

/* ---- Engines ---- */

/* So little memory makes for many tasks, and for copies in pieces. */
static int open_engines(void **state)
{
    static struct engines engines;
    const char *devices = *state;
    struct engine_options options = {.devices = devices, .park_after = INFINITY, .cpu_threads = 2};
    options.memory_limit = strchr(devices, ',') ? 8 << 20 : 1 << 30;
    engines.tested = engine_open_if_present(&options);
    must(engine_open(&(struct engine_options){"cpu", .park_after = INFINITY, .shard_min = UINT64_MAX, .cpu_threads = 1},
                     &engines.reference, &error));
    *state = &engines;
    return 0;
}

static int close_engines(void **state)
{
    const struct engines *engines = *state;
    if (engines->tested)
        engine_close_empty(engines->tested);
    engine_close(engines->reference);
    return 0;
}

static struct engine *engine_of(void **state)
{
    struct engine *engine = ((struct engines *)*state)->tested;
    if (!engine)
        skip();
    return engine;
}

static unsigned rounds(void)
{
    const char *wanted = getenv("EXPRESSION_ROUNDS");
    return wanted ? (unsigned)strtoul(wanted, NULL, 10) : 60;
}

static struct array *array_of(struct engine *engine, enum dtype dtype, const void *values, uint64_t count)
{
    struct array *array = NULL;
    must(array_from_values(engine, dtype, values, count, LIFETIME_STORED, &array, &error));
    return array;
}

static node_id column_of(struct engine *engine, struct program *program, enum dtype dtype, const void *values,
                         uint64_t count)
{
    struct array *array = array_of(engine, dtype, values, count);
    const node_id node = program_column(program, array, NULL);
    array_release(array);
    return node;
}

static node_id integer(struct program *program, int64_t value)
{
    return program_constant(program, (struct scalar){DTYPE_I64, .value.integer = value});
}

/* Releases the arrays. The caller frees the values. */
static struct oracle_value *values_of(struct nullable_array *array, uint64_t count)
{
    const enum dtype dtype = array_dtype(array->values);
    struct oracle_value *values = calloc(count + 1, sizeof *values);
    uint64_t *bits = calloc(count + 1, sizeof *bits);
    bool *nulls = calloc(count + 1, 1);
    assert_int_equal(array_count(array->values), count);
    must(array_read(array->values, 0, count, bits, &error));
    if (array->nulls)
        must(array_read(array->nulls, 0, count, nulls, &error));
    assert_true(!array->nulls || memchr(nulls, true, count));
    for (uint64_t i = 0; i < count; i++) {
        values[i] = oracle_of(dtype, dtype_load(dtype, bits, i));
        values[i].state = nulls[i] ? ORACLE_NULL : ORACLE_VALUE;
        assert_true(!nulls[i] ||
                    (dtype_table[dtype].kind == KIND_FLOAT ? isnan(values[i].number) : values[i].number == 0));
    }
    free(bits);
    free(nulls);
    nullable_array_release(array);
    return values;
}

static bool is_close(struct oracle_value actual, struct oracle_value expected, double tolerance)
{
    const long double x = actual.number, y = expected.number;
    const bool close = isnan(y) ? isnan(x)
                       : x == y ? tolerance > 0 || !signbit(x) == !signbit(y)
                                : fabsl(x - y) <= tolerance * fabsl(y);
    if (actual.dtype == expected.dtype && actual.state == expected.state && (close || expected.state == ORACLE_NULL))
        return true;
    print_error("%s %La in state %d is not %s %La in state %d\n", dtype_table[actual.dtype].name, x, actual.state,
                dtype_table[expected.dtype].name, y, expected.state);
    return false;
}

static void mismatch_at(unsigned round, unsigned output, uint64_t index)
{
    print_error("in round %u, output or op %u, at index %u\n", round, output, (unsigned)index);
    assert_true(false);
}

/* ---- Random programs ---- */

static uint64_t draw(struct sample *sample, uint64_t choices)
{
    return random_next(&sample->seed) % choices;
}

/* Mostly small numbers, and where `wild`, also those at which something changes. */
static struct oracle_value draw_value(struct sample *sample, enum dtype dtype, bool wild)
{
    static const long double edges[] = {0,       -0.0L,       0x1p63L,   0x1p63L - 1, -0x1p63L,   0x1p64L - 1,
                                        0x1p53L, 0x1p53L + 1, 0x1p31L,   -0x1p31L,    255,        -128,
                                        65535,   INFINITY,    -INFINITY, NAN,         0x1p-1074L, 0x1p60L + 0x1p36L + 1,
                                        1e300L,  -1e300L,     2.5,       -1};
    for (;;) {
        const long double number = wild && draw(sample, 4) == 0 ? edges[draw(sample, COUNT_OF(edges))]
                                   : draw(sample, 2)            ? random_double(&sample->seed, (int)draw(sample, 9) - 2)
                                                                : (long double)draw(sample, 9) - 4;
        const struct oracle_value value = oracle_cast((struct oracle_value){number, DTYPE_F64, ORACLE_VALUE}, dtype);
        if (value.state == ORACLE_VALUE)
            return value;
    }
}

static struct oracle_value *add_node(struct sample *sample, node_id node)
{
    sample->nodes[sample->count] = node;
    return sample->expected[sample->count++] = calloc(sample->rows + 1, sizeof(struct oracle_value));
}

static struct nullable_array draw_array(struct sample *sample, uint64_t count, bool wild, struct oracle_value *values)
{
    const enum dtype dtype = draw(sample, 3) ? draw(sample, DTYPE_COUNT) : DTYPE_F64;
    const enum lifetime lifetime = draw(sample, 4) ? LIFETIME_STORED : LIFETIME_REQUEST;
    const bool has_nulls = draw(sample, 3) == 0;
    uint64_t *bits = calloc(count + 1, sizeof *bits);
    bool *nulls = calloc(count + 1, 1);
    for (uint64_t i = 0; i <= count; i++) {
        values[i] = draw_value(sample, dtype, wild);
        dtype_store(dtype, bits, i, oracle_bits(values[i]));
        nulls[i] = has_nulls && draw(sample, 3) == 0;
        values[i].state = nulls[i] || i == count ? ORACLE_NULL : ORACLE_VALUE;
    }
    struct nullable_array array = {0};
    must(array_from_values(sample->engine, dtype, bits, count, lifetime, &array.values, &error));
    if (has_nulls)
        must(array_from_values(sample->engine, DTYPE_BOOL, nulls, count, lifetime, &array.nulls, &error));
    free(bits);
    free(nulls);
    return array;
}

static void draw_input(struct sample *sample, bool wild)
{
    const bool plain = draw(sample, 2);
    struct strided_array input = {.first = plain ? 0 : draw(sample, 40)};
    uint64_t span = 1, count = input.first + 1;
    for (unsigned axis = sample->dimensions; axis-- > 0;) {
        const int64_t step = plain ? 1 : (const int64_t[]){0, 0, 1, 1, -1, 2}[draw(sample, 6)];
        const uint64_t extent = sample->extents[axis] + !sample->rows,
                       reach = (extent - 1) * span * (uint64_t)llabs(step);
        input.strides[axis] = step * (int64_t)span;
        input.first += step < 0 ? reach : 0;
        count += reach;
        span += reach;
    }
    struct oracle_value *values = calloc(count + 1, sizeof *values);
    struct nullable_array array = draw_array(sample, count, wild, values);
    input.values = array.values;
    input.nulls = array.nulls;
    struct oracle_value *expected = add_node(sample, program_input(sample->program, &input));
    expected[0] = values[0];
    for (uint64_t row = 0; row < sample->rows; row++) {
        uint64_t place = input.first, rest = row;
        for (unsigned axis = sample->dimensions; axis-- > 0; rest /= sample->extents[axis])
            place += rest % sample->extents[axis] * (uint64_t)input.strides[axis];
        expected[row] = values[place];
    }
    nullable_array_release(&array);
    free(values);
}

static void draw_constant(struct sample *sample, bool wild)
{
    struct oracle_value value = draw_value(sample, draw(sample, DTYPE_COUNT), wild);
    const bool is_row = draw(sample, 4) == 0;
    value.state = draw(sample, 6) ? ORACLE_VALUE : ORACLE_NULL;
    const struct scalar constant = {value.dtype, value.state == ORACLE_NULL, oracle_bits(value)};
    struct oracle_value *expected =
        add_node(sample, is_row ? program_row(sample->program) : program_constant(sample->program, constant));
    for (uint64_t row = 0; row <= sample->rows; row++)
        expected[row] = is_row ? (struct oracle_value){row, DTYPE_I64, ORACLE_VALUE} : value;
}

static void draw_look_up(struct sample *sample, unsigned index, bool wild)
{
    struct oracle_value values[6];
    const uint64_t count = draw(sample, COUNT_OF(values));
    struct nullable_array table = draw_array(sample, count, wild, values);
    struct oracle_value *expected =
        add_node(sample, program_look_up(sample->program, table.values, table.nulls, sample->nodes[index]));
    for (uint64_t row = 0; row == 0 || row < sample->rows; row++) {
        const struct oracle_value place = sample->expected[index][row];
        expected[row] =
            values[place.state == ORACLE_VALUE && place.number >= 0 && place.number < count ? (int)place.number
                                                                                            : (int)count];
        expected[row].state = place.state == ORACLE_FAULT ? ORACLE_FAULT : expected[row].state;
    }
    nullable_array_release(&table);
}

static bool holds_floats(const struct sample *sample, unsigned index)
{
    return dtype_table[sample->expected[index]->dtype].kind == KIND_FLOAT;
}

/* Only those whose bits are promised. */
static void draw_operation(struct sample *sample, bool wild)
{
    const unsigned a = draw(sample, sample->count), b = draw(sample, sample->count), c = draw(sample, sample->count);
    const unsigned way = draw(sample, 10);
    const enum dtype dtype = wild ? draw(sample, DTYPE_COUNT) : DTYPE_F16 + draw(sample, 4);
    enum operation operation = draw(sample, OPERATION_DAY + 1);
    const bool divides = operation == OPERATION_FLOOR_DIVIDE || operation == OPERATION_MODULO;
    if (operation == OPERATION_POWER || (operation >= OPERATION_EXP && operation <= OPERATION_COS) ||
        (divides && (holds_floats(sample, a) || holds_floats(sample, b))))
        operation = draw(sample, OPERATION_MULTIPLY + 1);
    if (way == 2 && !holds_floats(sample, a)) {
        draw_look_up(sample, a, wild);
        return;
    }
    struct program *program = sample->program;
    const node_id *nodes = sample->nodes;
    struct oracle_value *expected =
        add_node(sample, way == 0                        ? program_where(program, nodes[c], nodes[a], nodes[b])
                         : way == 1                      ? program_cast(program, nodes[a], dtype)
                         : operation >= OPERATION_NEGATE ? program_unary(program, operation, nodes[a])
                                                         : program_binary(program, operation, nodes[a], nodes[b]));
    for (uint64_t row = 0; row == 0 || row < sample->rows; row++) {
        const struct oracle_value x = sample->expected[a][row], y = sample->expected[b][row];
        expected[row] = way == 0   ? oracle_where(sample->expected[c][row], x, y)
                        : way == 1 ? oracle_cast(x, dtype)
                                   : oracle_apply(operation, x, y);
    }
    assert_int_equal(program_dtype(program, nodes[sample->count - 1]), expected->dtype);
}

/* The extents lie on each side of a run, a tile, and a line that is folded. */
static struct sample sample_draw(struct engine *engine, uint64_t seed)
{
    static const uint64_t extents[] = {1, 2, 3, 5, 16, 17, 31, 33, 70, 256, 257, 383, 400, 513, 1100, 5000};
    struct sample sample = {engine, .rows = 1, .seed = seed};
    sample.dimensions = draw(&sample, 20) ? 1 + draw(&sample, MOST_AXES) : 0;
    for (unsigned i = 0, first = draw(&sample, MOST_AXES); i < sample.dimensions; i++) {
        uint64_t *extent = &sample.extents[(first + i) % sample.dimensions];
        do
            *extent = draw(&sample, 100) ? extents[draw(&sample, COUNT_OF(extents))] : 0;
        while (*extent * (sample.rows ? sample.rows : 1000) > 6000);
        sample.rows *= *extent;
    }
    must(program_create(engine, sample.dimensions, sample.extents, &sample.program, &error));
    const bool wild = draw(&sample, 3) == 0;
    for (uint64_t inputs = 1 + draw(&sample, 4); inputs > 0; inputs--)
        draw_input(&sample, wild);
    for (uint64_t constants = draw(&sample, 3); constants > 0; constants--)
        draw_constant(&sample, wild);
    for (uint64_t operations = draw(&sample, 20); operations > 0; operations--)
        draw_operation(&sample, wild);
    return sample;
}

static void sample_free(struct sample *sample)
{
    program_destroy(sample->program);
    for (unsigned i = 0; i < sample->count; i++)
        free(sample->expected[i]);
}

/* The nodes that a job is given. The condition is beyond the last node if there is none. */
struct choice {
    unsigned condition, count, picks[MOST_NODES];
    struct selection selection;
    uint64_t passing, first_fault;
};

static bool passes(const struct sample *sample, const struct choice *choice, uint64_t row)
{
    return choice->condition == MOST_NODES || oracle_is_true(sample->expected[choice->condition][row]);
}

static struct choice choice_draw(struct sample *sample, unsigned count)
{
    struct choice choice = {draw(sample, 2) ? draw(sample, sample->count) : MOST_NODES, count,
                            .first_fault = UINT64_MAX};
    const bool filters = choice.condition < MOST_NODES;
    choice.selection =
        (struct selection){sample->program, filters ? sample->nodes[choice.condition] : NO_NODE, INFINITY};
    for (unsigned i = 0; i < count; i++)
        choice.picks[i] = draw(sample, sample->count);
    for (uint64_t row = sample->rows; row-- > 0;) {
        bool faults = filters && sample->expected[choice.condition][row].state == ORACLE_FAULT;
        for (unsigned i = 0; i < count; i++)
            faults |= passes(sample, &choice, row) && sample->expected[choice.picks[i]][row].state == ORACLE_FAULT;
        choice.first_fault = faults ? row : choice.first_fault;
        choice.passing += passes(sample, &choice, row);
    }
    return choice;
}

static void random_programs_evaluate_as_the_oracle_does(void **state)
{
    for (unsigned round = 0; round < rounds(); round++) {
        struct sample sample = sample_draw(engine_of(state), round);
        const struct choice choice = choice_draw(&sample, 1 + draw(&sample, 6));
        node_id nodes[MOST_NODES];
        struct nullable_array results[MOST_NODES];
        for (unsigned i = 0; i < choice.count; i++)
            nodes[i] = sample.nodes[choice.picks[i]];
        const enum status status =
            engine_evaluate(&choice.selection, nodes, choice.count, results, &report, &fault, &error);
        assert_int_equal(status, choice.first_fault == UINT64_MAX ? STATUS_OK : STATUS_OVERFLOW);
        assert_int_equal(status == STATUS_OK ? report.count : fault.row,
                         status == STATUS_OK ? choice.passing : choice.first_fault);
        for (unsigned i = 0; i < choice.count && status == STATUS_OK; i++) {
            struct oracle_value *values = values_of(&results[i], choice.passing);
            for (uint64_t row = 0, place = 0; row < sample.rows; row++)
                if (passes(&sample, &choice, row) &&
                    !is_close(values[place++], sample.expected[choice.picks[i]][row], 0))
                    mismatch_at(round, i, row);
            free(values);
        }
        sample_free(&sample);
    }
}

/* ---- Random aggregates ---- */

/* A row's result, and its place along the reduced axes. */
static uint64_t result_of(const struct sample *sample, uint32_t axes, uint64_t row, uint64_t *place)
{
    uint64_t indices[2] = {0, 0}, strides[2] = {1, 1};
    for (unsigned axis = sample->dimensions; axis-- > 0; row /= sample->extents[axis]) {
        indices[axes >> axis & 1] += row % sample->extents[axis] * strides[axes >> axis & 1];
        strides[axes >> axis & 1] *= sample->extents[axis];
    }
    *place = indices[1];
    return indices[0];
}

/* The values of one result. */
struct used {
    uint64_t count, *places;
    union wide *halves[2];
};

static struct oracle_value reduce_used(struct engine *reference, const struct aggregate *aggregate,
                                       const enum dtype *dtypes, const struct used *used)
{
    if (aggregate->op >= OP_LIMIT) {
        struct oracle_value end =
            oracle_of(dtypes[0], dtype_load(dtypes[0], used->halves[0],
                                            aggregate->op == OP_LAST && used->count ? used->count - 1 : 0));
        end.state = used->count ? ORACLE_VALUE : ORACLE_NULL;
        return end;
    }
    struct reduce_request request = {.ops = OP_BIT(aggregate->op), .ddof = aggregate->ddof, .deadline = INFINITY};
    must(
        array_from_values(reference, dtypes[0], used->halves[0], used->count, LIFETIME_REQUEST, &request.data, &error));
    must(array_from_values(reference, dtypes[1], used->halves[1], used->count, LIFETIME_REQUEST, &request.other,
                           &error));
    struct reduce_result result = {0};
    const enum status status = engine_reduce(&request, &result, &error);
    array_release(request.data);
    array_release(request.other);
    struct scalar *scalar = &result.values[aggregate->op];
    if ((aggregate->op == OP_ARGMIN || aggregate->op == OP_ARGMAX) && !scalar->null)
        scalar->value.natural = used->places[scalar->value.natural];
    struct oracle_value value = oracle_of(scalar->dtype, scalar->value);
    value.state = status != STATUS_OK ? ORACLE_FAULT : scalar->null ? ORACLE_NULL : ORACLE_VALUE;
    return value;
}

/* The caller frees them. */
static struct oracle_value *expected_results(struct engine *reference, const struct sample *sample,
                                             const struct choice *choice, uint32_t axes,
                                             const struct aggregate *aggregate, const unsigned *picks, uint64_t results)
{
    const uint64_t length = results ? sample->rows / results : 0, room = sample->rows + 1;
    const enum dtype dtypes[] = {sample->expected[picks[0]]->dtype, sample->expected[picks[1]]->dtype};
    uint64_t *counts = calloc(results + 1, sizeof *counts), *places = calloc(room, sizeof *places), place;
    union wide *halves = calloc(2 * room, sizeof *halves);
    for (uint64_t row = 0; row < sample->rows; row++) {
        const uint64_t result = result_of(sample, axes, row, &place);
        bool kept = passes(sample, choice, row);
        for (int half = 0; half < 2; half++) {
            const struct oracle_value value = sample->expected[picks[half]][row];
            kept &= value.state == ORACLE_VALUE && !(aggregate->omit_nan && isnan(value.number));
            dtype_store(dtypes[half], halves + half * room + result * length, counts[result], oracle_bits(value));
        }
        places[result * length + counts[result]] = place;
        counts[result] += kept;
    }
    struct oracle_value *expected = calloc(results + 1, sizeof *expected);
    for (uint64_t i = 0; i < results; i++)
        expected[i] = reduce_used(
            reference, aggregate, dtypes,
            &(struct used){counts[i], places + i * length, {halves + i * length, halves + room + i * length}});
    free(counts);
    free(places);
    free(halves);
    return expected;
}

static void check_aggregates(struct engine *reference, struct sample *sample, unsigned round)
{
    const uint32_t axes = draw(sample, 3) ? draw(sample, 1 << MOST_AXES) : ALL_AXES;
    const struct choice choice = choice_draw(sample, 1 + draw(sample, draw(sample, 8) ? 4 : 30));
    struct aggregate aggregates[MOST_NODES];
    struct oracle_value *expected[MOST_NODES];
    uint64_t count = 1;
    for (unsigned axis = 0; axis < sample->dimensions; axis++)
        count *= axes >> axis & 1 ? 1 : sample->extents[axis];
    bool faults = choice.first_fault != UINT64_MAX;
    for (unsigned i = 0; i < choice.count; i++) {
        enum op op = draw(sample, OP_LIMIT + 2);
        op = op < OP_LIMIT && op_table[op].result == RESULT_BITS && holds_floats(sample, choice.picks[i]) ? OP_DOT : op;
        const unsigned picks[] = {choice.picks[i], choice.picks[op == OP_DOT ? draw(sample, choice.count) : i]};
        aggregates[i] = (struct aggregate){op, sample->nodes[picks[0]], sample->nodes[picks[1]], draw(sample, 2),
                                           .ddof = draw(sample, 3)};
        expected[i] = expected_results(reference, sample, &choice, axes, &aggregates[i], picks, count);
        for (uint64_t result = 0; result < count; result++)
            faults |= expected[i][result].state == ORACLE_FAULT;
    }
    struct nullable_array results[MOST_NODES];
    assert_int_equal(
        engine_aggregate(&choice.selection, axes, aggregates, choice.count, results, &report, &fault, &error),
        faults ? STATUS_OVERFLOW : STATUS_OK);
    assert_true(faults || report.count == choice.passing);
    assert_true(!faults || !fault.in_aggregate || choice.first_fault != UINT64_MAX ||
                expected[fault.label][fault.row].state == ORACLE_FAULT);
    for (unsigned i = 0; i < choice.count; i++) {
        const uint32_t rounded =
            OP_BIT(OP_PROD) | OP_BIT(OP_VAR) | OP_BIT(OP_STD) | OP_BIT(OP_NORM2) | OP_BIT(OP_LOGSUMEXP);
        struct oracle_value *values = faults ? NULL : values_of(&results[i], count);
        for (uint64_t result = 0; values && result < count; result++)
            if (!is_close(values[result], expected[i][result], rounded & OP_BIT(aggregates[i].op) ? 1e-11 : 0))
                mismatch_at(round, aggregates[i].op, result);
        free(values);
        free(expected[i]);
    }
}

static void random_aggregates_are_those_of_the_values_used(void **state)
{
    for (unsigned round = 0; round < rounds(); round++) {
        struct sample sample = sample_draw(engine_of(state), round + (1 << 20));
        check_aggregates(((struct engines *)*state)->reference, &sample, round);
        sample_free(&sample);
    }
}

/* ---- What random programs leave out ---- */

static struct program *program_of(struct engine *engine, uint64_t rows)
{
    struct program *program = NULL;
    must(program_create(engine, 1, &rows, &program, &error));
    return program;
}

static struct oracle_value *evaluated(struct program *program, node_id node, uint64_t rows)
{
    struct nullable_array result;
    must(engine_evaluate(&(struct selection){program, NO_NODE, INFINITY}, &node, 1, &result, &report, &fault, &error));
    return values_of(&result, rows);
}

static void functions_are_within_two_ulp(void **state)
{
    enum { ROWS = 999 };
    double x[ROWS] = {0, 1, INFINITY, NAN, -1}, y[ROWS] = {0, NAN, -1, 0, 0.5};
    uint64_t seed = 1;
    for (int i = 5; i < ROWS; i++)
        x[i] = random_double(&seed, i % 15 - 6), y[i] = i % 2 ? random_double(&seed, 1) : i % 7;
    struct program *program = program_of(engine_of(state), ROWS);
    const node_id a = column_of(engine_of(state), program, DTYPE_F64, x, ROWS),
                  b = column_of(engine_of(state), program, DTYPE_F64, y, ROWS);
    const enum operation operations[] = {OPERATION_POWER, OPERATION_EXP, OPERATION_LOG, OPERATION_SIN, OPERATION_COS};
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        struct oracle_value *values = evaluated(
            program, i ? program_unary(program, operations[i], a) : program_binary(program, operations[i], a, b), ROWS);
        for (int row = 0; row < ROWS; row++)
            assert_true(is_close(values[row],
                                 oracle_apply(operations[i], (struct oracle_value){x[row], DTYPE_F64, ORACLE_VALUE},
                                              (struct oracle_value){y[row], DTYPE_F64, ORACLE_VALUE}),
                                 0x1p-51));
        free(values);
    }
    program_destroy(program);
}

static void floats_divide_down_as_in_python(void **state)
{
    static const double a[] = {7.5, -7.5, 7.5, 1, -0.0, 6, -1, 1, INFINITY, -1e-300};
    static const double b[] = {2, 2, -2, 0.1, 3, -3, INFINITY, 0, 2, 1e300};
    static const double expected[2][COUNT_OF(a)] = {
        {3, -4, -4, 9, -0.0, -2, -1, INFINITY, NAN, -1},
        {1.5, 0.5, -0.5, 0.09999999999999995, 0, -0.0, INFINITY, NAN, NAN, 1e300}};
    struct program *program = program_of(engine_of(state), COUNT_OF(a));
    const node_id x = column_of(engine_of(state), program, DTYPE_F64, a, COUNT_OF(a)),
                  y = column_of(engine_of(state), program, DTYPE_F64, b, COUNT_OF(a));
    for (int rest = 0; rest < 2; rest++) {
        struct oracle_value *values =
            evaluated(program, program_binary(program, OPERATION_FLOOR_DIVIDE + rest, x, y), COUNT_OF(a));
        for (size_t row = 0; row < COUNT_OF(a); row++)
            assert_same_double((double)values[row].number, expected[rest][row]);
        free(values);
    }
    program_destroy(program);
}

/* Every day of 1896 to 2005, and a search of each among some. */
static void days_have_their_dates_and_their_places_in_a_table(void **state)
{
    enum { ROWS = 40000, FIRST_DAY = -27000 };
    static const int64_t table[] = {INT64_MIN, -5, 0, 0, 7, 12000};
    struct array *sorted = array_of(engine_of(state), DTYPE_I64, table, COUNT_OF(table));
    struct program *program = program_of(engine_of(state), ROWS);
    const node_id days = program_binary(program, OPERATION_ADD, program_row(program), integer(program, FIRST_DAY));
    for (enum operation operation = OPERATION_YEAR; operation <= OPERATION_DAY; operation++) {
        struct oracle_value *values = evaluated(program, program_unary(program, operation, days), ROWS);
        for (int row = (int)operation % 3; row < ROWS; row += 3)
            assert_true(is_close(
                values[row],
                oracle_apply(operation, (struct oracle_value){row + FIRST_DAY, DTYPE_I64, ORACLE_VALUE}, values[row]),
                0));
        free(values);
    }
    struct oracle_value *places = evaluated(program, program_search(program, sorted, days), ROWS);
    for (int row = 0, passed = 0; row < ROWS; row++) {
        while (passed < (int)COUNT_OF(table) && table[passed] <= row + FIRST_DAY)
            passed++;
        assert_true(places[row].number == passed);
    }
    free(places);
    array_release(sorted);
    program_destroy(program);
}

static void a_fault_names_the_node_whose_value_was_needed(void **state)
{
    struct program *program = program_of(engine_of(state), 3000);
    const node_id row = program_row(program);
    program_set_label(program, 1);
    const node_id untaken = program_binary(program, OPERATION_MULTIPLY, row, integer(program, INT64_MAX));
    program_set_label(program, 2);
    const node_id taken = program_cast(program, row, DTYPE_U8);
    program_set_label(program, 3);
    const node_id late = program_binary(program, OPERATION_GE, row, integer(program, 2000));
    const node_id either = program_binary(program, OPERATION_ADD, program_where(program, late, taken, untaken),
                                          integer(program, INT64_MAX));
    struct nullable_array result;
    const struct selection selection = {program, late, INFINITY};
    assert_refused(engine_aggregate(&selection, ALL_AXES, &(struct aggregate){OP_MAX, .node = either}, 1, &result,
                                    &report, &fault, &error),
                   &error, STATUS_OVERFLOW, "index 2000 does not fit in u8");
    assert_true(!fault.in_aggregate && fault.label == 2 && fault.row == 2000 && !result.values);
    program_destroy(program);
}

/* Each column's terms cancel but for one, and a dot's products overflow on the way. */
static void sums_that_cancel_take_an_exact_pass(void **state)
{
    enum { ROWS = 3001, COLUMNS = 5 };
    static double x[ROWS][COLUMNS];
    uint64_t seed = 2;
    for (int column = 0; column < COLUMNS; column++) {
        for (int row = 0; row < ROWS / 2; row++)
            x[ROWS - 1 - row][column] = -(x[row][column] = random_double(&seed, column ? row % 900 : 0));
        x[ROWS / 2][column] = column ? column * 0x1p-300 : 0;
    }
    struct program *program = NULL;
    must(program_create(engine_of(state), 2, (uint64_t[]){ROWS, COLUMNS}, &program, &error));
    const node_id negated = program_unary(program, OPERATION_NEGATE,
                                          column_of(engine_of(state), program, DTYPE_F64, x, (uint64_t)ROWS * COLUMNS));
    const node_id huge = program_constant(program, (struct scalar){DTYPE_F64, .value.real = 0x1p400});
    const struct aggregate aggregates[] = {
        {OP_SUM, .node = negated}, {OP_MEAN, .node = negated}, {OP_DOT, negated, .other = huge}};
    for (uint32_t axes = 1; axes <= 3; axes += 2) {
        struct nullable_array results[COUNT_OF(aggregates)];
        const int count = axes == 1 ? COLUMNS : 1;
        must(engine_aggregate(&(struct selection){program, NO_NODE, INFINITY}, axes, aggregates, COUNT_OF(aggregates),
                              results, &report, &fault, &error));
        for (size_t i = 0; i < COUNT_OF(aggregates); i++) {
            struct oracle_value *values = values_of(&results[i], (uint64_t)count);
            for (int column = 0; column < count; column++) {
                const double sum = (axes == 1 ? -column : -10) * 0x1p-300;
                assert_same_double((double)values[column].number, i == 0   ? sum
                                                                  : i == 1 ? sum / ((double)ROWS * COLUMNS / count)
                                                                           : sum * 0x1p400);
            }
            free(values);
        }
    }
    program_destroy(program);
}

/* The sum of row + i for all i, less the same backwards, keeps them all in slots at once. */
static void a_program_may_be_longer_and_wider_than_the_chip_holds(void **state)
{
    enum { ROWS = 700, TERMS = 150 };
    struct program *program = program_of(engine_of(state), ROWS);
    node_id total = program_row(program);
    for (int i = 0; i < 2 * TERMS; i++) {
        const node_id term = program_binary(program, OPERATION_ADD, program_row(program),
                                            integer(program, i < TERMS ? i : 2 * TERMS - 1 - i));
        total = program_binary(program, i < TERMS ? OPERATION_ADD : OPERATION_SUBTRACT, total, term);
    }
    for (int i = 0; i < 20000; i++)
        total = program_binary(program, OPERATION_ADD, total, integer(program, 1));
    struct oracle_value *values = evaluated(program, total, ROWS);
    for (int row = 0; row < ROWS; row++)
        assert_true(values[row].number == row + 20000);
    free(values);
    program_destroy(program);
}

static void a_gather_finds_elements_on_every_rank(void **state)
{
    static const int16_t values[] = {10, 11, 12, 13, 14, 15, 16};
    static const bool nulls[] = {0, 0, 0, 0, 1, 0, 0}, index_nulls[] = {0, 0, 0, 0, 0, 0, 1, 0};
    static const int64_t indices[] = {6, 0, 4, 7, INT64_MIN, 3, 1, 5}, expected[] = {16, 10, 0, 0, 0, 13, 0, 15};
    struct engine *engine = engine_of(state);
    for (int natural = 0; natural < 2; natural++) {
        struct nullable_array from = {array_of(engine, DTYPE_I16, values, 7), array_of(engine, DTYPE_BOOL, nulls, 7)},
                              result;
        struct nullable_array at = {array_of(engine, natural ? DTYPE_U64 : DTYPE_I64, indices, 8),
                                    array_of(engine, DTYPE_BOOL, index_nulls, 8)};
        must(engine_gather(from, at, INFINITY, &result, &report, &error));
        struct oracle_value *found = values_of(&result, 8);
        for (int i = 0; i < 8; i++)
            assert_true(is_close(
                found[i], (struct oracle_value){expected[i], DTYPE_I16, expected[i] ? ORACLE_VALUE : ORACLE_NULL}, 0));
        free(found);
        nullable_array_release(&from);
        nullable_array_release(&at);
    }
}

static void limits_end_a_job_and_leave_nothing(void **state)
{
    static const _Atomic bool cancelled = true;
    struct program *program = program_of(engine_of(state), UINT64_C(1) << 36);
    const node_id row = program_row(program);
    const struct aggregate greatest = {OP_MAX, .node = row};
    struct nullable_array result;
    struct selection selection = {program, NO_NODE, INFINITY};
    assert_int_equal(engine_evaluate(&selection, &row, 1, &result, &report, &fault, &error), STATUS_OUT_OF_MEMORY);
    cancellation_watch(&cancelled);
    const enum status status = engine_aggregate(&selection, ALL_AXES, &greatest, 1, &result, &report, &fault, &error);
    cancellation_watch(NULL);
    assert_int_equal(status, STATUS_CANCELLED);
    selection.deadline = clock_now() + 0.02;
    assert_int_equal(engine_aggregate(&selection, ALL_AXES, &greatest, 1, &result, &report, &fault, &error),
                     STATUS_TIMEOUT);
    program_destroy(program);
}

#define ON(test, devices)                                                \
    {                                                                    \
#test " on " devices, test, open_engines, close_engines, devices \
    }
#define EVERYWHERE(test) ON(test, "cpu"), ON(test, "cpu,cpu,cpu"), ON(test, "0"), ON(test, "0,0,0")

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(random_programs_evaluate_as_the_oracle_does),
        EVERYWHERE(random_aggregates_are_those_of_the_values_used),
        EVERYWHERE(functions_are_within_two_ulp),
        EVERYWHERE(floats_divide_down_as_in_python),
        EVERYWHERE(days_have_their_dates_and_their_places_in_a_table),
        EVERYWHERE(a_fault_names_the_node_whose_value_was_needed),
        EVERYWHERE(sums_that_cancel_take_an_exact_pass),
        EVERYWHERE(a_program_may_be_longer_and_wider_than_the_chip_holds),
        EVERYWHERE(a_gather_finds_elements_on_every_rank),
        EVERYWHERE(limits_end_a_job_and_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
