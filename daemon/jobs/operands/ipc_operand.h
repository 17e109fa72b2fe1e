/* The parameter `ipc`: the client's GPU memory, in place of a request's body or of a reply's values. It is written
 * UUID:HANDLE:OFFSET:DTYPE:SHAPE. */
#ifndef DAEMON_JOBS_OPERANDS_IPC_OPERAND_H
#define DAEMON_JOBS_OPERANDS_IPC_OPERAND_H

#include "daemon/formats/options.h"

enum status ipc_operand_load(struct engine *engine, const char *text, const struct array_options *options,
                             double deadline, struct shaped_array *operand, struct error *error);

/* Writes the elements from `first` on, which have that shape. Memory of another dtype or shape is a STATUS_CONFLICT. */
enum status ipc_operand_fill(const char *text, const struct array *array, uint64_t first, const struct shape *shape,
                             double deadline, struct error *error);

#endif
