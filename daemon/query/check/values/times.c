#include "daemon/query/check/values/times.h"

#include <math.h>
#include <sys/param.h>

#include "daemon/count_of.h"
#include "daemon/formats/chars.h"
#include "daemon/formats/cursor.h"
#include "daemon/query/check/values/zones.h"

#define NANOSECONDS_A_SECOND 1000000000

/* The longest span of a bucket, which keeps all arithmetic on seconds far from overflow. */
#define MAX_SPAN_SECONDS (INT64_C(1000000) * SECONDS_A_DAY)

static bool is_date(struct value time)
{
    return time.type.kind == COLUMN_DATE;
}

static bool has_zone(struct value time)
{
    return *time.type.zone;
}

static int64_t tick_nanoseconds(struct value time)
{
    return is_date(time) ? (int64_t)SECONDS_A_DAY * NANOSECONDS_A_SECOND
                         : NANOSECONDS_A_SECOND / ticks_a_second(time.type.unit);
}

static struct term *scaled(struct graph *graph, enum operation operation, struct term *term, int64_t factor)
{
    return factor == 1 ? term : term_with_integer(graph, operation, term, factor);
}

/* Since 1970, rounded down. */
static struct term *seconds_of(struct graph *graph, struct value time)
{
    return is_date(time) ? scaled(graph, OPERATION_MULTIPLY, time.term, SECONDS_A_DAY)
                         : scaled(graph, OPERATION_FLOOR_DIVIDE, time.term, ticks_a_second(time.type.unit));
}

static const struct zone *zone_of(const struct checker *checker, struct value time)
{
    const struct zone *zone;
    if (zone_find(has_zone(time) ? time.type.zone : "UTC", &zone, checker->graph.error) == STATUS_OK)
        return zone;
    checker_place_error(checker, time.place);
    return NULL;
}

static struct term *clock_seconds_of(struct checker *checker, struct value time)
{
    const struct zone *zone = zone_of(checker, time);
    return zone ? zone_clock_seconds(&checker->graph, zone, seconds_of(&checker->graph, time)) : NULL;
}

/* ---- Literals ---- */

static bool moment_check(const struct checker *checker, struct value text, struct moment *moment)
{
    if (moment_parse(text.text, moment))
        return true;
    struct place place = text.place;
    if (text.text.size > 16 && memchr(text.text.start + 16, ' ', text.text.size - 16))
        return checker_refuse(checker, place, "%.*s is not a time; " LOST_PLUS_HINT, QUOTED(place.text)).term;
    return checker_refuse(checker, place, "%.*s is not a date or a time, such as '2031-01-14' or '2031-01-14T22:30:00'",
                          QUOTED(place.text))
        .term;
}

static struct value moment_take(struct checker *checker, struct value text, const struct moment *moment,
                                struct column_type type)
{
    struct scalar ticks = {.dtype = type.dtype};
    if (column_type_take_moment(&type, moment, &ticks.value.integer, checker->graph.error) != STATUS_OK)
        return checker_refuse(
            checker, text.place, "%.*s cannot be used here: %s", QUOTED(text.place.text),
            (struct error[]) { *checker->graph.error } -> detail);
    return (struct value){term_constant(&checker->graph, ticks), type, .place = text.place};
}

static struct value time_require(struct checker *checker, struct value value)
{
    struct moment moment;
    if (!value.term || value_is_time(value))
        return value;
    if (value_is_null(value))
        return (struct value){term_null(&checker->graph, DTYPE_I64), column_type_timestamp(UNIT_SECOND, ""),
                              .place = value.place};
    if (!value_is_text(value))
        return checker_refuse(checker, value.place, "%.*s is %s, and %.*s needs a date or a timestamp",
                              QUOTED(value.place.text), value_describe(value), QUOTED(checker->graph.place.text));
    if (!moment_check(checker, value, &moment))
        return FAILED;
    return moment_take(checker, value, &moment,
                       moment.has_time ? column_type_timestamp(moment_unit(&moment), moment.has_offset ? "UTC" : "")
                                       : column_type_date());
}

/* ---- Functions ---- */

