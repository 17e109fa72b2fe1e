/* The table that `data` gives: written out in JSON, or a stored one by name. */
#ifndef DAEMON_JOBS_OPERANDS_TABLE_OPERAND_H
#define DAEMON_JOBS_OPERANDS_TABLE_OPERAND_H

#include "daemon/jobs/params/parameters.h"
#include "daemon/jobs/resources.h"

enum status table_operand_load(const struct resources *resources, const struct operand *operand,
                               const struct table_options *options, struct table **table, struct error *error);

#endif
