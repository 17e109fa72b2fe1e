/* What all requests share. */
#ifndef DAEMON_HTTP_SERVER_CONTEXT_H
#define DAEMON_HTTP_SERVER_CONTEXT_H

#include "daemon/http/server/queue.h"
#include "daemon/jobs/call/call.h"
#include "daemon/service/config/settings.h"
#include "daemon/service/load.h"
#include "daemon/service/metrics/metrics.h"

struct background;
struct logins;
struct route;

struct server_context {
    struct resources resources;                /* for pages. An action gets those of its user, from `logins`. */
    const struct route *routes;                /* The last has no path. */
    _Atomic(const struct settings *) settings; /* A reload replaces them. */
    _Atomic(const struct logins *) logins;     /* and these */
    struct metrics metrics;
    struct load load;
    struct queue queue;
    struct budget budget;
    struct background *background;
    atomic_bool stopping;
    atomic_bool drain_expired; /* The stop waits for no solve any longer. */
    atomic_bool closed;        /* A request that begins now might never be answered, so it must not run. */
};

/* A listening socket of the server context. */
struct listener_context {
    struct server_context *server;
    union address address;
};

#endif
