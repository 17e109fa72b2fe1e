#include "daemon/formats/table/column.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/formats/cursor.h"
#include "daemon/formats/options.h"
#include "daemon/formats/output/scalar.h"
#include "daemon/no_memory.h"

static_assert(SCALAR_TEXT_SIZE <= TIME_TEXT_SIZE, "a number is written in the room of a timestamp");

/* ---- Types ---- */

struct column_type column_type_timestamp(enum time_unit unit, const char *zone)
{
    struct column_type type = {.kind = COLUMN_TIMESTAMP, .dtype = DTYPE_I64, .unit = unit};
    snprintf(type.zone, sizeof type.zone, "%s", zone);
    return type;
}

const char *column_type_name(const struct column_type *type)
{
    static const char *const names[] = {
        [COLUMN_STRING] = "string", [COLUMN_DATE] = "date", [COLUMN_TIMESTAMP] = "timestamp"};
    return type->kind == COLUMN_NUMBER ? dtype_table[type->dtype].name : names[type->kind];
}

bool column_type_equal(const struct column_type *left, const struct column_type *right)
{
    return left->kind == right->kind && left->dtype == right->dtype &&
           (left->kind != COLUMN_TIMESTAMP || (left->unit == right->unit && strcmp(left->zone, right->zone) == 0));
}

struct column_type_phrase column_type_quote(const struct column_type *type)
{
    struct column_type_phrase phrase;
    if (type->kind == COLUMN_TIMESTAMP)
        snprintf(phrase.text, sizeof phrase.text, "timestamp[%.2s%s%s]", time_unit_name(type->unit),
                 type->zone[0] ? "," : "", type->zone);
    else
        snprintf(phrase.text, sizeof phrase.text, "%s", column_type_name(type));
    return phrase;
}

/* `details` is what stands in the brackets. */
static enum status timestamp_parse(struct span details, struct column_type *type, struct error *error)
{
    const char *comma = memchr(details.start, ',', details.size);
    size_t first = comma ? (size_t)(comma - details.start) : details.size;
    for (enum time_unit unit = 0; unit < TIME_UNIT_COUNT; unit++)
        if (span_is((struct span){details.start, first}, time_unit_name(unit))) {
            type->unit = unit;
            details = span_trim(span_after(details, first + (comma != NULL)));
            break;
        }
    if (details.size == 0)
        return STATUS_OK;
    char name[ZONE_NAME_SIZE + 1];
    const struct zone *zone;
    snprintf(name, sizeof name, "%.*s", QUOTED(details));
    enum status status = zone_find(name, &zone, error);
    if (status == STATUS_OK)
        memcpy(type->zone, name, strlen(name) + 1);
    return status;
}

enum status column_type_parse(struct span text, struct column_type *type, struct error *error)
{
    *type = column_type_timestamp(UNIT_MICROSECOND, "");
    if (span_is(text, "timestamp"))
        return STATUS_OK;
    if (span_starts_with(text, "timestamp[") && text.start[text.size - 1] == ']')
        return timestamp_parse(span_after((struct span){text.start, text.size - 1}, strlen("timestamp[")), type, error);
    *type = span_is(text, "date") ? column_type_date() : column_type_string();
    if (span_is(text, "date") || span_is(text, "string"))
        return STATUS_OK;
    char name[32];
    snprintf(name, sizeof name, "%.*s", QUOTED(text));
    type->kind = COLUMN_NUMBER;
    if (dtype_parse(name, &type->dtype, error) == STATUS_OK)
        return STATUS_OK;
    return fail(error, STATUS_INVALID,
                "the type \"%.*s\" is unknown; use string, date, timestamp, or a dtype such as i64, f64 or bool",
                QUOTED(text));
}

static enum status date_take(const struct moment *moment, int64_t *days, struct error *error)
{
    *days = divide_down(moment->seconds, SECONDS_A_DAY);
    if (moment->has_offset || moment->nanoseconds > 0 || moment->seconds % SECONDS_A_DAY != 0)
        return fail(error, STATUS_INVALID, "it has a time of day");
    return *days == (int32_t)*days ? STATUS_OK : fail(error, STATUS_INVALID, "it is too far from 1970");
}

enum status column_type_take_moment(const struct column_type *type, const struct moment *moment, int64_t *value,
                                    struct error *error)
{
    if (type->kind == COLUMN_DATE)
        return date_take(moment, value, error);
    if (moment->has_offset && !type->zone[0])
        return fail(error, STATUS_INVALID, "it has an offset, and the column has no time zone");
    struct moment instant = *moment;
    if (!moment->has_offset && type->zone[0]) {
        const struct zone *zone;
        enum status status = zone_find(type->zone, &zone, error);
        if (status != STATUS_OK)
            return status;
        instant.seconds = zone_to_utc(zone, moment->seconds);
    }
    if (moment_to_ticks(&instant, type->unit, value))
        return STATUS_OK;
    return fail(error, STATUS_INVALID, "it is %s for a count of %s",
                moment_unit(moment) > type->unit ? "too fine" : "too far from 1970", time_unit_name(type->unit));
}

/* ---- Columns ---- */

enum status column_copy(const struct column *column, const char *name, struct column *copy, struct error *error)
{
    char *own_name = strdup(name);
    if (!own_name)
        return refuse_memory_for("a column", error);
    *copy = *column;
    copy->name = own_name;
    if (copy->values)
        array_retain(copy->values);
    if (copy->nulls)
        array_retain(copy->nulls);
    if (copy->dictionary)
        dictionary_retain(copy->dictionary);
    return STATUS_OK;
}

void column_release(struct column *column)
{
    free(column->name);
    array_release(column->values);
    array_release(column->nulls);
    dictionary_release(column->dictionary);
    *column = (struct column){0};
}

enum status column_count_nulls(const struct column *column, uint64_t first, uint64_t count, uint64_t *nulls,
                               struct error *error)
{
    *nulls = 0;
    if (!column->nulls || count == 0)
        return STATUS_OK;
    struct reduce_request request = {.ops = OP_BIT(OP_COUNT_NONZERO), .deadline = INFINITY};
    struct reduce_result result;
    enum status status = array_slice(column->nulls, first, count, &request.data, error);
    if (status == STATUS_OK)
        status = engine_reduce(&request, &result, error);
    if (status == STATUS_OK)
        *nulls = result.values[OP_COUNT_NONZERO].value.natural;
    array_release(request.data);
    return status;
}

struct span column_format(const struct column *column, const void *values, uint64_t index, char room[TIME_TEXT_SIZE])
{
    const struct column_type *type = &column->type;
    union wide value = dtype_load(type->dtype, values, index);
    if (type->kind == COLUMN_STRING)
        return dictionary_text(column->dictionary, (int32_t)value.integer);
    if (type->kind == COLUMN_DATE)
        return (struct span){room, date_format(value.integer, room)};
    if (type->kind == COLUMN_TIMESTAMP)
        return (struct span){room, timestamp_format(value.integer, type->unit, type->zone[0], room)};
    return (struct span){room, scalar_format_text(&(struct scalar){type->dtype, false, value}, room)};
}
