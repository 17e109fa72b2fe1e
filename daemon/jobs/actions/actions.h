/* All that the routes under /v1 can do with data and jobs. */
#ifndef DAEMON_JOBS_ACTIONS_ACTIONS_H
#define DAEMON_JOBS_ACTIONS_ACTIONS_H

#include "daemon/jobs/call/call.h"

extern const struct action reduce_action;
extern const struct action scan_action;
extern const struct action quantile_action;
extern const struct action histogram_action;
extern const struct action query_action;
extern const struct action spmv_action;
extern const struct action solve_action;

extern const struct action user_describe_action;

extern const struct action job_list_action;
extern const struct action job_describe_action;
extern const struct action job_delete_action;

extern const struct action array_put_action;
extern const struct action array_append_action;
extern const struct action array_describe_action;
extern const struct action array_list_action;
extern const struct action array_read_action;
extern const struct action array_delete_action;

extern const struct action table_put_action;
extern const struct action table_append_action;
extern const struct action table_describe_action;
extern const struct action table_list_action;
extern const struct action table_read_action;
extern const struct action table_delete_action;

extern const struct action matrix_put_action;
extern const struct action matrix_describe_action;
extern const struct action matrix_list_action;
extern const struct action matrix_delete_action;

#endif
