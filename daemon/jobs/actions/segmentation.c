#include "daemon/jobs/actions/segmentation.h"

#include <inttypes.h>

#include "daemon/count_of.h"
#include "daemon/jobs/operands/slice.h"

enum status segmentation_check(const struct parameters *parameters, struct error *error)
{
    if (parameters_have(parameters, PARAMETER_OFFSETS) && parameters_have(parameters, PARAMETER_AXIS))
        return fail(error, STATUS_INVALID, "offsets and axis are two ways to cut the data; leave one out");
    if (parameters->scope == SCOPE_SCAN && parameters->axis.count > 1)
        return fail(error, STATUS_INVALID, "a scan takes one axis, not %u", parameters->axis.count);
    return STATUS_OK;
}

static enum status segment_by_offsets(const struct operands *operands, struct segmentation *segmentation,
                                      struct error *error)
{
    if (operands->data.shape.dimensions != 1)
        return fail(error, STATUS_INVALID, "offsets need 1-D data, but its shape is %s; flatten it, or use axis",
                    shape_quote(&operands->data.shape).text);
    uint64_t entries = array_count(operands->offsets.array);
    if (entries == 0)
        return fail(error, STATUS_INVALID, "offsets is empty; give 0, and then the end of each segment");
    *segmentation =
        (struct segmentation){.segments.offsets = operands->offsets.array, .shape = shape_flat(entries - 1)};
    return STATUS_OK;
}

/* Marks the axes in `reduced`. */
static enum status axes_resolve(const struct axes *axes, const struct shape *shape, bool *reduced, struct error *error)
{
    int dimensions = (int)shape->dimensions;
    if (dimensions == 0)
        return fail(error, STATUS_INVALID, "data is 0-d, so it has no axis; leave axis out");
    for (unsigned i = 0; i < axes->count; i++) {
        int64_t given = axes->numbers[i], axis = given < 0 ? given + dimensions : given;
        if (axis < 0 || axis >= dimensions)
            return fail(error, STATUS_INVALID, "there is no axis %" PRId64 " in %d-D data; give one from %d to %d",
                        given, dimensions, -dimensions, dimensions - 1);
        if (reduced[axis])
            return fail(error, STATUS_INVALID, "axis %" PRId64 " is given twice; give each axis once", axis);
        reduced[axis] = true;
    }
    return STATUS_OK;
}

/* The reduced axes gather at the last of them, so the data's last axis stays last. Those of extent 1 need not count. */
static unsigned first_inner_axis(const struct shape *shape, const bool *reduced)
{
    unsigned after_any = 0, after_long = 0;
    for (unsigned axis = 0; axis < shape->dimensions; axis++) {
        after_any = reduced[axis] ? axis + 1 : after_any;
        after_long = reduced[axis] && shape->extents[axis] != 1 ? axis + 1 : after_long;
    }
    return after_long > 0 ? after_long : after_any;
}

static void segment_by_axes(const struct shape *shape, const bool *reduced, struct segmentation *segmentation)
{
    *segmentation = (struct segmentation){.segments = {.outer = 1, .length = 1, .inner = 1}};
    struct segments *segments = &segmentation->segments;
    uint64_t *const groups[] = {&segments->outer, &segments->length, &segments->inner};
    unsigned first_inner = first_inner_axis(shape, reduced), placed = 0;
    for (size_t group = 0; group < COUNT_OF(groups); group++)
        for (unsigned axis = 0; axis < shape->dimensions; axis++) {
            uint64_t *product = reduced[axis]        ? &segments->length
                                : axis < first_inner ? &segments->outer
                                                     : &segments->inner;
            if (product != groups[group])
                continue;
            *product *= shape->extents[axis];
            segmentation->order[placed++] = axis;
            if (!reduced[axis])
                segmentation->shape.extents[segmentation->shape.dimensions++] = shape->extents[axis];
        }
    segmentation->whole = segmentation->shape.dimensions == 0;
}

enum status segmentation_make(struct call *call, struct segmentation *segmentation, struct error *error)
{
    enum status status = call->file ? slice_file(&call->parameters, &call->file->array, error)
                                    : slice_operands(&call->parameters, &call->operands, error);
    if (status != STATUS_OK)
        return status;
    const struct operands *operands = &call->operands;
    segmentation->whole = true;
    if (operands->offsets.array)
        return segment_by_offsets(operands, segmentation, error);
    if (!parameters_have(&call->parameters, PARAMETER_AXIS))
        return STATUS_OK;
    const struct shape *shape = &operands->data.shape;
    bool reduced[MAX_DIMENSIONS] = {false};
    status = axes_resolve(&call->parameters.axis, shape, reduced, error);
    if (status != STATUS_OK)
        return status;
    if (operands->other.array && !shape_equal(shape, &operands->other.shape))
        return fail(error, STATUS_INVALID,
                    "op dot along an axis needs operands of one shape, but data is %s and other is %s; reshape one",
                    shape_quote(shape).text, shape_quote(&operands->other.shape).text);
    segment_by_axes(shape, reduced, segmentation);
    return STATUS_OK;
}

enum status segmentation_arrange(const struct call *call, const struct segmentation *segmentation,
                                 const struct shaped_array *operand, struct array **arranged, struct job_report *report,
                                 struct error *error)
{
    struct permute_request request = {operand->array, operand->shape.dimensions, operand->shape.extents,
                                      segmentation->order, call->deadline};
    return engine_permute(&request, arranged, report, error);
}
