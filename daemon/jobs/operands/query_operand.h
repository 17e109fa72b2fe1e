/* The query that a call's parameters give, with the data that it names. */
#ifndef DAEMON_JOBS_OPERANDS_QUERY_OPERAND_H
#define DAEMON_JOBS_OPERANDS_QUERY_OPERAND_H

#include "daemon/jobs/params/parameters.h"
#include "daemon/jobs/resources.h"
#include "daemon/query/query.h"

/* `sent` is the table that came with the call, or NULL. The caller destroys the query, even after a failure. */
enum status query_operand_load(const struct resources *resources, const struct parameters *parameters,
                               struct table *sent, struct query **query, struct error *error);

#endif
