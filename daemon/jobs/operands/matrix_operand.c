#include "daemon/jobs/operands/matrix_operand.h"

#include "daemon/count_of.h"
#include "daemon/formats/matrix.h"

enum status matrix_operand_check(const struct parameters *parameters, struct error *error)
{
    if (parameters_have(parameters, PARAMETER_MATRIX))
        return STATUS_OK;
    return fail(error, STATUS_INVALID,
                "matrix is missing; name a stored one with matrix=NAME, or give a nested array or a CSR object");
}

/* ---- Compressed sparse rows ---- */

bool csr_is_given(const struct parameters *parameters)
{
    return parameters_have(parameters, PARAMETER_INDPTR) || parameters_have(parameters, PARAMETER_INDICES) ||
           parameters_have(parameters, PARAMETER_VALUES);
}

enum status csr_check(const struct parameters *parameters, struct error *error)
{
    static const enum parameter needed[] = {PARAMETER_SHAPE, PARAMETER_INDPTR, PARAMETER_INDICES, PARAMETER_VALUES};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!parameters_have(parameters, needed[i]))
            return fail(error, STATUS_INVALID, "%s is missing; a CSR matrix needs shape, indptr, indices and values",
                        parameter_name(needed[i]));
    if (parameters->shape.dimensions != 2)
        return fail(error, STATUS_INVALID, "shape is %s, but a matrix is 2-D; give [rows, columns]",
                    shape_quote(&parameters->shape).text);
    return STATUS_OK;
}

struct matrix_parts csr_parts(const struct parameters *parameters, const struct operands *operands)
{
    return (struct matrix_parts){
        .rows = parameters->shape.extents[0],
        .columns = parameters->shape.extents[1],
        .indptr = operands->indptr.array,
        .indices = operands->indices.array,
        .values = operands->values.array,
    };
}

static enum status members_load(const struct resources *resources, struct envelope *envelope, double deadline,
                                struct matrix **matrix, struct error *error)
{
    struct parameters parameters;
    parameters_init(&parameters, SCOPE_CSR);
    enum status status = parameters_add_envelope(&parameters, envelope, error);
    if (status == STATUS_OK)
        status = csr_check(&parameters, error);
    if (status != STATUS_OK)
        return status;

    struct operands operands;
    operands_init(&operands);
    status = operands_load(resources, &parameters, NO_MAIN_OPERAND, &operands, error);
    if (status == STATUS_OK) {
        struct matrix_parts parts = csr_parts(&parameters, &operands);
        status = matrix_create(&parts, deadline, matrix, error);
    }
    operands_release(&operands);
    return status;
}

static enum status object_load(const struct resources *resources, struct span text, double deadline,
                               struct matrix **matrix, struct error *error)
{
    struct envelope envelope;
    struct error cause;
    enum status status = envelope_parse(text, &envelope, &cause);
    if (status == STATUS_OK)
        status = members_load(resources, &envelope, deadline, matrix, &cause);
    envelope_release(&envelope);
    return status == STATUS_OK ? STATUS_OK : fail(error, status, "matrix: %s", cause.detail);
}

/* ---- Dense arrays ---- */

static enum status matrix_from_dense(struct engine *engine, const struct shaped_array *dense, const char *name,
                                     double deadline, struct matrix **matrix, struct error *error)
{
    struct matrix_parts parts;
    enum status status = matrix_parts_from_dense(engine, dense, name, &parts, error);
    if (status != STATUS_OK)
        return status;
    status = matrix_create(&parts, deadline, matrix, error);
    matrix_parts_release(&parts);
    return status;
}

static enum status array_load(struct engine *engine, const struct operand *operand, double deadline,
                              struct matrix **matrix, struct error *error)
{
    struct array_options options = {
        .name = "matrix", .lifetime = LIFETIME_REQUEST, .has_dtype = true, .dtype = DTYPE_F64};
    struct shaped_array dense;
    enum status status = operand_parse(engine, operand, &options, &dense, error);
    if (status != STATUS_OK)
        return status;
    status = matrix_from_dense(engine, &dense, options.name, deadline, matrix, error);
    array_release(dense.array);
    return status;
}

enum status matrix_operand_load(const struct resources *resources, const struct operand *operand, double deadline,
                                struct matrix **matrix, struct error *error)
{
    if (operand->form == FORM_OBJECT)
        return object_load(resources, operand->text, deadline, matrix, error);
    if (operand->form != FORM_NAME)
        return array_load(resources->engine, operand, deadline, matrix, error);
    struct stored stored;
    enum status status = store_get(resources->store, STORED_MATRIX, operand->text.start, &stored, error);
    if (status == STATUS_OK)
        *matrix = stored.matrix;
    return status;
}
