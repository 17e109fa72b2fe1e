/* How far a job that iterates has come. */
#ifndef DAEMON_JOBS_CALL_PROGRESS_H
#define DAEMON_JOBS_CALL_PROGRESS_H

#include <stdint.h>

struct progress {
    uint64_t iterations;
    double residual;
};

#endif
