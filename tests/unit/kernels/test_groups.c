/* Group-by, both by counters and by sorting, on one rank and on three, of the CPU and of GPU 0. */
#include "tests/unit/numbers_fixture.h"

#include <stdlib.h>

#include "kernels/runtime/communicator.h"
#include "tests/unit/kernels/groups_oracle.h"

enum { MOST_KEYS = 6, MOST_AGGREGATES = 24 };

static struct error error;

/* Skips the test if it needs a GPU and there is none. */
static struct engine *engine_for(void **state, uint64_t memory_limit)
{
    struct engine_options options = {
        .devices = *state, .park_after = INFINITY, .memory_limit = memory_limit, .cpu_threads = 2};
    struct engine *engine = engine_open_if_present(&options);
    if (!engine)
        skip();
    return engine;
}

/* ---- Data ---- */

enum style {
    UNIFORM,   /* integers from `base`, `span` of them */
    SORTED,    /* the same, rising */
    SKEWED,    /* the same, with one in nine rows of ten */
    STRAY,     /* the same, but for one row far beyond, which a sample misses */
    OUTLIER,   /* 0 or 1, but for `span` in that row, and its square in the next if they are floats */
    SPARSE,    /* `span` patterns of bits, one of them all zeros */
    SPECIAL,   /* `span` halves, with both zeros, both infinities and NaNs of either sign */
    REALS,     /* of either sign, with `span` exponents from `base` */
    NARROW,    /* 1e9, and less than 1 more */
    CANCELLED, /* ordinary reals, but for 1e100 and -1e100 in each two rows of a hundred */
};

struct recipe {
    enum dtype dtype;
    enum style style;
    int64_t base;
    uint64_t span;
    unsigned null_every; /* about one in so many is null; 0 for none */
};

static union wide draw(const struct recipe *recipe, size_t row, size_t rows, uint64_t *seed)
{
    static const double specials[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN};
    uint64_t pick = random_next(seed) % recipe->span;
    switch (recipe->style) {
    case OUTLIER:
        pick = row == 300 ? recipe->span : pick % 2;
        return recipe->dtype != DTYPE_F64 ? (union wide){.natural = pick}
                                          : (union wide){row == 301 ? pow((double)recipe->span, 2) : (double)pick};
    case SPARSE:
        return (union wide){.natural = pick * UINT64_C(0xd1342543de82ef95)};
    case SPECIAL:
        return (union wide){pick < COUNT_OF(specials) ? specials[pick] : (double)pick / 2 - 5};
    case REALS:
        return (union wide){random_double(seed, (int)(recipe->base + (int64_t)pick))};
    case NARROW:
        return (union wide){1e9 + fabs(random_double(seed, -1))};
    case CANCELLED:
        return (union wide){row % 100 < 2 ? (row % 2 ? -1e100 : 1e100) : random_double(seed, 0)};
    default:
        pick = recipe->style == SORTED ? row * recipe->span / rows : pick;
        pick = recipe->style == SKEWED && random_next(seed) % 10 ? recipe->span / 2 : pick;
        pick = recipe->style == STRAY && row == 300 ? 3 * recipe->span : pick;
        pick += (uint64_t)recipe->base;
        return dtype_table[recipe->dtype].kind == KIND_FLOAT ? (union wide){(double)(int64_t)pick}
                                                             : (union wide){.natural = pick};
    }
}

static struct host_column column_make(const struct recipe *recipe, size_t rows, uint64_t *seed)
{
    struct host_column column = {recipe->dtype, calloc(rows + 1, sizeof(union wide)),
                                 recipe->null_every ? calloc(rows + 1, sizeof(bool)) : NULL};
    for (size_t row = 0; row < rows; row++) {
        dtype_store(recipe->dtype, column.values, row, draw(recipe, row, rows, seed));
        if (column.nulls)
            column.nulls[row] = random_next(seed) % recipe->null_every == 0;
    }
    return column;
}

