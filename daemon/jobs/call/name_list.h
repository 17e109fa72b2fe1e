/* The names and paths that a request gives, for the log. */
#ifndef DAEMON_JOBS_CALL_NAME_LIST_H
#define DAEMON_JOBS_CALL_NAME_LIST_H

#include "daemon/jobs/params/parameters.h"

/* Each follows a space, and stands once. Those for which there is no room are left out, and `is_cut` says so. */
struct name_list {
    size_t size;
    bool is_cut;
    char text[384];
};

void name_list_init(struct name_list *list);
void name_list_add(struct name_list *list, struct span name);
void name_list_add_parameters(struct name_list *list, const struct parameters *parameters);
void name_list_add_list(struct name_list *list, const struct name_list *more);

/* For a format of the log: " with a b c", or nothing. */
#define NAME_LIST_FORMAT "%s%.*s%s"
#define NAME_LIST_ARGUMENTS(list) \
    (list)->size > 0 ? " with" : "", (int)(list)->size, (list)->text, (list)->is_cut ? " ..." : ""

#endif
