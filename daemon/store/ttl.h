/* Deletes a value whose ttl has passed. */
#ifndef DAEMON_STORE_TTL_H
#define DAEMON_STORE_TTL_H

#include "daemon/store/value/stored.h"

/* An expiry_callback, whose context is the administrator's store. */
void ttl_on_due(void *context, enum stored_kind kind, const char *name);

#endif