static void column_free(struct host_column *column)
{
    free(column->values);
    free(column->nulls);
}

static node_id column_node(struct engine *engine, struct program *program, const struct host_column *column,
                           size_t rows)
{
    struct nullable_array arrays = {0};
    assert_ok(array_from_values(engine, column->dtype, column->values, rows, LIFETIME_STORED, &arrays.values, &error),
              &error);
    if (column->nulls)
        assert_ok(array_from_values(engine, DTYPE_BOOL, column->nulls, rows, LIFETIME_STORED, &arrays.nulls, &error),
                  &error);
    node_id node = program_column(program, arrays.values, arrays.nulls);
    nullable_array_release(&arrays);
    return node;
}

/* Releases the arrays. */
static struct host_column column_take(struct nullable_array *arrays, size_t rows)
{
    struct host_column column = {array_dtype(arrays->values), calloc(rows + 1, sizeof(union wide)),
                                 arrays->nulls ? calloc(rows + 1, sizeof(bool)) : NULL};
    assert_int_equal(array_count(arrays->values), rows);
    assert_ok(array_read(arrays->values, 0, rows, column.values, &error), &error);
    if (column.nulls) {
        assert_ok(array_read(arrays->nulls, 0, rows, column.nulls, &error), &error);
        assert_non_null(memchr(column.nulls, true, rows));
    }
    nullable_array_release(arrays);
    return column;
}

/* ---- Cases ---- */

#define SUMS (OP_BIT(OP_SUM) | OP_BIT(OP_MEAN) | OP_BIT(OP_COUNT))
#define EXTREMES (OP_BIT(OP_MIN) | OP_BIT(OP_MAX))
#define SPREADS (OP_BIT(OP_VAR) | OP_BIT(OP_STD) | OP_BIT(OP_COVARIANCE) | OP_BIT(OP_CORRELATION))
#define PAIRS (OP_BIT(OP_DOT) | OP_BIT(OP_COVARIANCE) | OP_BIT(OP_CORRELATION))
#define PICKS (OP_BIT(OP_FIRST) | OP_BIT(OP_LAST) | OP_BIT(OP_ARGMIN) | OP_BIT(OP_ARGMAX))
#define TESTS (OP_BIT(OP_COUNT_NONZERO) | OP_BIT(OP_ANY) | OP_BIT(OP_ALL))
#define EVERY (SUMS | EXTREMES | SPREADS | OP_BIT(OP_DOT) | PICKS | TESTS | OP_BIT(OP_NORM1))

struct group_case {
    size_t rows;
    struct recipe keys[MOST_KEYS]; /* those that have a span */
    struct recipe data, other;
    uint32_t ops;
    unsigned passing; /* if not 0, about one row in so many passes the condition */
    bool omit_nan, bounded;
    uint64_t ddof;
};

static const struct recipe ORDINARY = {DTYPE_F64, REALS, -8, 12, 0}, SMALL = {DTYPE_I32, UNIFORM, -3, 9, 0};

struct table {
    struct host_column keys[MOST_KEYS], data, other, choice;
    size_t key_count, *rows, passed; /* the rows that pass, sorted */
    struct aggregate aggregates[MOST_AGGREGATES];
    size_t aggregate_count;
};

static struct table table_make(const struct group_case *given)
{
    uint64_t seed = given->rows + given->keys->span;
    struct table table = {.rows = calloc(given->rows + 1, sizeof(size_t))};
    for (; table.key_count < MOST_KEYS && given->keys[table.key_count].span; table.key_count++)
        table.keys[table.key_count] = column_make(&given->keys[table.key_count], given->rows, &seed);
    table.data = column_make(&given->data, given->rows, &seed);
    table.other = column_make(given->other.span ? &given->other : &SMALL, given->rows, &seed);
    table.choice =
        column_make(&(struct recipe){DTYPE_U32, .span = given->passing + !given->passing}, given->rows, &seed);
    for (size_t row = 0; row < given->rows; row++)
        if (host_value(&table.choice, row) == 0)
            table.rows[table.passed++] = row;
    oracle_sort(table.keys, table.key_count, table.rows, table.passed);
    FOR_OPS (op, given->ops)
        table.aggregates[table.aggregate_count++] =
            (struct aggregate){op, .omit_nan = given->omit_nan, .ddof = given->ddof};
    return table;
}

