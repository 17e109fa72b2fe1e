#include "daemon/jobs/operands/shared_file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "daemon/formats/arrow/parts.h"
#include "daemon/jobs/data_dir.h"
#include "daemon/no_memory.h"

/* A shared file system gives every host the same of these, though not the same device. A copy has another inode or
 * change time, which nobody can set. The checksum is for hosts that were cloned, and whose clocks are coarse. */
struct file_identity {
    uint64_t inode, size, checksum;
    struct timespec modified, changed;
};

enum { SAMPLES = 16, SAMPLE_BYTES = 4096 };

struct file_description {
    struct file_identity identity;
    struct file_array array;
    bool is_array;
    size_t directory_size, path_size;
};

struct shared_file {
    struct shared_source source;
    struct file_description description;
    char names[]; /* the directory and the path, each with its NUL */
};

static enum status file_identify(int descriptor, struct file_identity *identity, struct error *error)
{
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return fail(error, STATUS_INTERNAL, "the file cannot be read: %s", strerror(errno));
    *identity = (struct file_identity){file.st_ino, (uint64_t)file.st_size, 0, file.st_mtim, file.st_ctim};
    size_t size = MIN(identity->size, SAMPLE_BYTES);
    for (uint64_t i = 0; i < SAMPLES; i++) {
        unsigned char sample[SAMPLE_BYTES];
        uint64_t last = identity->size - size, place = last - last / (SAMPLES - 1) * i;
        if (file_read(descriptor, place, size, sample, error) != STATUS_OK)
            return error->status;
        identity->checksum = crc32_z(identity->checksum, sample, size);
    }
    return STATUS_OK;
}

static void shared_file_describe(const struct shared_source *shared, const void *array, struct packet *request)
{
    const struct shared_file *file = (const struct shared_file *)shared;
    struct file_description description = file->description;
    description.is_array = array != NULL;
    if (array)
        description.array = *(const struct file_array *)array;
    packet_put(request, &description, sizeof description);
    packet_put(request, file->names, description.directory_size + description.path_size);
}

/* The first host has checked the user's right to this very file, and can still read it whatever keeps this one from it.
 */
static enum status shared_file_open(const struct file_description *description, const char *names, int *descriptor,
                                    struct error *error)
{
    struct file_identity identity;
    uint64_t size;
    struct data_dir data_dir = {.directory = names, .prefix = ""};
    if (data_dir_open(&data_dir, names + description->directory_size, descriptor, &size, error) == STATUS_OK &&
        file_identify(*descriptor, &identity, error) == STATUS_OK &&
        memcmp(&identity, &description->identity, sizeof identity) == 0)
        return STATUS_OK;
    return fail(error, STATUS_CONFLICT, "the host does not see the same file");
}

static enum status shared_file_step(struct engine *engine, struct host_call *call, struct error *error)
{
    struct file_description *description = packet_take(&call->request, sizeof *description);
    const char *names = packet_take(&call->request, description->directory_size + description->path_size);
    int descriptor = -1;
    enum status status = shared_file_open(description, names, &descriptor, error);
    if (status == STATUS_OK && description->is_array) {
        description->array.descriptor = descriptor;
        struct source source = file_array_source(&description->array);
        status = source_fill_part(engine, &source, &call->request, error);
    } else if (status == STATUS_OK) {
        status = arrow_part_read(engine, descriptor, call, error);
    }
    if (descriptor >= 0)
        close(descriptor);
    return status;
}

enum status shared_file_create(const char *directory, const char *path, int descriptor, struct shared_source **shared,
                               struct error *error)
{
    size_t directory_size = strlen(directory) + 1, path_size = strlen(path) + 1;
    struct shared_file *file = malloc(sizeof *file + directory_size + path_size);
    if (!file)
        return refuse_memory_for("the file", error);
    *file = (struct shared_file){{shared_file_step, shared_file_describe},
                                 {.directory_size = directory_size, .path_size = path_size}};
    memcpy(mempcpy(file->names, directory, directory_size), path, path_size);
    *shared = &file->source;
    return file_identify(descriptor, &file->description.identity, error);
}
