#include "daemon/formats/table/column_builder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/formats/table/convert.h"
#include "daemon/formats/utf8.h"
#include "daemon/no_memory.h"

enum status column_builder_open(const struct array_plan *plan, struct span name, const struct type_demand *demand,
                                struct column_builder **opened, struct error *error)
{
    struct column_builder *column = malloc(sizeof *column);
    char *own_name = column ? strndup(name.start, name.size) : NULL;
    if (!own_name) {
        free(column);
        return refuse_memory_for("a column", error);
    }
    *column = (struct column_builder){
        .demand = *demand, .made.name = own_name, .values.plan = plan, .nulls = {.plan = plan, .dtype = DTYPE_BOOL}};
    *opened = column;
    return STATUS_OK;
}

static void column_builder_clear(struct column_builder *column)
{
    array_builder_clear(&column->values);
    array_builder_clear(&column->nulls);
    column_release(&column->source);
    dictionary_release(column->made.dictionary);
    column->made.dictionary = NULL;
    column->made.null_count = 0;
    column->has_type = column->converts = false;
}

void column_builder_close(struct column_builder *column)
{
    if (!column)
        return;
    column_builder_clear(column);
    column_release(&column->made);
    free(column);
}

const char *column_builder_name(const struct column_builder *column)
{
    return column->made.name;
}

uint64_t column_builder_rows(const struct column_builder *column)
{
    return array_builder_count(column->has_type ? &column->values : &column->nulls);
}

const struct column_type *column_builder_demand(const struct column_builder *column)
{
    return column->demand.given ? &column->demand.type : NULL;
}

uint64_t column_builder_row_bytes(const struct column_builder *column)
{
    return (column->has_type ? dtype_table[column->values.dtype].bytes : 1) + (column->made.null_count > 0);
}

uint64_t column_builder_held(const struct column_builder *column)
{
    const struct dictionary *dictionary = column->made.dictionary, *source = column->source.dictionary;
    return column->values.capacity * dtype_table[column->values.dtype].bytes + column->nulls.capacity +
           (dictionary ? dictionary_held(dictionary) : 0) + (source ? dictionary_held(source) : 0);
}

void column_builder_note_non_number(struct column_builder *column, struct span cell)
{
    struct span start = utf8_prefix((struct span){cell.start, MIN(cell.size, NON_NUMBER_SIZE - 1)});
    if (!column->made.non_number[0] && start.size > 0)
        *(char *)mempcpy(column->made.non_number, start.start, start.size) = '\0';
}

enum status column_builder_set_type(struct column_builder *column, const struct column_type *type, struct error *error)
{
    if (!utf8_is_valid((struct span){type->zone, strlen(type->zone)}))
        return fail(error, STATUS_INVALID, "the time zone of the column \"%.80s\" is not UTF-8", column->made.name);
    const struct type_demand *demand = &column->demand;
    bool as_it_comes = !demand->given || (demand->any_timestamp && type->kind == COLUMN_TIMESTAMP);
    column->made.type = as_it_comes ? *type : demand->type;
    column->source.type = *type;
    column->converts = !column_type_equal(type, &column->made.type);
    column->values.dtype = column->made.type.dtype;
    column->has_type = true;
    enum status status = STATUS_OK;
    if (column->made.type.kind == COLUMN_STRING)
        status = dictionary_create(&column->made.dictionary, error);
    else if (type->kind == COLUMN_STRING)
        status = dictionary_create(&column->source.dictionary, error);
    return status == STATUS_OK ? array_builder_add(&column->values, NULL, array_builder_count(&column->nulls), error)
                               : status;
}

/* ---- Values ---- */

static enum status text_intern(struct column_builder *column, struct dictionary *dictionary, struct span text,
                               int32_t *code, struct error *error)
{
    uint32_t known = dictionary_count(dictionary);
    enum status status = dictionary_add(dictionary, text, code, error);
    if (status == STATUS_INVALID) {
        struct error cause = *error;
        return fail(error, status, "column \"%.80s\": %s", column->made.name, cause.detail);
    }
    if (status != STATUS_OK || (uint32_t)*code < known)
        return status;
    const struct array_plan *plan = column->values.plan;
    if (!plan->of_parts)
        return dictionary_charge(dictionary, plan->engine, error);
    return dictionary_held(dictionary) <= plan->dictionary_limit
               ? STATUS_OK
               : fail(error, STATUS_CONFLICT, "a column's strings exceed memory-limit");
}