static void table_free(struct table *table)
{
    for (size_t key = 0; key < table->key_count; key++)
        column_free(&table->keys[key]);
    column_free(&table->data);
    column_free(&table->other);
    column_free(&table->choice);
    free(table->rows);
}

struct grouped {
    enum status status;
    struct nullable_array keys[MOST_KEYS], results[MOST_AGGREGATES];
    struct job_report report;
    struct program_fault fault;
};

/* Counters take only rows along one axis, so a second one asks for the sort. */
static struct grouped group(struct engine *engine, const struct group_case *given, struct table *table, bool sorts,
                            double deadline)
{
    struct program *program = NULL;
    assert_ok(program_create(engine, 1 + sorts, (uint64_t[]){given->rows, 1}, &program, &error), &error);
    struct group_key keys[MOST_KEYS];
    for (size_t key = 0; key < table->key_count; key++)
        keys[key] = (struct group_key){column_node(engine, program, &table->keys[key], given->rows),
                                       given->bounded ? given->keys[key].span : 0};
    node_id data = column_node(engine, program, &table->data, given->rows), condition = NO_NODE;
    node_id other = given->ops & PAIRS ? column_node(engine, program, &table->other, given->rows) : NO_NODE;
    if (given->passing)
        condition = program_unary(program, OPERATION_NOT, column_node(engine, program, &table->choice, given->rows));
    for (struct aggregate *each = table->aggregates; each < table->aggregates + table->aggregate_count; each++)
        each->node = data, each->other = OP_BIT(each->op) & PAIRS ? other : NO_NODE;
    struct groups_request request = {
        {program, condition, deadline}, keys, table->key_count, table->aggregates, table->aggregate_count};
    struct grouped outcome = {0};
    outcome.status = engine_group(&request, outcome.keys, outcome.results, &outcome.report, &outcome.fault, &error);
    program_destroy(program);
    return outcome;
}

static void assert_element(const struct host_column *actual, size_t group, struct expected expected, const char *what)
{
    bool reals = dtype_table[actual->dtype].kind == KIND_FLOAT;
    quad value = host_value(actual, group), wanted = reals ? (quad)(double)expected.value : expected.value;
    wanted = !expected.null ? wanted : reals ? (quad)NAN : 0;
    bool right = isnan((double)wanted) ? isnan((double)value)
                                       : value == wanted || fabs((double)(value - wanted)) <= expected.tolerance;
    if (right && host_is_null(actual, group) == expected.null)
        return;
    print_error("%s of group %zu is %a (null: %d), not %a (null: %d)\n", what, group, (double)value,
                host_is_null(actual, group), (double)wanted, expected.null);
    assert_true(false);
}

/* Where each group starts among the sorted rows, and where the last ends. */
static size_t *starts_of(const struct table *table, size_t *groups)
{
    size_t *starts = calloc(table->passed + 1, sizeof *starts);
    *groups = 0;
    for (size_t i = 0; i < table->passed; i++)
        if (i == 0 || !oracle_same_keys(table->keys, table->key_count, table->rows[i - 1], table->rows[i]))
            starts[(*groups)++] = i;
    starts[*groups] = table->passed;
    return starts;
}

