/* A rank as the first process sees it when there are several hosts. */
#ifndef KERNELS_MPI_DEVICE_H
#define KERNELS_MPI_DEVICE_H

#include "kernels/block_cache.h"
#include "kernels/mpi/orders.h"
#include "kernels/runtime/communicator.h"

enum { MOST_PENDING_COPIES = 8, MOST_KEPT_BYTES = 2 << 20 };

/* An order whose reply ends with bytes that belong somewhere in this process. */
struct pending {
    struct order order;
    void *to;
    uint64_t bytes;
};

struct remote_job {
    struct pending pending;
    uint64_t read_from;   /* on the rank, of the pending bytes */
    struct queued *queue; /* NULL unless it is a JOB_QUEUE */
    uint64_t queue_length;
};

struct device {
    struct engine *engine;
    unsigned rank, host;

    /* On the first host, these do all the work, and the rest is unused. */
    const struct backend *backend;
    struct device *local;

    char host_name[HOST_NAME_MAX + 1];
    struct remote_job jobs[STREAM_COUNT];
    pthread_mutex_t copies_lock;
    struct pending copies[MOST_PENDING_COPIES];
    unsigned copy_count;
    struct block_cache kept; /* so that a small block's next use costs no message */
};

extern const struct backend mpi_backend;

/* Ends the other hosts' service, while this one's ranks are still open. */
void hosts_dismiss(struct engine *engine);

/* The parts of the back end for a rank on another host. A copy may instead have just its source there. */
enum status remote_allocate(struct device *device, uint64_t bytes, void **memory, struct error *error);
void remote_release(struct device *device, void *memory, uint64_t bytes);
void remote_release_kept(struct device *device);

enum status remote_copy(struct device *device, void *to, const struct device *source, const void *from, uint64_t bytes,
                        struct error *error);
enum status remote_copy_out(struct device *device, void *to, const void *from, uint64_t bytes, struct error *error);
enum status remote_drain(struct device *device, struct error *error);

enum status remote_start(struct device *device, enum stream stream, const struct job *job, struct error *error);
enum status remote_start_bulk(struct device *device, const struct bulk_job *job, struct error *error);
enum status remote_wait(struct device *device, enum stream stream, union outcome *outcome, struct error *error);

#endif
