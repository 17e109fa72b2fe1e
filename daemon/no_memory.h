#ifndef DAEMON_NO_MEMORY_H
#define DAEMON_NO_MEMORY_H

#include "kernels/status.h"

/* For a failed allocation on the host, where the client can only try again. `subject` is such as "the reply". */
static inline enum status refuse_memory_for(const char *subject, struct error *error)
{
    return fail(error, STATUS_OUT_OF_MEMORY, "the host has no memory left for %s; try again later", subject);
}

#endif