static void assert_outcomes(const struct table *table, struct grouped *outcomes, size_t count)
{
    size_t groups, *starts = starts_of(table, &groups);
    for (size_t i = 0; i < table->key_count + table->aggregate_count; i++) {
        size_t index = i - table->key_count;
        const struct host_column *key = i < table->key_count ? &table->keys[i] : NULL;
        const struct aggregate *aggregate = key ? NULL : &table->aggregates[index];
        struct host_column actual[2];
        for (size_t way = 0; way < count; way++)
            actual[way] = column_take(key ? &outcomes[way].keys[i] : &outcomes[way].results[index], groups);
        for (size_t group = 0; group < groups; group++) {
            const size_t *rows = table->rows + starts[group];
            struct expected expected =
                key ? (struct expected){host_is_null(key, *rows), host_value(key, *rows), 0}
                    : oracle_aggregate(aggregate, &table->data, aggregate->other ? &table->other : &table->data, rows,
                                       starts[group + 1] - starts[group]);
            for (size_t way = 0; way < count; way++)
                assert_element(&actual[way], group, expected,
                               key                        ? "a key"
                               : aggregate->op < OP_LIMIT ? op_table[aggregate->op].name
                                                          : "a group's op");
        }
        for (size_t way = 0; way < count; way++) {
            assert_int_equal(actual[way].dtype, (key ? key : actual)->dtype);
            assert_int_equal(outcomes[way].report.count, table->passed);
            column_free(&actual[way]);
        }
    }
    free(starts);
}

/* With 1 way, the sort is not asked for. */
static void check_ways(struct engine *engine, const struct group_case *given, size_t ways)
{
    struct table table = table_make(given);
    struct grouped outcomes[2];
    for (size_t way = 0; way < ways; way++) {
        outcomes[way] = group(engine, given, &table, way, INFINITY);
        assert_ok(outcomes[way].status, &error);
    }
    assert_outcomes(&table, outcomes, ways);
    table_free(&table);
}

static void check_cases(void **state, const struct group_case *cases, size_t count)
{
    struct engine *engine = engine_for(state, 0);
    for (size_t i = 0; i < count; i++)
        check_ways(engine, &cases[i], 2);
    engine_close_empty(engine);
}

/* ---- Tests ---- */

#define KEY(span)                       \
    {                                   \
        DTYPE_I32, UNIFORM, -2, span, 0 \
    }

static void every_op_on_every_kind_of_value(void **state)
{
    const struct group_case cases[] = {
        {1500, {KEY(5)}, ORDINARY, ORDINARY, .ops = EVERY},
        {1500, {KEY(700)}, {DTYPE_F32, REALS, -3, 6, 3}, {DTYPE_I64, UNIFORM, 1, 50, 4}, EVERY, .ddof = 1},
        {1500, {KEY(40)}, {DTYPE_I8, UNIFORM, -100, 200, 5}, .ops = EVERY | OP_BIT(OP_XOR), .passing = 2},
        {1500, {KEY(40)}, {DTYPE_BOOL, UNIFORM, 0, 2, 0}, {DTYPE_U8, UNIFORM, 0, 256, 0}, .ops = EVERY},
        {1500, {KEY(300)}, {DTYPE_F16, SPECIAL, 0, 40, 7}, ORDINARY, .ops = EVERY},
        {1500, {KEY(300)}, {DTYPE_F64, SPECIAL, 0, 40, 0}, {DTYPE_F32, SPECIAL, 0, 90, 0}, EVERY, .omit_nan = true},
        {1500, {KEY(9)}, {DTYPE_U64, UNIFORM, 0, UINT64_C(1) << 55, 0}, .ops = EVERY & ~OP_BIT(OP_DOT)},
        {1500, {KEY(9)}, {DTYPE_I64, UNIFORM, INT64_MIN, 4, 0}, .ops = SPREADS | EXTREMES | OP_BIT(OP_MEAN)},
        {1500, {KEY(9)}, {DTYPE_F64, NARROW, 0, 1, 0}, {DTYPE_F64, NARROW, 0, 1, 0}, SPREADS | SUMS, .ddof = 1},
        {600, {KEY(9)}, {DTYPE_F64, REALS, 1015, 4, 0}, {DTYPE_F64, REALS, -1060, 9, 0}, .ops = PAIRS | SUMS},
        {600, {KEY(9)}, {DTYPE_F64, REALS, 0, 1, 1}, .ops = EVERY},
        {1, {KEY(9)}, ORDINARY, .ops = EVERY},
        {0, {KEY(9)}, ORDINARY, .ops = EVERY},
        {600, {KEY(9)}, ORDINARY, .ops = EVERY, .passing = 1000000},
        {600, {KEY(9)}, ORDINARY, .ops = 0},
    };
    check_cases(state, cases, COUNT_OF(cases));
}

