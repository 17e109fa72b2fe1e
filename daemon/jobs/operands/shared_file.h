/* A file under data-dir of which each host reads its own part, if it sees the very same file there. */
#ifndef DAEMON_JOBS_OPERANDS_SHARED_FILE_H
#define DAEMON_JOBS_OPERANDS_SHARED_FILE_H

#include "daemon/formats/binary/file_array.h"
#include "kernels/parts.h"

/* It serves the sources of the file's arrays, or else a Parquet file's reader. The caller frees it, even after a
 * failure. */
enum status shared_file_create(const char *directory, const char *path, int descriptor, struct shared_source **shared,
                               struct error *error);

#endif
