/* How `offsets` or `axis` divides a job's data into segments. */
#ifndef DAEMON_JOBS_ACTIONS_SEGMENTATION_H
#define DAEMON_JOBS_ACTIONS_SEGMENTATION_H

#include "daemon/jobs/call/call.h"

struct segmentation {
    bool whole;               /* The data is one piece, and the rest of this is not set. */
    struct segments segments; /* With several axes, they are those of the data as segmentation_arrange gives it. */
    unsigned order[MAX_DIMENSIONS]; /* the data's axes, with the reduced ones brought together */
    struct shape shape;             /* of an array with an element for each segment */
};

/* Refuses `offsets` together with `axis`, and a scan along several axes. */
enum status segmentation_check(const struct parameters *parameters, struct error *error);

/* Slices the operands first. Refuses what does not suit their shapes. It borrows the call's offsets. */
enum status segmentation_make(struct call *call, struct segmentation *segmentation, struct error *error);

/* For `axis`: a new reference to the operand's elements in the order that the segments need. That is a copy only if
 * the reduced axes are apart. */
enum status segmentation_arrange(const struct call *call, const struct segmentation *segmentation,
                                 const struct shaped_array *operand, struct array **arranged, struct job_report *report,
                                 struct error *error);

#endif
