#include "daemon/formats/table/column_part.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/no_memory.h"

enum { RECODED_ROWS = 256 << 10 };

struct part_request {
    struct type_demand demand;
    struct column_type source_type;
    size_t name_size;
};

/* The size of each text follows, and then the texts. */
struct part_reply {
    uint64_t null_count, texts, text_bytes;
};

static void arrays_put(const struct column_builder *column, unsigned host, struct packet *request)
{
    array_part_put(request, array_builder_whole(&column->values), host);
    array_part_put(request, array_builder_whole(&column->nulls), host);
}

static enum status arrays_take(struct engine *engine, struct packet *request, struct column_part *part,
                               struct error *error)
{
    enum status status = array_part_take(engine, request, &part->values, error);
    return status == STATUS_OK ? array_part_take(engine, request, &part->nulls, error) : status;
}

/* ---- On each host ---- */

enum status column_part_open(const struct array_plan *plan, struct packet *request, struct column_part *part,
                             struct error *error)
{
    const struct part_request *given = packet_take(request, sizeof *given);
    struct span name = {packet_take(request, given->name_size), given->name_size};
    if (arrays_take(plan->engine, request, part, error) != STATUS_OK ||
        column_builder_open(plan, name, &given->demand, &part->builder, error) != STATUS_OK ||
        column_builder_set_type(part->builder, &given->source_type, error) != STATUS_OK)
        return error->status;
    part->builder->values.part = part->values.array;
    part->builder->nulls.part = part->nulls.array;
    part->builder->values.sent = part->builder->nulls.sent = part->values.first;
    return STATUS_OK;
}

static enum status texts_put(const struct dictionary *dictionary, struct part_reply told, struct packet *reply,
                             struct error *error)
{
    uint32_t *sizes = malloc(told.texts * sizeof *sizes);
    if (!sizes)
        return refuse_memory_for("a column", error);
    for (uint64_t code = 0; code < told.texts; code++)
        sizes[code] = (uint32_t)dictionary_text(dictionary, (int32_t)code).size;
    packet_put(reply, sizes, told.texts * sizeof *sizes);
    packet_put(reply, dictionary_texts(dictionary).bytes, told.text_bytes);
    free(sizes);
    return STATUS_OK;
}

enum status column_part_finish(struct column_part *part, struct packet *reply, struct error *error)
{
    struct column_builder *column = part->builder;
    const struct dictionary *dictionary = column->made.dictionary;
    struct part_reply told = {column->made.null_count, dictionary ? dictionary_count(dictionary) : 0, 0};
    uint64_t unmarked = part->nulls.array ? column_builder_rows(column) - array_builder_count(&column->nulls) : 0;
    if (array_builder_add(&column->nulls, NULL, unmarked, error) != STATUS_OK ||
        array_builder_flush(&column->nulls, error) != STATUS_OK ||
        array_builder_flush(&column->values, error) != STATUS_OK)
        return error->status;
    told.text_bytes = told.texts > 0 ? dictionary_texts(dictionary).offsets[told.texts] : 0;
    packet_put(reply, &told, sizeof told);
    return told.texts > 0 ? texts_put(dictionary, told, reply, error) : STATUS_OK;
}

void column_part_close(struct column_part *part)
{
    column_builder_close(part->builder);
    array_part_close(&part->values);
    array_part_close(&part->nulls);
}

/* A null keeps its 0. */
static enum status part_recode(const struct column_part *part, const int32_t *codes, struct error *error)
{
    int32_t *rows = calloc(RECODED_ROWS, sizeof *rows + 1);
    enum status status = rows ? STATUS_OK : refuse_memory_for("a column", error);
    for (uint64_t done = 0; done < part->values.count && status == STATUS_OK; done += RECODED_ROWS) {
        uint64_t first = part->values.first + done, count = MIN(part->values.count - done, RECODED_ROWS);
        uint8_t *nulls = (uint8_t *)(rows + RECODED_ROWS);
        status = array_read(part->values.array, first, count, rows, error);
        if (status == STATUS_OK && part->nulls.array)
            status = array_read(part->nulls.array, first, count, nulls, error);
        if (status != STATUS_OK)
            break;
        for (uint64_t row = 0; row < count; row++)
            rows[row] = nulls[row] ? 0 : codes[rows[row]];
        status = array_write(part->values.array, first, count, rows, error);
    }
    free(rows);
    return status;
}

