#include "daemon/formats/json/operand.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/formats/builder.h"
#include "daemon/formats/gaps.h"
#include "daemon/formats/json/summary.h"
#include "daemon/formats/memory_limit.h"
#include "daemon/formats/number/json_number.h"
#include "daemon/no_memory.h"

#define EXTENT_UNKNOWN UINT64_MAX
#define QUOTE_LIMIT 48

struct parser {
    struct cursor cursor;
    const struct array_options *options;
    struct error *error;
    struct shape shape;             /* An extent is set by the first array that closes on its axis. */
    uint64_t index[MAX_DIMENSIONS]; /* of what is being read */
    bool met_unfit;
    struct builder builder;
    /* Integers with gaps wait here instead, with room for the planned count. Otherwise NULL. */
    void *integers;
    uint8_t *marks;
    uint64_t integer_count;
};

/* ---- Errors ---- */

struct phrase {
    char text[160];
};

/* Such as data[1][2]. */
static struct phrase place(const struct parser *parser, unsigned indices)
{
    struct phrase phrase;
    size_t size = (size_t)snprintf(phrase.text, sizeof phrase.text, "%s", parser->options->name);
    for (unsigned axis = 0; axis < indices && size < sizeof phrase.text; axis++)
        size += (size_t)snprintf(phrase.text + size, sizeof phrase.text - size, "[%" PRIu64 "]", parser->index[axis]);
    return phrase;
}

static bool ends_value(char letter)
{
    return letter == ',' || letter == ']' || is_space(letter);
}

/* The word at the cursor, which is not at the end. */
static struct phrase quote(const struct parser *parser)
{
    const char *start = parser->cursor.at;
    int size = 1;
    while (size <= QUOTE_LIMIT && start + size < parser->cursor.end && !ends_value(start[size]))
        size++;
    struct phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%.*s%s", size, start, size > QUOTE_LIMIT ? "..." : "");
    return phrase;
}

static enum status refuse_cut_off(struct parser *parser, unsigned axis)
{
    return fail(parser->error, STATUS_INVALID, "the JSON is cut off at %s; send all of it, up to the closing ]",
                place(parser, axis + 1).text);
}

/* For an item that is not what its depth calls for: a value on the last axis, and an array on the others. */
static enum status refuse_item(struct parser *parser, unsigned axis)
{
    if (cursor_done(&parser->cursor))
        return refuse_cut_off(parser, axis);
    struct phrase where = place(parser, axis + 1);
    char first = *parser->cursor.at;
    if (first == ',' || first == ']')
        return fail(parser->error, STATUS_INVALID, "%s is missing; remove the extra comma, or write null for no value",
                    where.text);
    if (first == '[')
        return fail(parser->error, STATUS_INVALID,
                    "%s is an array where numbers came before; a ragged array has no shape, so nest all values alike",
                    where.text);
    if (axis + 1 < parser->shape.dimensions)
        return fail(parser->error, STATUS_INVALID,
                    "%s is %s where arrays came before; a ragged array has no shape, so nest all values alike",
                    where.text, quote(parser).text);
    return fail(parser->error, STATUS_INVALID,
                "%s is %s, which is not a JSON number; write values like 12, -0.5, 1e6, true, null, NaN or Infinity",
                where.text, quote(parser).text);
}

static enum status refuse_unfit(struct parser *parser, unsigned axis)
{
    parser->met_unfit = true;
    enum dtype dtype = parser->builder.plan.dtype;
    struct phrase where = place(parser, axis + 1), value = quote(parser);
    if (dtype == DTYPE_F64)
        return fail(parser->error, STATUS_INVALID,
                    "%s is %s, which is too large for f64; write Infinity if that is meant", where.text, value.text);
    if (parser->options->has_dtype)
        return fail(parser->error, STATUS_INVALID, "%s is %s, which does not fit dtype %s; use one that holds it",
                    where.text, value.text, dtype_table[dtype].name);
    return fail(parser->error, STATUS_INVALID,
                "%s is %s, and neither i64 nor u64 holds all of the integers; add dtype=f64 to round them", where.text,
                value.text);
}

static enum status refuse_separator(struct parser *parser, unsigned axis)
{
    if (cursor_done(&parser->cursor))
        return refuse_cut_off(parser, axis);
    return fail(parser->error, STATUS_INVALID, "%s is followed by %s; put a comma or ] there",
                place(parser, axis + 1).text, quote(parser).text);
}