struct value time_field(struct checker *checker, struct value time, enum time_field field)
{
    struct graph *graph = &checker->graph;
    time = time_require(checker, time);
    struct term *clock = time.term ? clock_seconds_of(checker, time) : NULL;
    if (!clock)
        return FAILED;
    if (field == FIELD_HOUR || field == FIELD_MINUTE) {
        struct term *whole = scaled(graph, OPERATION_FLOOR_DIVIDE, clock, field == FIELD_HOUR ? 3600 : 60);
        return value_numeric(checker, scaled(graph, OPERATION_MODULO, whole, field == FIELD_HOUR ? 24 : 60));
    }
    struct term *days = is_date(time) ? time.term : scaled(graph, OPERATION_FLOOR_DIVIDE, clock, SECONDS_A_DAY);
    if (field == FIELD_DATE)
        return (struct value){term_cast(graph, days, DTYPE_I32), .type = column_type_date()};
    /* 1970 began on a Thursday. */
    if (field == FIELD_WEEKDAY)
        return value_numeric(checker,
                             scaled(graph, OPERATION_MODULO, term_with_integer(graph, OPERATION_ADD, days, 3), 7));
    enum operation operation = field == FIELD_YEAR    ? OPERATION_YEAR
                               : field == FIELD_MONTH ? OPERATION_MONTH
                                                      : OPERATION_DAY;
    return value_numeric(checker, term_unary(graph, operation, days));
}

/* 0 if it is not a span. */
static int64_t span_seconds(struct span text)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"s", 1}, {"min", 60}, {"h", 3600}, {"d", SECONDS_A_DAY}, {"D", SECONDS_A_DAY}};
    uint64_t count = 1;
    if (text.size > 0 && is_digit(*text.start))
        text = span_after(text, (size_t)(chars_read_natural(text.start, text.start + text.size, &count) - text.start));
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (span_is(span_trim(text), units[i].name) && count <= (uint64_t)(MAX_SPAN_SECONDS / units[i].seconds))
            return (int64_t)count * units[i].seconds;
    return 0;
}

struct value time_bucket(struct checker *checker, struct value time, struct value span)
{
    struct graph *graph = &checker->graph;
    time = span.term ? time_require(checker, time) : FAILED;
    if (!time.term)
        return FAILED;
    int64_t seconds = value_is_text(span) ? span_seconds(span.text) : 0;
    if (seconds == 0)
        return checker_refuse(checker, span.place,
                              "%.*s is not a span such as '5min': a whole number with s, min, h or d, from '1s' to "
                              "'1000000d'",
                              QUOTED(span.place.text));
    if (is_date(time) && seconds % SECONDS_A_DAY != 0)
        return checker_refuse(checker, span.place, "%.*s is a date, so its span must be whole days",
                              QUOTED(time.place.text));
    if (is_date(time))
        return value_like(checker, time,
                          term_cast(graph, span_start(graph, time.term, seconds / SECONDS_A_DAY), DTYPE_I32));
    const struct zone *zone = zone_of(checker, time);
    struct term *start = zone ? zone_span_start(graph, zone, seconds_of(graph, time), seconds) : NULL;
    return value_like(checker, time, scaled(graph, OPERATION_MULTIPLY, start, ticks_a_second(time.type.unit)));
}

struct term *time_to_number(struct checker *checker, struct value time, enum dtype dtype)
{
    if (is_date(time))
        return time.term;
    return dtype_table[dtype].kind == KIND_FLOAT
               ? scaled(&checker->graph, OPERATION_DIVIDE, time.term, ticks_a_second(time.type.unit))
               : seconds_of(&checker->graph, time);
}

/* ---- Two times ---- */

static struct value zones_refuse(const struct checker *checker, struct value zoned, struct value plain)
{
    return checker_refuse(checker, checker->graph.place, "%.*s is an instant, but %.*s has no zone to tell it by",
                          QUOTED(zoned.place.text), QUOTED(plain.place.text));
}