enum status column_builder_intern(struct column_builder *column, struct span text, int32_t *code, struct error *error)
{
    return text_intern(column, column->converts ? column->source.dictionary : column->made.dictionary, text, code,
                       error);
}

const struct dictionary *column_builder_dictionary(const struct column_builder *column)
{
    return column->converts ? column->source.dictionary : column->made.dictionary;
}

static enum status value_store(struct column_builder *column, union wide value, struct error *error)
{
    struct array_builder *values = &column->values;
    if (values->held == values->capacity && array_builder_make_room(values, error) != STATUS_OK)
        return error->status;
    if (dtype_table[values->dtype].bytes == sizeof value)
        ((union wide *)values->buffer)[values->held++] = value;
    else
        dtype_store(values->dtype, values->buffer, values->held++, value);
    return STATUS_OK;
}

static enum status text_store(struct column_builder *column, struct span text, struct error *error)
{
    int32_t code;
    enum status status = text_intern(column, column->made.dictionary, text, &code, error);
    return status == STATUS_OK ? value_store(column, (union wide){.integer = code}, error) : status;
}

/* The error comes in with the reason. */
static enum status refuse_value(const struct column_builder *column, struct span text, struct error *error)
{
    struct error cause = *error;
    if (cause.status != STATUS_INVALID)
        return cause.status;
    return fail(error, STATUS_INVALID,
                "row %" PRIu64 " of the column \"%.80s\" cannot be read as %s: it holds \"%.*s\", and %s",
                column_builder_rows(column) + 1, column->made.name, column_type_quote(&column->made.type).text,
                QUOTED(text), cause.detail);
}

static enum status converted_store(struct column_builder *column, const union wide *element, struct error *error)
{
    char room[TIME_TEXT_SIZE];
    union wide value;
    if (column->made.type.kind == COLUMN_STRING)
        return text_store(column, column_format(&column->source, element, 0, room), error);
    if (element_convert(&column->source, element, &column->made.type, &value, error) != STATUS_OK)
        return refuse_value(column, column_format(&column->source, element, 0, room), error);
    return value_store(column, value, error);
}

enum status column_builder_add_value(struct column_builder *column, union wide value, struct error *error)
{
    if (!column->converts)
        return value_store(column, value, error);
    union wide element;
    dtype_store(column->source.type.dtype, &element, 0, value);
    return converted_store(column, &element, error);
}

enum status column_builder_add_text(struct column_builder *column, struct span text, struct error *error)
{
    const struct column_type *type =
        column->source.type.kind == COLUMN_STRING ? &column->made.type : &column->source.type;
    union wide value;
    if (type->kind == COLUMN_STRING)
        return text_store(column, text, error);
    if (text_convert(text, type, &value, error) != STATUS_OK)
        return refuse_value(column, text, error);
    return type == &column->made.type ? value_store(column, value, error)
                                      : column_builder_add_value(column, value, error);
}

/* ---- Nulls and batches ---- */

static enum status nulls_catch_up(struct column_builder *column, struct error *error)
{
    return array_builder_add(&column->nulls, NULL, column_builder_rows(column) - array_builder_count(&column->nulls),
                             error);
}

enum status column_builder_add_nulls(struct column_builder *column, uint64_t count, struct error *error)
{
    struct array_builder *nulls = &column->nulls;
    enum status status = count > 0 ? nulls_catch_up(column, error) : STATUS_OK;
    for (uint64_t done = 0, step; done < count && status == STATUS_OK; done += step) {
        status = array_builder_make_room(nulls, error);
        if (status != STATUS_OK)
            return status;
        step = MIN(count - done, nulls->capacity - nulls->held);
        memset(nulls->buffer + nulls->held, 1, step);
        nulls->held += step;
    }
    column->made.null_count += count;
    return status == STATUS_OK && column->has_type ? array_builder_add(&column->values, NULL, count, error) : status;
}