/* ---- Reading ---- */

/* Reads a run of plain values, and then one with more care: it ends a row, fills the buffer or is at fault. */
static enum status values_read(struct parser *parser, unsigned axis)
{
    struct cursor *cursor = &parser->cursor;
    struct builder *builder = &parser->builder;
    size_t run = json_numbers_take(cursor, builder->plan.dtype, &builder->buffer[builder->held],
                                   BUILDER_CAPACITY - 1 - builder->held);
    builder->held += run;
    parser->index[axis] += run;

    const char *start = cursor->at;
    union wide value;
    enum number_status outcome = json_number_take(cursor, builder->plan.dtype, &value);
    bool whole = cursor->at == cursor->end || ends_value(*cursor->at);
    if (outcome == NUMBER_READ && whole)
        return builder_add(builder, value, parser->error);

    cursor->at = start;
    cursor_done(cursor);
    return outcome == NUMBER_UNFIT && whole ? refuse_unfit(parser, axis) : refuse_item(parser, axis);
}

static enum status integer_or_gap_read(struct parser *parser, unsigned axis)
{
    struct cursor *cursor = &parser->cursor, start = *cursor;
    enum dtype dtype = parser->builder.plan.dtype;
    union wide value;
    enum number_status outcome = json_number_take(cursor, dtype, &value);
    struct cursor again = start;
    bool gap =
        outcome != NUMBER_READ && json_number_take(&again, DTYPE_F64, &value) == NUMBER_READ && isnan(value.real);
    *cursor = gap ? again : *cursor;
    bool whole = cursor->at == cursor->end || ends_value(*cursor->at);
    if ((gap || outcome == NUMBER_READ) && whole) {
        dtype_store(dtype, parser->integers, parser->integer_count, gap ? (union wide){0} : value);
        parser->marks[parser->integer_count++] = gap ? MARK_GAP : MARK_NONE;
        return STATUS_OK;
    }
    *cursor = start;
    cursor_done(cursor);
    return outcome == NUMBER_UNFIT && whole ? refuse_unfit(parser, axis) : refuse_item(parser, axis);
}

static enum status extent_record(struct parser *parser, unsigned axis, uint64_t length)
{
    uint64_t *extent = &parser->shape.extents[axis];
    if (*extent != EXTENT_UNKNOWN && *extent != length)
        return fail(parser->error, STATUS_INVALID,
                    "%s has length %" PRIu64 " but those before it have %" PRIu64
                    "; a ragged array has no shape, so pad it with null or flatten it",
                    place(parser, axis).text, length, *extent);
    *extent = length;
    return STATUS_OK;
}

/* Reads from just past an array's [ to just past its ]. */
static enum status items_read(struct parser *parser, unsigned axis)
{
    struct cursor *cursor = &parser->cursor;
    if (cursor_take(cursor, ']'))
        return extent_record(parser, axis, 0);

    bool holds_values = axis + 1 == parser->shape.dimensions;
    uint64_t *index = &parser->index[axis];
    for (*index = 0;; ++*index) {
        enum status status;
        if (holds_values)
            status = (parser->integers ? integer_or_gap_read : values_read)(parser, axis);
        else
            status = cursor_take(cursor, '[') ? items_read(parser, axis + 1) : refuse_item(parser, axis);
        if (status != STATUS_OK)
            return status;
        if (!cursor_take(cursor, ','))
            return cursor_take(cursor, ']') ? extent_record(parser, axis, *index + 1) : refuse_separator(parser, axis);
    }
}

/* The brackets before the first value say how many dimensions there are. */
static enum status dimensions_read(struct parser *parser)
{
    struct cursor ahead = parser->cursor;
    struct shape *shape = &parser->shape;
    for (shape->dimensions = 0; cursor_take(&ahead, '['); shape->dimensions++) {
        if (shape->dimensions == MAX_DIMENSIONS)
            return fail(parser->error, STATUS_INVALID, "%s is nested more than %d deep; flatten it",
                        parser->options->name, MAX_DIMENSIONS);
        shape->extents[shape->dimensions] = EXTENT_UNKNOWN;
    }
    if (shape->dimensions == 0)
        return fail(parser->error, STATUS_INVALID, "%s is not a JSON array; write it like [1, 2, 3]",
                    parser->options->name);
    return STATUS_OK;
}