static void sums_are_correctly_rounded_whatever_their_terms(void **state)
{
    const struct group_case cases[] = {
        {3000, {KEY(3)}, {DTYPE_F64, REALS, -100, 100, 0}, ORDINARY, .ops = SUMS | OP_BIT(OP_DOT)},
        {3000, {KEY(3)}, {DTYPE_F64, REALS, -1074, 2000, 0}, .ops = SUMS},
        {3000, {KEY(900)}, {DTYPE_F64, REALS, -300, 300, 0}, ORDINARY, .ops = SUMS | OP_BIT(OP_DOT) | OP_BIT(OP_VAR)},
        {3000, {KEY(3)}, {DTYPE_F64, REALS, -1074, 60, 0}, .ops = SUMS},
        {3000, {{DTYPE_I32, SORTED, 0, 30, 0}}, {DTYPE_F64, CANCELLED, 0, 1, 0}, .ops = SUMS},
        /* Outliers that the sample does not have, and sums that carry out of a block's words. */
        {40000, {KEY(20)}, {DTYPE_I64, UNIFORM, -(1 << 24) + 1, 1 << 20, 0}, .ops = OP_BIT(OP_SUM)},
        {80000, {KEY(8)}, {DTYPE_F64, UNIFORM, -1023, 9, 0}, .ops = OP_BIT(OP_SUM)},
        {40000, {KEY(8)}, {DTYPE_F64, OUTLIER, 0, 1000, 0}, .ops = SUMS | OP_BIT(OP_VAR)},
        {40000, {KEY(8)}, {DTYPE_F64, OUTLIER, 0, UINT64_C(1) << 60, 0}, .ops = OP_BIT(OP_SUM) | OP_BIT(OP_DOT)},
        {40000, {KEY(8)}, {DTYPE_I64, OUTLIER, 0, UINT64_C(1) << 40, 0}, .ops = OP_BIT(OP_SUM) | OP_BIT(OP_DOT)},
    };
    check_cases(state, cases, COUNT_OF(cases));
}

static void keys_of_every_dtype_come_in_order(void **state)
{
    struct engine *engine = engine_for(state, 0);
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        struct recipe key = {dtype, dtype_table[dtype].kind == KIND_FLOAT ? SPECIAL : SPARSE, 0, 20, dtype % 2 * 9};
        key = dtype == DTYPE_BOOL ? (struct recipe){dtype, UNIFORM, 0, 2, 9} : key;
        check_ways(engine, &(struct group_case){1100, {key}, SMALL, .ops = OP_BIT(OP_SUM)}, 2);
    }
    engine_close_empty(engine);
}

