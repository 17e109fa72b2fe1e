#include "daemon/formats/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/no_memory.h"

#define TAIL_LIMIT ((size_t)1 << 20)

enum status file_read(int descriptor, uint64_t offset, size_t size, void *bytes, struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor, (char *)bytes + done, size - done, (off_t)(offset + done)));
        if (got < 0)
            return fail(error, STATUS_INTERNAL, "the file cannot be read: %s", strerror(errno));
        if (got == 0)
            return fail(error, STATUS_INVALID, "the file is truncated, or shrank while it was read; write it again");
        done += (size_t)got;
    }
    return STATUS_OK;
}

static enum status refuse_file(struct error *error)
{
    return fail(error, STATUS_OUT_OF_DISK,
                "the data needs a temporary file, which cannot be written (%s); make room in the daemon's $TMPDIR or "
                "/var/tmp",
                strerror(errno));
}

static enum status file_create(struct spool *spool, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/gpureduced-XXXXXX", folder && *folder ? folder : "/var/tmp");
    spool->descriptor = mkostemp(path, O_CLOEXEC);
    spool->has_file = spool->descriptor >= 0;
    return spool->has_file && unlink(path) == 0 ? STATUS_OK : refuse_file(error);
}

enum status spool_flush(struct spool *spool, struct error *error)
{
    if (!spool->has_file && file_create(spool, error) != STATUS_OK)
        return error->status;
    for (size_t done = 0; done < spool->tail_size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(spool->descriptor, spool->tail + done, spool->tail_size - done));
        if (written < 0)
            return refuse_file(error);
        done += (size_t)written;
    }
    spool->tail_size = 0;
    return STATUS_OK;
}

static enum status tail_reserve(struct spool *spool, size_t size, struct error *error)
{
    if (size <= spool->tail_capacity)
        return STATUS_OK;
    size_t capacity = MIN(2 * size, TAIL_LIMIT);
    char *grown = realloc(spool->tail, capacity);
    if (!grown)
        return refuse_memory_for("the body", error);
    spool->tail = grown;
    spool->tail_capacity = capacity;
    return STATUS_OK;
}

enum status spool_write(struct spool *spool, struct span bytes, struct error *error)
{
    while (bytes.size > 0) {
        if (spool->tail_size == TAIL_LIMIT && spool_flush(spool, error) != STATUS_OK)
            return error->status;
        size_t size = MIN(bytes.size, TAIL_LIMIT - spool->tail_size);
        if (tail_reserve(spool, spool->tail_size + size, error) != STATUS_OK)
            return error->status;
        memcpy(spool->tail + spool->tail_size, bytes.start, size);
        spool->tail_size += size;
        spool->size += size;
        bytes = span_after(bytes, size);
    }
    return STATUS_OK;
}

enum status spool_read(const struct spool *spool, uint64_t offset, size_t size, void *bytes, struct error *error)
{
    uint64_t filed = spool->size - spool->tail_size;
    size_t from_file = offset < filed ? MIN(size, filed - offset) : 0;
    if (size > from_file)
        memcpy((char *)bytes + from_file, spool->tail + (offset + from_file - filed), size - from_file);
    return file_read(spool->descriptor, offset, from_file, bytes, error);
}

enum status spool_take_file(struct spool *spool, int *descriptor, struct error *error)
{
    if (spool_flush(spool, error) != STATUS_OK)
        return error->status;
    *descriptor = spool->descriptor;
    spool->has_file = false;
    return STATUS_OK;
}

void spool_close(struct spool *spool)
{
    if (spool->has_file)
        close(spool->descriptor);
    free(spool->tail);
    *spool = (struct spool){0};
}
