/* The file that `path` names, read in place of a body. */
#ifndef DAEMON_JOBS_OPERANDS_DATA_FILE_H
#define DAEMON_JOBS_OPERANDS_DATA_FILE_H

#include "daemon/formats/binary/file_array.h"
#include "daemon/formats/codec/coding.h"
#include "daemon/jobs/resources.h"

struct data_file {
    int descriptor;
    struct body_options options; /* with the file's length and format */
    const struct coding *coding; /* NULL unless it is compressed */
    bool located;                /* It is uncompressed npy, raw or safetensors, and `array` is set. */
    struct file_array array;     /* A job may narrow it to a slice of `whole`. */
    struct file_array whole;
};

/* Reads no more than a header. The caller closes *file, even after a failure. */
enum status data_file_open(const struct resources *resources, const char *path, const struct body_options *options,
                           struct data_file **file, struct error *error);

/* Gives BODY_ARRAY, BODY_ARCHIVE or BODY_MATRIX. */
enum status data_file_load(struct data_file *file, const struct resources *resources, struct body *body,
                           struct error *error);

/* NULL is fine. */
void data_file_close(struct data_file *file);

#endif