static void keys_may_be_several_skewed_sorted_sparse_or_many(void **state)
{
    const struct recipe sparse = {DTYPE_I64, SPARSE, 0, 3, 4}, reals = {DTYPE_F64, SPECIAL, 0, 8, 5};
    const uint32_t ops = OP_BIT(OP_SUM) | OP_BIT(OP_MAX);
    const struct group_case cases[] = {
        {3000, {KEY(7), {DTYPE_U8, UNIFORM, 250, 6, 6}, sparse}, ORDINARY, .ops = ops},
        {3000, {reals, sparse, {DTYPE_BOOL, UNIFORM, 0, 2, 0}, sparse, reals, KEY(2)}, SMALL, .ops = ops | PICKS},
        {3000, {{DTYPE_U32, UNIFORM, 0, 30, 8}, {DTYPE_I16, UNIFORM, 0, 5, 0}}, ORDINARY, .ops = ops, .bounded = true},
        {3000, {{DTYPE_I64, UNIFORM, INT64_MAX - 8, 9, 0}, {DTYPE_U64, UNIFORM, -9, 9, 0}}, SMALL, .ops = ops},
        {3000, {{DTYPE_I64, SPARSE, 0, 100000, 0}}, ORDINARY, .ops = ops},
        {3000, {KEY(1)}, ORDINARY, .ops = ops | PICKS},
        {9000, {{DTYPE_I32, SKEWED, 0, 3000, 0}}, ORDINARY, .ops = ops},
        {9000, {{DTYPE_I32, SORTED, 0, 20, 0}, {DTYPE_U8, SKEWED, 0, 200, 0}}, SMALL, .ops = ops, .passing = 3},
        {9000, {KEY(30)}, ORDINARY, .ops = ops, .passing = 300},
        {40000, {{DTYPE_I32, STRAY, 0, 50, 0}}, SMALL, .ops = ops},
        {40000, {{DTYPE_F64, STRAY, 0, 50, 0}, sparse}, SMALL, .ops = ops},
    };
    check_cases(state, cases, COUNT_OF(cases));
}

/* Beyond a block's words, counters take several passes, and then lie only in the rank's memory. */
static void many_slots_need_no_sort(void **state)
{
    struct engine *engine = engine_for(state, 0);
    check_ways(engine, &(struct group_case){60000, {KEY(100), KEY(100)}, ORDINARY, .ops = SUMS | EXTREMES}, 1);
    check_ways(engine,
               &(struct group_case){
                   1500000, {KEY(600), KEY(600)}, ORDINARY, .ops = OP_BIT(OP_SUM) | OP_BIT(OP_MIN), .passing = 30},
               1);
    engine_close_empty(engine);
}

/* With so little room in a block, a few thousand slots make many buckets. */
static void many_slots_are_counted_by_buckets(void **state)
{
    const struct recipe nullable = {DTYPE_F64, REALS, -60, 70, 5}, sparse = {DTYPE_I64, SPARSE, 0, 500, 9};
    const uint32_t ops = OP_BIT(OP_SUM) | OP_BIT(OP_MIN);
    const struct group_case cases[] = {
        {40001, {KEY(3000)}, nullable, .ops = ops | OP_BIT(OP_MEAN), .passing = 2},
        {40001, {{DTYPE_I32, SKEWED, 0, 3000, 7}}, ORDINARY, .ops = ops},
        {40001, {{DTYPE_I32, SORTED, 0, 3000, 0}}, SMALL, .ops = ops},
        {40001, {{DTYPE_I32, SKEWED, 0, 9000, 0}}, SMALL, .ops = 0},
        {40001, {{DTYPE_I32, STRAY, 0, 3000, 0}}, ORDINARY, .ops = ops},
        {40001, {sparse, KEY(3)}, ORDINARY, .ops = ops, .passing = 3},
        {40001, {KEY(30), {DTYPE_F64, STRAY, 0, 50, 0}}, {DTYPE_F64, SPECIAL, 0, 400, 0}, .ops = ops},
        {40001, {KEY(900)}, ORDINARY, nullable, .ops = OP_BIT(OP_DOT) | OP_BIT(OP_VAR)},
    };
    struct engine *engine = engine_for(state, 0);
    for (unsigned rank = 0; rank < engine->rank_count; rank++)
        engine->ranks[rank].facts.counter_bytes = 8 << 10;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_ways(engine, &cases[i], 1);
    engine_close_empty(engine);
}

