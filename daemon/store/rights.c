#include "daemon/store/rights.h"

enum status store_check_access(const struct store *store, const char *name, enum access access, struct error *error)
{
    const struct user *user = store->user;
    if (access == ACCESS_WRITE && !user->may_write)
        return fail(error, STATUS_FORBIDDEN, "%s may only read; to change \"%.160s\", ask for access=write", user->name,
                    name);
    if (!store_shows(store, name))
        return fail(error, STATUS_FORBIDDEN, "%s may use only names that start with \"%s\", and \"%.160s\" does not",
                    user->name, user->prefix, name);
    return STATUS_OK;
}
