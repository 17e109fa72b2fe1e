/* How `start` and `stop` take rows of the first axis. */
#ifndef DAEMON_JOBS_OPERANDS_SLICE_H
#define DAEMON_JOBS_OPERANDS_SLICE_H

#include "daemon/formats/binary/file_array.h"
#include "daemon/jobs/operands/operands.h"

struct rows {
    uint64_t first, count;
};

bool slice_is_given(const struct parameters *parameters);

enum status slice_select(const struct parameters *parameters, const struct shape *shape, struct rows *rows,
                         struct error *error);

/* Puts the slice, if one is given, in the place of `data`, and of an `other` that has as many elements. */
enum status slice_operands(const struct parameters *parameters, struct operands *operands, struct error *error);

/* The same for an array in a file, which must be in C order if a slice is given. */
enum status slice_file(const struct parameters *parameters, struct file_array *array, struct error *error);

#endif