static enum status text_read(struct parser *parser)
{
    enum status status = dimensions_read(parser);
    if (status != STATUS_OK)
        return status;
    cursor_take(&parser->cursor, '[');
    status = items_read(parser, 0);
    if (status != STATUS_OK)
        return status;
    if (!cursor_done(&parser->cursor))
        return fail(parser->error, STATUS_INVALID, "%s is followed by %s after its closing ]; send one array",
                    parser->options->name, quote(parser).text);
    return options_check_shape(parser->options, &parser->shape, parser->error);
}

static enum status operand_build(struct parser *parser, struct engine *engine, struct span text,
                                 const struct upload_plan *plan, struct shaped_array *operand)
{
    parser->cursor = cursor_over(text);
    parser->met_unfit = false;
    parser->integer_count = 0;
    builder_begin(&parser->builder, engine, plan);
    enum status status = text_read(parser);
    if (status != STATUS_OK) {
        builder_abandon(&parser->builder);
        return status;
    }
    operand->shape = parser->shape;
    if (!parser->integers)
        return builder_finish(&parser->builder, &operand->array, parser->error);
    struct gapped_integers integers = {plan->dtype, parser->integers, parser->marks, .count = parser->integer_count};
    return gaps_fill(engine, &integers, parser->options, &operand->array, parser->error);
}

/* Whether all is integers and gaps, and f64 lacks one of them. Every other value has a point, an e or an I. */
static bool would_round(struct span text)
{
    for (const char *letter = ".eEI"; *letter; letter++)
        if (memchr(text.start, *letter, text.size))
            return false;
    for (size_t end = 0, digits = 0; end < text.size; end++) {
        struct span integer = {text.start + end - digits, digits};
        digits = is_digit(text.start[end]) ? digits + 1 : 0;
        if (digits == 0 && integer.size > F64_EXACT_DIGITS && !json_integer_fits_f64(integer))
            return true;
    }
    return false;
}

static bool keeps_integers(struct span text, enum dtype summarised, const struct array_options *options)
{
    if (!options->has_dtype)
        return summarised == DTYPE_F64 && !gaps_spoil(options) && would_round(text);
    return dtype_table[options->dtype].kind != KIND_FLOAT && options->dtype != DTYPE_BOOL &&
           gaps_can_be_marked(options) &&
           (memmem(text.start, text.size, "null", 4) || memmem(text.start, text.size, "NaN", 3));
}

static enum status integers_reserve(struct parser *parser, struct engine *engine, const struct upload_plan *plan)
{
    size_t bytes = dtype_table[plan->dtype].bytes;
    if (memory_limit_check(plan->count, bytes, memory_limit_total(engine), parser->error) != STATUS_OK)
        return parser->error->status;
    parser->integers = malloc(plan->count * (bytes + 1));
    if (!parser->integers)
        return refuse_memory_for(parser->options->name, parser->error);
    parser->marks = (uint8_t *)parser->integers + plan->count * bytes;
    return STATUS_OK;
}

enum status json_operand_read(struct engine *engine, struct span text, const struct array_options *options,
                              struct shaped_array *operand, struct error *error)
{
    struct json_summary summary = json_summary_make(text);
    bool gapped = keeps_integers(text, summary.dtype, options);
    struct upload_plan plan = {
        .dtype = options->has_dtype ? options->dtype
                 : gapped           ? DTYPE_I64
                                    : summary.dtype,
        .count = summary.count,
        .lifetime = options->lifetime,
    };
    struct parser parser; /* Clearing its buffer would cost more than reading a small operand. */
    parser.options = options;
    parser.error = error;
    parser.integers = NULL;
    if (gapped && integers_reserve(&parser, engine, &plan) != STATUS_OK)
        return error->status;
    enum status status = operand_build(&parser, engine, text, &plan, operand);
    if (parser.met_unfit && !options->has_dtype && plan.dtype == DTYPE_I64 && *parser.cursor.at != '-') {
        plan.dtype = DTYPE_U64;
        status = operand_build(&parser, engine, text, &plan, operand);
    }
    free(parser.integers);
    return status;
}
