#include "daemon/formats/time/zone.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/formats/time/calendar.h"
#include "daemon/formats/time/zone_file.h"
#include "daemon/no_memory.h"

#define ZONE_FOLDER "/usr/share/zoneinfo/"
#define ZONE_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/_+-"
#define ZONE_FILE_MAX (32 << 10)

struct known_zone {
    struct known_zone *next;
    char name[ZONE_NAME_SIZE];
    struct zone zone;
    int64_t starts[]; /* and then the offsets */
};

/* Only zones that exist get here, which bounds it. An entry never changes, so readers take no lock. */
static _Atomic(struct known_zone *) known_zones;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

static const struct zone *known_find(const char *name)
{
    for (const struct known_zone *each = known_zones; each; each = each->next)
        if (strcmp(each->name, name) == 0)
            return &each->zone;
    return NULL;
}

static enum status known_add(const char *name, const struct zone *zone, struct error *error)
{
    struct known_zone *made = malloc(sizeof *made + zone->count * (sizeof *zone->starts + sizeof *zone->offsets));
    if (!made)
        return refuse_memory_for("a time zone", error);
    made->zone = (struct zone){zone->count, made->starts, (int32_t *)(made->starts + zone->count), zone->cycle_end};
    memcpy(made->zone.starts, zone->starts, zone->count * sizeof *zone->starts);
    memcpy(made->zone.offsets, zone->offsets, zone->count * sizeof *zone->offsets);
    snprintf(made->name, sizeof made->name, "%s", name);
    made->next = known_zones;
    known_zones = made;
    return STATUS_OK;
}

static bool offset_parse(const char *name, int32_t *offset)
{
    char text[ZONE_NAME_SIZE + TIME_TEXT_SIZE];
    int size = snprintf(text, sizeof text, "1970-01-01T00:00%s", name);
    struct moment moment;
    if (name[0] == ' ' || !moment_parse((struct span){text, (size_t)size}, &moment) || !moment.has_offset)
        return false;
    *offset = -(int32_t)moment.seconds;
    return true;
}

static enum status refuse_unknown(const char *name, struct error *error)
{
    return fail(error, STATUS_INVALID,
                "the time zone \"%.80s\" is unknown; use UTC, an offset such as +05:30, or a name that this host's "
                "tzdata has, such as Europe/Oslo",
                name);
}

static enum status file_load(const char *name, struct zone *zone, struct error *error)
{
    if (!span_has_only((struct span){name, strlen(name)}, ZONE_LETTERS) || name[0] == '/' || strstr(name, "//"))
        return refuse_unknown(name, error);
    char path[sizeof ZONE_FOLDER + ZONE_NAME_SIZE], bytes[ZONE_FILE_MAX];
    snprintf(path, sizeof path, ZONE_FOLDER "%s", name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? -1 : read(descriptor, bytes, sizeof bytes);
    int cause = errno;
    if (descriptor >= 0)
        close(descriptor);
    if (size < 0 && cause != ENOENT && cause != ENOTDIR && cause != EISDIR)
        return fail(error, STATUS_INTERNAL, "cannot read %s: %s", path, strerror(cause));
    return size > 0 && zone_file_parse((struct span){bytes, (size_t)size}, zone) ? STATUS_OK
                                                                                 : refuse_unknown(name, error);
}

static enum status zone_load(const char *name, struct error *error)
{
    int64_t starts[ZONE_CHANGES_MAX] = {INT64_MIN};
    int32_t offsets[ZONE_CHANGES_MAX] = {0};
    struct zone zone = {1, starts, offsets, INT64_MAX};
    if (strlen(name) >= ZONE_NAME_SIZE)
        return refuse_unknown(name, error);
    enum status status = name[0] != ':' && offset_parse(name, offsets) ? STATUS_OK : file_load(name, &zone, error);
    return status == STATUS_OK ? known_add(name, &zone, error) : status;
}

enum status zone_find(const char *name, const struct zone **zone, struct error *error)
{
    *zone = known_find(name);
    if (*zone)
        return STATUS_OK;
    pthread_mutex_lock(&adding);
    enum status status = known_find(name) ? STATUS_OK : zone_load(name, error);
    pthread_mutex_unlock(&adding);
    *zone = known_find(name);
    return status;
}

int32_t zone_offset_at(const struct zone *zone, int64_t utc_seconds)
{
    if (utc_seconds >= zone->cycle_end)
        utc_seconds = zone->cycle_end - ZONE_CYCLE_SECONDS + (utc_seconds - zone->cycle_end) % ZONE_CYCLE_SECONDS;
    size_t low = 0, high = zone->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (zone->starts[middle] <= utc_seconds)
            low = middle;
        else
            high = middle;
    }
    return zone->offsets[low];
}

static int64_t add_saturating(int64_t value, int64_t more)
{
    int64_t sum;
    return __builtin_add_overflow(value, more, &sum) ? (more < 0 ? INT64_MIN : INT64_MAX) : sum;
}

/* No offset is as much as a day, and no zone changes twice within two. */
int64_t zone_to_utc(const struct zone *zone, int64_t clock_seconds)
{
    int32_t before = zone_offset_at(zone, add_saturating(clock_seconds, -SECONDS_A_DAY));
    int32_t after = zone_offset_at(zone, add_saturating(clock_seconds, SECONDS_A_DAY));
    int64_t early = add_saturating(clock_seconds, -before), late = add_saturating(clock_seconds, -after);
    return zone_offset_at(zone, early) != before && zone_offset_at(zone, late) == after ? late : early;
}