static enum status converted_add(struct column_builder *column, const char *values, const uint8_t *nulls, size_t count,
                                 struct error *error)
{
    size_t size = dtype_table[column->source.type.dtype].bytes;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < count && status == STATUS_OK; i++) {
        union wide element = {0};
        memcpy(&element, values + i * size, size);
        status =
            nulls && nulls[i] ? column_builder_add_nulls(column, 1, error) : converted_store(column, &element, error);
    }
    return status;
}

/* Inlined for each size, so that the loop needs no branch. */
__attribute__((always_inline)) static inline void masked_copy(char *restrict to, const char *restrict from,
                                                              const uint8_t *restrict nulls, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, from + i * size, size);
        bits &= (uint64_t)nulls[i] - 1;
        memcpy(to + i * size, &bits, size);
    }
}

static enum status masked_add(struct array_builder *builder, const char *values, const uint8_t *nulls, size_t count,
                              struct error *error)
{
    size_t size = dtype_table[builder->dtype].bytes;
    for (size_t done = 0, step; done < count; done += step) {
        enum status status = array_builder_make_room(builder, error);
        if (status != STATUS_OK)
            return status;
        step = MIN(count - done, builder->capacity - builder->held);
        char *to = builder->buffer + builder->held * size;
        const char *from = values + done * size;
        if (size == 8)
            masked_copy(to, from, nulls + done, step, 8);
        else if (size == 4)
            masked_copy(to, from, nulls + done, step, 4);
        else if (size == 2)
            masked_copy(to, from, nulls + done, step, 2);
        else
            masked_copy(to, from, nulls + done, step, 1);
        builder->held += step;
    }
    return STATUS_OK;
}

enum status column_builder_add(struct column_builder *column, const void *values, const uint8_t *nulls, size_t count,
                               struct error *error)
{
    if (column->converts)
        return converted_add(column, values, nulls, count, error);
    uint64_t null_count = 0;
    for (size_t i = 0; nulls && i < count; i++)
        null_count += nulls[i];
    if (null_count == 0)
        return array_builder_add(&column->values, values, count, error);
    column->made.null_count += null_count;
    enum status status = nulls_catch_up(column, error);
    if (status == STATUS_OK)
        status = array_builder_add(&column->nulls, nulls, count, error);
    return status == STATUS_OK ? masked_add(&column->values, values, nulls, count, error) : status;
}

/* ---- The end ---- */

enum status column_builder_settle_type(struct column_builder *column, struct error *error)
{
    struct column_type type = column->demand.given ? column->demand.type : column_type_number(DTYPE_F64);
    return column->has_type ? STATUS_OK : column_builder_set_type(column, &type, error);
}

enum status column_builder_finish(struct column_builder *column, const struct placement *placement,
                                  struct column *finished, struct error *error)
{
    *finished = (struct column){0};
    enum status status = column_builder_settle_type(column, error);
    if (column->made.type.kind != COLUMN_STRING)
        column->made.non_number[0] = '\0';
    if (status == STATUS_OK)
        status = column_copy(&column->made, column->made.name, finished, error);
    if (status == STATUS_OK && finished->null_count > 0)
        status = nulls_catch_up(column, error);
    if (status == STATUS_OK && finished->null_count > 0)
        status = array_builder_finish(&column->nulls, placement, &finished->nulls, error);
    if (status == STATUS_OK)
        status = array_builder_finish(&column->values, placement, &finished->values, error);
    column_builder_clear(column);
    return status;
}

enum status column_builder_restart(struct column_builder *column, struct column *so_far, struct error *error)
{
    if (!so_far) {
        column_builder_clear(column);
        return STATUS_OK;
    }
    struct placement placement =
        placement_choose(column->values.plan->engine, column_builder_rows(column), column_builder_row_bytes(column));
    enum status status = column_builder_finish(column, &placement, so_far, error);
    if (status != STATUS_OK)
        column_release(so_far);
    return status;
}
