#include "daemon/jobs/operands/operands.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/count_of.h"
#include "daemon/formats/json/operand.h"
#include "daemon/jobs/operands/slice.h"
#include "daemon/no_memory.h"

static const struct operand_entry {
    enum parameter parameter;
    enum operand_kind kind;
    size_t given_at, loaded_at; /* offsets in struct parameters and struct operands */
} operand_table[] = {
#define X(name, parameter, kind) {parameter, kind, offsetof(struct parameters, name), offsetof(struct operands, name)},
    OPERANDS(X)
#undef X
};

static const struct operand_entry *const table_end = operand_table + COUNT_OF(operand_table);

static const struct operand *entry_given(const struct operand_entry *entry, const struct parameters *parameters)
{
    return (const struct operand *)((const char *)parameters + entry->given_at);
}

static struct shaped_array *entry_loaded(const struct operand_entry *entry, struct operands *operands)
{
    return (struct shaped_array *)((char *)operands + entry->loaded_at);
}

void operands_init(struct operands *operands)
{
    for (const struct operand_entry *entry = operand_table; entry < table_end; entry++)
        entry_loaded(entry, operands)->array = NULL;
    operands->gaps = (struct gaps){0};
    operands->sliced = false;
}

void operands_release(struct operands *operands)
{
    for (const struct operand_entry *entry = operand_table; entry < table_end; entry++)
        array_release(entry_loaded(entry, operands)->array);
    array_release(operands->gaps.places);
    operands_init(operands);
}

struct shaped_array *operands_find(struct operands *operands, enum parameter parameter)
{
    const struct operand_entry *entry = operand_table;
    for (; entry->parameter != parameter; entry++)
        assert(entry + 1 < table_end);
    return entry_loaded(entry, operands);
}

/* ---- Options ---- */

static enum gap_rule gap_rule_find(const struct parameters *parameters)
{
    bool omitted = parameters->nan == NAN_OMIT;
    if (parameters->scope == SCOPE_SCAN)
        return omitted ? GAPS_SCANNED : GAPS_KEPT;
    if (omitted || parameters_filter(parameters))
        return GAPS_FILTERED;
    bool whole = !parameters_have(parameters, PARAMETER_AXIS) && !parameters_have(parameters, PARAMETER_OFFSETS) &&
                 !slice_is_given(parameters);
    return whole && parameters->scope & (SCOPE_REDUCE | SCOPE_QUANTILE) ? GAPS_SPOIL : GAPS_KEPT;
}

enum status operands_filter_gaps(const struct operands *operands, struct filter *where, struct error *error)
{
    if (!operands->gaps.marked || operands->gaps.rule != GAPS_FILTERED)
        return STATUS_OK;
    if (where->count == MAX_CONDITIONS)
        return fail(error, STATUS_INVALID, "where may have only %d tests for integers with gaps; give fewer",
                    MAX_CONDITIONS - 1);
    enum kind kind = dtype_table[array_dtype(operands->data.array)].kind;
    where->conditions[where->count++] = (struct condition){COMPARE_NE, kind, operands->gaps.marker};
    return STATUS_OK;
}

struct array_options main_operand_options(struct main_operand main, const struct parameters *parameters,
                                          struct operands *operands)
{
    operands->gaps.rule = gap_rule_find(parameters);
    operands->gaps.op = parameters->op.ops[0];
    return (struct array_options){
        .name = parameter_name(main.parameter),
        .lifetime = main.lifetime,
        .has_dtype = parameters_have(parameters, PARAMETER_DTYPE) || parameters->dtype_implied,
        .dtype = parameters->dtype,
        .has_shape = parameters_have(parameters, PARAMETER_SHAPE),
        .shape = parameters->shape,
        .gaps = &operands->gaps,
    };
}

static struct array_options entry_options(const struct operand_entry *entry, const struct parameters *parameters)
{
    bool takes_dtype = entry->kind == OPERAND_OF_ANY_SHAPE || entry->kind == OPERAND_OF_ENTRIES;
    bool typed = takes_dtype && parameters_have(parameters, PARAMETER_DTYPE);
    bool real = entry->kind == OPERAND_OF_ENTRIES && entry_given(entry, parameters)->form != FORM_NAME;
    return (struct array_options){
        .name = parameter_name(entry->parameter),
        .lifetime = LIFETIME_REQUEST,
        .has_dtype = typed || real,
        .dtype = typed ? parameters->dtype : DTYPE_F64,
    };
}

/* ---- Loading ---- */

enum status operand_parse(struct engine *engine, const struct operand *operand, const struct array_options *options,
                          struct shaped_array *array, struct error *error)
{
    if (operand->form == FORM_ARRAY)
        return json_operand_read(engine, operand->text, options, array, error);
    size_t size = operand->text.size + 2;
    char *json = malloc(size);
    if (!json)
        return refuse_memory_for(options->name, error);
    json[0] = '[';
    memcpy(json + 1, operand->text.start, operand->text.size);
    json[size - 1] = ']';
    enum status status = json_operand_read(engine, (struct span){json, size}, options, array, error);
    free(json);
    return status;
}

static enum status operand_load(const struct resources *resources, const struct operand *operand,
                                struct array_options options, struct shaped_array *array, struct error *error)
{
    if (operand->form != FORM_NAME)
        return operand_parse(resources->engine, operand, &options, array, error);
    struct stored stored;
    options.name = operand->text.start;
    enum status status = store_get(resources->store, STORED_ARRAY, options.name, &stored, error);
    if (status != STATUS_OK)
        return status;
    *array = stored.shaped;
    status = options_check_dtype(&options, array_dtype(array->array), error);
    return status == STATUS_OK ? options_check_shape(&options, &array->shape, error) : status;
}

static enum status shape_check(const struct operand_entry *entry, const struct shape *shape, struct error *error)
{
    bool column = shape->dimensions == 2 && shape->extents[1] == 1;
    if (entry->kind == OPERAND_OF_ANY_SHAPE || shape->dimensions == 1 ||
        (entry->kind == OPERAND_OF_ONE_COLUMN && column))
        return STATUS_OK;
    return fail(error, STATUS_INVALID, "%s must be a vector, but has the shape %s; send it as a 1-D array",
                parameter_name(entry->parameter), shape_quote(shape).text);
}

enum status operands_load(const struct resources *resources, const struct parameters *parameters,
                          struct main_operand main, struct operands *operands, struct error *error)
{
    for (const struct operand_entry *entry = operand_table; entry < table_end; entry++) {
        struct shaped_array *array = entry_loaded(entry, operands);
        enum status status = STATUS_OK;
        if (parameters_have(parameters, entry->parameter) && !array->array)
            status = operand_load(resources, entry_given(entry, parameters),
                                  entry->parameter == main.parameter ? main_operand_options(main, parameters, operands)
                                                                     : entry_options(entry, parameters),
                                  array, error);
        if (status == STATUS_OK && array->array)
            status = shape_check(entry, &array->shape, error);
        if (status != STATUS_OK)
            return status;
    }
    return STATUS_OK;
}