/* The limit has room for the table, but not for a sort. */
static void few_groups_need_no_temporary_and_too_many_are_refused(void **state)
{
    const size_t rows = 200000;
    struct engine *engine = engine_for(state, 20 * rows / (strchr(*state, ',') ? 3 : 1));
    const struct recipe keys[] = {
        KEY(50), {DTYPE_I32, STRAY, 0, 50, 0}, {DTYPE_F32, STRAY, 0, 50, 0}, {DTYPE_I32, SPARSE, 0, rows, 0}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct group_case given = {rows, {keys[i]}, ORDINARY, .ops = SUMS | EXTREMES | OP_BIT(OP_VAR)};
        struct table table = {.key_count = 1};
        uint64_t seed = 1;
        table.keys[0] = column_make(&keys[i], rows, &seed);
        table.data = column_make(&given.data, rows, &seed);
        FOR_OPS (op, given.ops)
            table.aggregates[table.aggregate_count++].op = op;
        assert_int_equal(group(engine, &given, &table, true, INFINITY).status, STATUS_OUT_OF_MEMORY);
        struct grouped outcome = group(engine, &given, &table, false, INFINITY);
        assert_int_equal(outcome.status, keys[i].style == SPARSE ? STATUS_OUT_OF_MEMORY : STATUS_OK);
        nullable_array_release(outcome.keys);
        for (size_t result = 0; result < table.aggregate_count; result++)
            nullable_array_release(&outcome.results[result]);
        table_free(&table);
    }
    engine_close_empty(engine);
}

static void failures_name_their_cause_and_leave_nothing(void **state)
{
    struct engine *engine = engine_for(state, 0);
    static const _Atomic bool cancelled = true;
    const struct group_case large = {
        900, {KEY(4)}, {DTYPE_I64, UNIFORM, INT64_MAX / 2, 9, 0}, .ops = OP_BIT(OP_MIN) | OP_BIT(OP_DOT)};
    struct group_case cases[] = {large, large, {900, {KEY(4)}, ORDINARY, .ops = OP_BIT(OP_XOR)}};
    cases[0].other = (struct recipe){DTYPE_I8, UNIFORM, 1, 1, 0};
    cases[1].ops = SUMS;
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const struct group_case *given = &cases[i / 2];
        struct table table = table_make(given);
        struct grouped outcome = group(engine, given, &table, i % 2, INFINITY);
        if (given->ops == OP_BIT(OP_XOR)) {
            assert_refused(outcome.status, &error, STATUS_INVALID, "op xor needs integers");
        } else {
            assert_refused(outcome.status, &error, STATUS_OVERFLOW, "does not fit in i64 for the group at index 0");
            assert_true(outcome.fault.in_aggregate);
            assert_int_equal(outcome.fault.label, given == cases);
            assert_int_equal(group(engine, given, &table, i % 2, clock_now() - 1).status, STATUS_TIMEOUT);
            cancellation_watch(&cancelled);
            assert_int_equal(group(engine, given, &table, i % 2, INFINITY).status, STATUS_CANCELLED);
            cancellation_watch(NULL);
        }
        table_free(&table);
    }
    engine_close_empty(engine);
}

#define ON(test, devices)                               \
    {                                                   \
#test " on " devices, test, NULL, NULL, devices \
    }
#define EVERYWHERE(test) ON(test, "cpu"), ON(test, "cpu,cpu,cpu"), ON(test, "0"), ON(test, "0,0,0")

/* An argument is a pattern of the tests to run, such as '*on 0'. */
int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(every_op_on_every_kind_of_value),
        EVERYWHERE(sums_are_correctly_rounded_whatever_their_terms),
        EVERYWHERE(keys_of_every_dtype_come_in_order),
        EVERYWHERE(keys_may_be_several_skewed_sorted_sparse_or_many),
        EVERYWHERE(many_slots_need_no_sort),
        EVERYWHERE(many_slots_are_counted_by_buckets),
        EVERYWHERE(few_groups_need_no_temporary_and_too_many_are_refused),
        EVERYWHERE(failures_name_their_cause_and_leave_nothing),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
