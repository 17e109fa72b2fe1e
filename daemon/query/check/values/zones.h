/* A zone's clock, as searches in the table of its changes. All terms here count seconds since 1970. */
#ifndef DAEMON_QUERY_CHECK_VALUES_ZONES_H
#define DAEMON_QUERY_CHECK_VALUES_ZONES_H

#include "daemon/formats/time/zone.h"
#include "daemon/query/plan/term.h"

struct term *zone_clock_seconds(struct graph *graph, const struct zone *zone, struct term *utc);

/* The greatest multiple of the span that is at most the term. */
struct term *span_start(struct graph *graph, struct term *term, int64_t span);

/* When the clock last showed a multiple of the span, or jumped past one. An hour that it repeats has spans of its own,
 * but a day does not start twice. */
struct term *zone_span_start(struct graph *graph, const struct zone *zone, struct term *utc, int64_t span);

#endif
