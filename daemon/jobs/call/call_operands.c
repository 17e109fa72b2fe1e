#include "daemon/jobs/call/call_operands.h"

#include "daemon/jobs/call/call_traits.h"
#include "daemon/jobs/call/spill.h"
#include "daemon/jobs/operands/ipc_operand.h"
#include "daemon/jobs/operands/matrix_operand.h"
#include "daemon/jobs/operands/query_operand.h"
#include "daemon/jobs/operands/table_operand.h"

static struct table_options call_table_options(const struct call *call)
{
    return (struct table_options){call->parameters.columns, call->parameters.types, call->schema};
}

struct body_options call_body_options(struct call *call)
{
    return (struct body_options){
        .format = call->parameters.format,
        .array = main_operand_options(call->action->main, &call->parameters, &call->operands),
        .table = call_table_options(call),
        .text = {.header = call->parameters.header,
                 .decimal = call->parameters.decimal,
                 .column = call->parameters.column,
                 .totals = call->parameters.totals,
                 .has_no_notes = parameters_have(&call->parameters, PARAMETER_NOTES) && !call->parameters.notes},
        .charset = call->parameters.charset,
        .tensor = call->parameters.tensor,
        .max_body = call->resources->max_body,
        .timeout = call->parameters.timeout,
        .wants_matrix = call_wants_matrix(call),
        .wants_table = call_wants_table(call),
        .wants_envelope = call->action->scope == SCOPE_BATCH,
    };
}

void call_keep(struct call *call, const struct body *body)
{
    call->body_is_operand = body->kind != BODY_EMPTY;
    if (body->kind == BODY_ARRAY)
        *operands_find(&call->operands, call->action->main.parameter) = body->operand;
    if (body->kind == BODY_MATRIX)
        call->parts = body->parts;
    if (body->kind == BODY_TABLE)
        call->table = body->table;
    if (body->kind == BODY_ARCHIVE)
        call->archive = body->archive;
}

/* From here on the file counts as the body. */
static enum status file_take(struct call *call, struct error *error)
{
    struct body_options options = call_body_options(call);
    enum status status = data_file_open(call->resources, call->parameters.path, &options, &call->file, error);
    if (status != STATUS_OK)
        return status;
    if (call->file->located && call->action->streams && call->action->streams(call, &call->file->array))
        return STATUS_OK;
    struct body body;
    status = data_file_load(call->file, call->resources, &body, error);
    data_file_close(call->file);
    call->file = NULL;
    if (status == STATUS_OK)
        call_keep(call, &body);
    return status;
}

static enum status ipc_take(struct call *call, struct error *error)
{
    struct main_operand main = call->action->main;
    struct array_options options = main_operand_options(main, &call->parameters, &call->operands);
    return ipc_operand_load(call->resources->engine, call->parameters.ipc, &options, call->deadline,
                            operands_find(&call->operands, main.parameter), error);
}

static enum status table_load(struct call *call, struct error *error)
{
    struct table_options options = call_table_options(call);
    if (!parameters_have(&call->parameters, PARAMETER_DATA))
        return STATUS_OK;
    return table_operand_load(call->resources, &call->parameters.data, &options, &call->table, error);
}

static enum status arrays_load(struct call *call, struct error *error)
{
    const struct parameters *parameters = &call->parameters;
    if (!call->body_is_operand && !call_names_main(call) && !call_wants_matrix(call)) {
        const char *name = parameter_name(call->action->main.parameter);
        return fail(error, STATUS_INVALID, "%s is missing; send an array as the body, or name one with %s=NAME", name,
                    name);
    }
    enum status status = operands_load(call->resources, parameters, call->action->main, &call->operands, error);
    if (status == STATUS_OK && parameters_have(parameters, PARAMETER_MATRIX))
        status = matrix_operand_load(call->resources, &parameters->matrix, call->deadline, &call->matrix, error);
    return status;
}

static enum status load_in_turn(struct call *call, enum status (*load)(struct call *, struct error *),
                                struct error *error)
{
    while (load(call, error) != STATUS_OK)
        if (spill_until_turn(call, error) != STATUS_OK)
            return error->status;
    return STATUS_OK;
}

enum status call_load_operands(struct call *call, struct error *error)
{
    enum status status = call->parameters.path ? load_in_turn(call, file_take, error) : STATUS_OK;
    if (status == STATUS_OK && call->parameters.ipc && call_has_main(call))
        status = ipc_take(call, error);
    if (status == STATUS_OK && call_has_main(call))
        status = load_in_turn(call, call_wants_table(call) ? table_load : arrays_load, error);
    if (status == STATUS_OK)
        status = operands_filter_gaps(&call->operands, &call->parameters.where.filter, error);
    if (status == STATUS_OK && call->action->scope == SCOPE_QUERY)
        status = query_operand_load(call->resources, &call->parameters, call->table, &call->query, error);
    return status;
}
