#include "daemon/query/check/values/zones.h"

#include "daemon/formats/time/calendar.h"

/* What to take from a time to bring it into the years that the zone's table covers. */
static struct term *cycles_beyond(struct graph *graph, const struct zone *zone, struct term *time)
{
    if (zone->cycle_end == INT64_MAX)
        return term_integer(graph, 0);
    struct term *into_cycle = term_with_integer(graph, OPERATION_SUBTRACT, time, zone->cycle_end - ZONE_CYCLE_SECONDS);
    return span_start(graph, term_with_integer(graph, OPERATION_MAXIMUM, into_cycle, 0), ZONE_CYCLE_SECONDS);
}

/* A stretch of time with one offset. */
struct period {
    struct term *start, *offset;
};

/* `ends` has the end of each period but the last, counted as `time` is. */
static struct period period_find(struct graph *graph, const struct zone *zone, const int64_t *ends, struct term *time)
{
    struct term *cycles = cycles_beyond(graph, zone, time);
    struct term *index = term_search(graph, term_table(graph, DTYPE_I64, ends, zone->count - 1),
                                     term_binary(graph, OPERATION_SUBTRACT, time, cycles));
    struct term *start = term_look_up(graph, term_table(graph, DTYPE_I64, zone->starts, zone->count), index);
    return (struct period){
        term_binary(graph, OPERATION_ADD, start, cycles),
        term_look_up(graph, term_table(graph, DTYPE_I32, zone->offsets, zone->count), index),
    };
}

struct term *zone_clock_seconds(struct graph *graph, const struct zone *zone, struct term *utc)
{
    if (zone->count == 1)
        return zone->offsets[0] == 0 ? utc : term_with_integer(graph, OPERATION_ADD, utc, zone->offsets[0]);
    return term_binary(graph, OPERATION_ADD, utc, period_find(graph, zone, zone->starts + 1, utc).offset);
}

struct term *span_start(struct graph *graph, struct term *term, int64_t span)
{
    return term_binary(graph, OPERATION_SUBTRACT, term, term_with_integer(graph, OPERATION_MODULO, term, span));
}

/* The first instant at which the clock shows at least this. */
static struct term *instant_of(struct graph *graph, const struct zone *zone, struct term *clock)
{
    int64_t *ends = ARENA_NEW(graph->arena, int64_t, zone->count - 1, graph->error);
    if (!ends)
        return NULL;
    for (size_t i = 0; i + 1 < zone->count; i++)
        ends[i] = zone->starts[i + 1] + zone->offsets[i];
    struct period period = period_find(graph, zone, ends, clock);
    return term_binary(graph, OPERATION_MAXIMUM, term_binary(graph, OPERATION_SUBTRACT, clock, period.offset),
                       period.start);
}

struct term *zone_span_start(struct graph *graph, const struct zone *zone, struct term *utc, int64_t span)
{
    struct term *clock = span_start(graph, zone_clock_seconds(graph, zone, utc), span);
    if (zone->count == 1)
        return zone->offsets[0] == 0 ? clock : term_with_integer(graph, OPERATION_SUBTRACT, clock, zone->offsets[0]);
    struct term *first = instant_of(graph, zone, clock);
    if (span % SECONDS_A_DAY == 0)
        return first;
    struct period period = period_find(graph, zone, zone->starts + 1, utc);
    struct term *same_offset = term_binary(graph, OPERATION_SUBTRACT, clock, period.offset);
    return term_where(graph, term_binary(graph, OPERATION_GE, same_offset, period.start), same_offset, first);
}
