#include "daemon/formats/binary/safetensors.h"

#include <endian.h>
#include <inttypes.h>

#include "daemon/formats/binary/tensor_choice.h"
#include "daemon/formats/json/envelope.h"
#include "daemon/no_memory.h"

/* Room for some 100,000 tensors. */
#define HEADER_LIMIT ((uint64_t)16 << 20)

static const char *const type_names[DTYPE_COUNT] = {
    [DTYPE_BOOL] = "BOOL", [DTYPE_I8] = "I8",          [DTYPE_I16] = "I16",        [DTYPE_I32] = "I32",
    [DTYPE_I64] = "I64",   [DTYPE_U8] = "U8",          [DTYPE_U16] = "U16",        [DTYPE_U32] = "U32",
    [DTYPE_U64] = "U64",   [DTYPE_F16] = "F16",        [DTYPE_BF16] = "BF16",      [DTYPE_F32] = "F32",
    [DTYPE_F64] = "F64",   [DTYPE_F8E4M3] = "F8_E4M3", [DTYPE_F8E5M2] = "F8_E5M2",
};

enum status safetensors_measure(const char preamble[SAFETENSORS_PREAMBLE_SIZE], size_t *size, struct error *error)
{
    uint64_t length;
    memcpy(&length, preamble, sizeof length);
    length = le64toh(length);
    if (length > HEADER_LIMIT)
        return fail(error, STATUS_INVALID,
                    "the safetensors header claims %" PRIu64 " bytes, over the limit of %" PRIu64
                    "; check that the file is safetensors",
                    length, HEADER_LIMIT);
    *size = SAFETENSORS_PREAMBLE_SIZE + length;
    return STATUS_OK;
}

static enum status dtype_take(const char *name, enum dtype *dtype, struct error *error)
{
    for (enum dtype each = 0; each < DTYPE_COUNT; each++)
        if (strcmp(name, type_names[each]) == 0) {
            *dtype = each;
            return STATUS_OK;
        }
    return fail(error, STATUS_UNSUPPORTED, "the tensor's dtype \"%.40s\" is not supported; save it as F32", name);
}

static bool shape_take(const json_t *extents, struct shape *shape)
{
    if (!json_is_array(extents) || json_array_size(extents) > MAX_DIMENSIONS)
        return false;
    shape->dimensions = (unsigned)json_array_size(extents);
    for (unsigned axis = 0; axis < shape->dimensions; axis++) {
        const json_t *extent = json_array_get(extents, axis);
        if (!json_is_integer(extent) || json_integer_value(extent) < 0)
            return false;
        shape->extents[axis] = (uint64_t)json_integer_value(extent);
    }
    return shape_is_countable(shape);
}

static enum status entry_take(json_t *entry, size_t header_size, struct tensor *tensor, struct error *error)
{
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    json_int_t start, end;
    /* json_unpack allocates for an object, and would blame the file if it could not. */
    if (!dtype || json_unpack(json_object_get(entry, "data_offsets"), "[II!]", &start, &end) || start < 0 ||
        end < start || !shape_take(json_object_get(entry, "shape"), &tensor->shape))
        return fail(error, STATUS_INVALID,
                    "the tensor needs a dtype, a shape of up to %d dimensions and two rising data_offsets; save the "
                    "file again",
                    MAX_DIMENSIONS);
    enum status status = dtype_take(dtype, &tensor->dtype, error);
    if (status != STATUS_OK)
        return status;
    tensor->start = header_size + (uint64_t)start;
    tensor->end = header_size + (uint64_t)end;
    if (tensor->end - tensor->start != shape_count(&tensor->shape) * dtype_table[tensor->dtype].bytes)
        return fail(error, STATUS_INVALID, "the tensor's data_offsets do not fit %s of shape %s; save the file again",
                    dtype, shape_quote(&tensor->shape).text);
    return STATUS_OK;
}

static enum status refuse_header(const struct error *cause, struct error *error)
{
    if (cause->status == STATUS_OUT_OF_MEMORY)
        return refuse_memory_for("the safetensors header", error);
    return fail(error, STATUS_INVALID, "the safetensors header is not JSON (%.*s); save the file again",
                (int)strcspn(cause->detail, ";"), cause->detail);
}

static enum status entry_parse(struct span text, size_t header_size, struct tensor *tensor, struct error *error)
{
    struct envelope_member entry = {.name = "the tensor's entry", .text = text};
    struct error cause;
    if (envelope_load(&entry, &cause) != STATUS_OK)
        return refuse_header(&cause, error);
    enum status status = entry_take(entry.value, header_size, tensor, error);
    json_decref(entry.value);
    return status;
}

/* Entries are parsed one at a time, since a tree of them all would take many times the header's size. */
struct walk {
    struct span header;
    struct tensor_choice choice;
    struct span picked;
    tensor_visitor *visit; /* or NULL */
    void *context;
    bool visit_failed;
};

static enum status entry_offer(void *context, struct envelope_member *member, struct error *error)
{
    struct walk *walk = context;
    if (strcmp(member->name, "__metadata__") == 0 || !tensor_choice_offer(&walk->choice, member->name))
        return STATUS_OK;
    walk->picked = member->text;
    if (!walk->visit)
        return STATUS_OK;
    struct tensor tensor;
    enum status status = entry_parse(member->text, walk->header.size, &tensor, error) == STATUS_OK
                             ? walk->visit(walk->context, member->name, &tensor, error)
                             : tensor_blame(member->name, error);
    walk->visit_failed = status != STATUS_OK;
    return status;
}

static enum status header_walk(struct walk *walk, struct error *error)
{
    struct error cause;
    if (envelope_visit(span_after(walk->header, SAFETENSORS_PREAMBLE_SIZE), entry_offer, walk, &cause) == STATUS_OK)
        return tensor_choice_check(&walk->choice, error);
    return walk->visit_failed ? (*error = cause).status : refuse_header(&cause, error);
}

enum status safetensors_pick(struct span header, const char *name, struct tensor *tensor, struct error *error)
{
    struct walk walk = {.header = header, .choice.wanted = name};
    enum status status = header_walk(&walk, error);
    return status == STATUS_OK ? entry_parse(walk.picked, header.size, tensor, error) : status;
}

enum status safetensors_visit(struct span header, tensor_visitor *visit, void *context, struct error *error)
{
    return header_walk(&(struct walk){.header = header, .choice.wanted = "*", .visit = visit, .context = context},
                       error);
}

enum status tensor_check_length(const struct tensor *tensor, uint64_t length, struct error *error)
{
    if (length >= tensor->end)
        return STATUS_OK;
    return fail(error, STATUS_INVALID,
                "the safetensors file is truncated: the tensor ends at byte %" PRIu64 ", and there are %" PRIu64
                "; send the whole file",
                tensor->end, length);
}
