#include "daemon/jobs/operands/query_operand.h"

#include <stdio.h>

#include "daemon/jobs/operands/slice.h"

static enum status part_parse(struct query *query, enum query_part part, enum parameter parameter,
                              const struct expressions *expressions, struct error *error)
{
    const char *name = parameter_name(parameter);
    if (!expressions->list)
        return expressions->text.start ? query_parse(query, part, name, expressions->text, error) : STATUS_OK;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < json_array_size(expressions->list) && status == STATUS_OK; i++) {
        const json_t *item = json_array_get(expressions->list, i);
        char label[CLAUSE_LABEL_SIZE];
        snprintf(label, sizeof label, "%s[%zu]", name, i);
        if (!json_is_string(item))
            return fail(error, STATUS_INVALID, "%s must be an expression in a string, such as \"sum(x)\"", label);
        status =
            query_parse(query, part, label, (struct span){json_string_value(item), json_string_length(item)}, error);
    }
    return status;
}

enum status query_operand_load(const struct resources *resources, const struct parameters *parameters,
                               struct table *sent, struct query **query, struct error *error)
{
    if (query_create(resources->engine, query, error) != STATUS_OK ||
        part_parse(*query, PART_SELECT, PARAMETER_SELECT, &parameters->select, error) != STATUS_OK ||
        part_parse(*query, PART_WHERE, PARAMETER_WHERE, &parameters->where.expression, error) != STATUS_OK ||
        part_parse(*query, PART_BY, PARAMETER_BY, &parameters->by, error) != STATUS_OK ||
        part_parse(*query, PART_ORDER, PARAMETER_ORDER, &parameters->order, error) != STATUS_OK)
        return error->status;
    if (parameters_have(parameters, PARAMETER_LIMIT))
        query_limit(*query, parameters->limit);
    if (parameters_have(parameters, PARAMETER_THIN))
        query_thin(*query, parameters->thin);
    struct row_slice slice = {slice_is_given(parameters), parameters->start,
                              parameters_have(parameters, PARAMETER_STOP) ? parameters->stop : INT64_MAX};
    if (!parameters->table)
        return query_bind(*query, sent, resources->store, slice, error);
    struct stored stored;
    enum status status = store_get(resources->store, STORED_TABLE, parameters->table, &stored, error);
    if (status != STATUS_OK)
        return status;
    status = query_bind(*query, stored.table, resources->store, slice, error);
    stored_release(&stored);
    return status;
}