static enum status recode_step(struct engine *engine, struct host_call *call, struct error *error)
{
    struct packet *request = &call->request;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && request->taken < request->size) {
        struct column_part part = {0};
        uint64_t texts = *(uint64_t *)packet_take(request, sizeof texts);
        const int32_t *codes = packet_take(request, texts * sizeof *codes);
        status = arrays_take(engine, request, &part, error);
        if (status == STATUS_OK)
            status = part_recode(&part, codes, error);
        column_part_close(&part);
    }
    return status;
}

/* ---- On the first host ---- */

enum status column_parts_plan(struct column_builder *column, bool may_have_nulls, struct host_call *calls,
                              struct error *error)
{
    const struct array_plan *plan = column->values.plan;
    if (column_builder_settle_type(column, error) != STATUS_OK ||
        array_builder_reserve(&column->values, error) != STATUS_OK ||
        (may_have_nulls && array_builder_reserve(&column->nulls, error) != STATUS_OK))
        return error->status;
    struct part_request request = {column->demand, column->source.type, strlen(column->made.name)};
    FOR_HOSTS (host, plan->engine, plan->placement.ranks) {
        packet_put(&calls[host].request, &request, sizeof request);
        packet_put(&calls[host].request, column->made.name, request.name_size);
        arrays_put(column, host, &calls[host].request);
    }
    return STATUS_OK;
}

/* Each text's size gives way to its code. */
static enum status texts_merge(struct column_builder *column, const struct part_reply *told, unsigned host,
                               struct packet *reply, struct packet *recoding, struct error *error)
{
    int32_t *codes = packet_take(reply, told->texts * sizeof *codes);
    struct span text = {packet_take(reply, told->text_bytes), 0};
    bool changed = false;
    for (uint64_t i = 0; i < told->texts; i++) {
        text = (struct span){text.start + text.size, (uint32_t)codes[i]};
        if (column_builder_intern(column, text, &codes[i], error) != STATUS_OK)
            return error->status;
        changed |= (uint64_t)codes[i] != i;
    }
    if (changed) {
        packet_put(recoding, &told->texts, sizeof told->texts);
        packet_put(recoding, codes, told->texts * sizeof *codes);
        arrays_put(column, host, recoding);
    }
    return STATUS_OK;
}

enum status column_parts_merge(struct column_builder *column, struct host_call *calls, struct host_call *recodings,
                               struct error *error)
{
    const struct array_plan *plan = column->values.plan;
    column->converts = false;
    column->values.sent = plan->rows;
    column->nulls.sent = array_builder_whole(&column->nulls) ? plan->rows : 0;
    FOR_HOSTS (host, plan->engine, plan->placement.ranks) {
        const struct part_reply *told = packet_take(&calls[host].reply, sizeof *told);
        column->made.null_count += told->null_count;
        if (texts_merge(column, told, host, &calls[host].reply, &recodings[host].request, error) != STATUS_OK)
            return error->status;
    }
    return STATUS_OK;
}

enum status column_parts_recode(struct engine *engine, struct host_call *recodings, struct error *error)
{
    rank_set ranks = 0;
    for (unsigned host = 0; host < hosts_count(engine); host++)
        ranks |= recodings[host].request.size > 0 || recodings[host].request.failed ? host_ranks(engine, host) : 0;
    return ranks ? hosts_run(engine, ranks, recode_step, recodings, error) : STATUS_OK;
}