/* Exact also for a moment between two ticks, or beyond them all. */
static struct term *moment_compare(struct checker *checker, enum operation operation, struct value time,
                                   struct value text)
{
    struct graph *graph = &checker->graph;
    struct moment moment;
    if (!moment_check(checker, text, &moment))
        return NULL;
    if (moment.has_offset && !has_zone(time))
        return zones_refuse(checker, text, time).term;
    if (!moment.has_offset && has_zone(time)) {
        const struct zone *zone = zone_of(checker, time);
        if (!zone)
            return NULL;
        moment.seconds = zone_to_utc(zone, moment.seconds);
    }
    __int128 nanoseconds = (__int128)moment.seconds * NANOSECONDS_A_SECOND + moment.nanoseconds;
    __int128 rest = nanoseconds % tick_nanoseconds(time), ticks = nanoseconds / tick_nanoseconds(time) - (rest < 0);
    if (ticks < INT64_MIN || ticks > INT64_MAX)
        return term_with_real(graph, operation, time.term, ticks < 0 ? -INFINITY : INFINITY);
    if (rest != 0 && (operation == OPERATION_EQ || operation == OPERATION_NE))
        return term_with_real(graph, operation, time.term, NAN);
    if (rest != 0)
        operation = operation == OPERATION_GT || operation == OPERATION_GE ? OPERATION_GT : OPERATION_LE;
    return term_with_integer(graph, operation, time.term, (int64_t)ticks);
}

/* A time as whole ticks of a coarser one, and a rest that is 0 only if those are exact. */
struct split_time {
    struct term *ticks, *rest;
};

static struct split_time time_split(struct checker *checker, struct value time, struct value other)
{
    struct graph *graph = &checker->graph;
    int64_t ratio = tick_nanoseconds(other) / tick_nanoseconds(time);
    if (ratio <= 1)
        return (struct split_time){time.term, term_integer(graph, 0)};
    if (!is_date(other))
        return (struct split_time){scaled(graph, OPERATION_FLOOR_DIVIDE, time.term, ratio),
                                   scaled(graph, OPERATION_MODULO, time.term, ratio)};
    struct term *clock = clock_seconds_of(checker, time);
    struct term *fraction = term_with_integer(graph, OPERATION_MODULO, time.term, ticks_a_second(time.type.unit));
    return (struct split_time){
        scaled(graph, OPERATION_FLOOR_DIVIDE, clock, SECONDS_A_DAY),
        term_binary(graph, OPERATION_ADD, scaled(graph, OPERATION_MODULO, clock, SECONDS_A_DAY), fraction),
    };
}

struct term *times_compare(struct checker *checker, enum operation operation, struct value left, struct value right)
{
    struct graph *graph = &checker->graph;
    if (value_is_text(right))
        return moment_compare(checker, operation, left, right);
    if (!is_date(left) && !is_date(right) && has_zone(left) != has_zone(right))
        return (has_zone(left) ? zones_refuse(checker, left, right) : zones_refuse(checker, right, left)).term;
    if (tick_nanoseconds(left) == tick_nanoseconds(right))
        return term_binary(graph, operation, left.term, right.term);
    /* Multiplying the coarser one could overflow. */
    struct split_time a = time_split(checker, left, right), b = time_split(checker, right, left);
    return term_where(graph, term_binary(graph, OPERATION_EQ, a.ticks, b.ticks),
                      term_binary(graph, operation, a.rest, b.rest), term_binary(graph, operation, a.ticks, b.ticks));
}

static struct value literal_unify(struct checker *checker, struct value text, struct column_type type)
{
    struct moment moment;
    if (!moment_check(checker, text, &moment))
        return FAILED;
    if (type.kind == COLUMN_TIMESTAMP)
        type.unit = MAX(type.unit, moment_unit(&moment));
    return moment_take(checker, text, &moment, type);
}

bool times_unify(struct checker *checker, struct value *left, struct value *right)
{
    if (value_is_text(*left))
        *left = literal_unify(checker, *left, right->type);
    if (value_is_text(*right))
        *right = literal_unify(checker, *right, left->type);
    if (!left->term || !right->term)
        return false;
    if (is_date(*left) != is_date(*right))
        return checker_refuse(checker, checker->graph.place, "%.*s is %s, and %.*s is %s; take date() of the timestamp",
                              QUOTED(left->place.text), value_describe(*left), QUOTED(right->place.text),
                              value_describe(*right))
            .term;
    if (has_zone(*left) != has_zone(*right))
        return (has_zone(*left) ? zones_refuse(checker, *left, *right) : zones_refuse(checker, *right, *left)).term;
    int64_t finest = MIN(tick_nanoseconds(*left), tick_nanoseconds(*right));
    left->term = scaled(&checker->graph, OPERATION_MULTIPLY, left->term, tick_nanoseconds(*left) / finest);
    right->term = scaled(&checker->graph, OPERATION_MULTIPLY, right->term, tick_nanoseconds(*right) / finest);
    left->type.unit = MAX(left->type.unit, right->type.unit);
    right->type = left->type;
    return left->term && right->term;
}
