/* Which names a user may see. store_check_access, in store.h, refuses the others. */
#ifndef DAEMON_STORE_RIGHTS_H
#define DAEMON_STORE_RIGHTS_H

#include "daemon/store/store.h"

static inline bool store_shows(const struct store *store, const char *name)
{
    return text_starts_with(name, store->user->prefix);
}

#endif
