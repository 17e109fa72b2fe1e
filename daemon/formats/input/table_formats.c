#include "daemon/formats/input/table_formats.h"

#include <sys/param.h>

#include "daemon/count_of.h"
#include "daemon/formats/arrow/operand.h"
#include "daemon/formats/arrow/reader.h"
#include "daemon/formats/arrow/writer.h"
#include "daemon/formats/csv/table_reader.h"
#include "daemon/formats/csv/writer.h"
#include "daemon/formats/json/table_reader.h"
#include "daemon/formats/output/table_json.h"

static const struct table_format *const readers[FORMAT_COUNT] = {
    [FORMAT_JSON] = &json_table_format,
    [FORMAT_TEXT] = &csv_table_format,
    [FORMAT_PARQUET] = &arrow_table_format,
    [FORMAT_ARROW] = &arrow_table_format,
};

static table_producer_open *const writers[] = {
    [OUTPUT_JSON] = json_producer_open,
    [OUTPUT_CSV] = csv_producer_open,
    [OUTPUT_ARROW] = arrow_producer_open,
    [OUTPUT_PARQUET] = parquet_producer_open,
};

enum status table_reading_begin(struct table_reading *reading, struct engine *engine,
                                const struct body_options *options, struct error *error)
{
    *reading = (struct table_reading){engine, .format = readers[options->format], .options = options};
    if (!reading->format)
        return fail(
            error, STATUS_UNSUPPORTED,
            "the data is %s, which holds no table; send Parquet, Arrow, text with a header or JSON, or store it "
            "under /v1/arrays",
            format_name(options->format));
    enum status status = table_builder_open(engine, &options->table, &reading->builder, error);
    return status == STATUS_OK ? reading->format->begin(reading->builder, options, &reading->reader, error) : status;
}

static enum status spool_feed(struct table_reading *reading, const struct spool *spool, uint64_t size,
                              struct error *error)
{
    char piece[64 << 10];
    enum status status = STATUS_OK;
    for (uint64_t done = 0; done < size && status == STATUS_OK; done += sizeof piece) {
        const struct span chunk = {piece, MIN(sizeof piece, size - done)};
        status = spool_read(spool, done, chunk.size, piece, error);
        if (status == STATUS_OK)
            status = reading->format->feed(reading->reader, chunk, error);
    }
    return status;
}

/* After a failure. True if that was for other loads' sake, and the reading has come as far again. */
static bool reading_restart(struct table_reading *reading, struct error *error)
{
    const struct table_reading before = *reading;
    struct spool *kept = before.format->spool(before.reader), spool = *kept;
    if (error->status != STATUS_BUSY || spool.size < before.size)
        return false;
    *kept = (struct spool){0};
    enum status status = error->status;
    while (status != STATUS_OK) {
        table_reading_close(reading);
        if (memory_account_await_turn(error) != STATUS_OK)
            break;
        status = table_reading_begin(reading, before.engine, before.options, error);
        if (status == STATUS_OK)
            status = spool_feed(reading, &spool, before.size, error);
    }
    spool_close(&spool);
    reading->size = before.size;
    return status == STATUS_OK;
}

enum status table_reading_feed(struct table_reading *reading, struct span chunk, struct error *error)
{
    while (reading->format->feed(reading->reader, chunk, error) != STATUS_OK)
        if (!reading_restart(reading, error))
            return error->status;
    reading->size += chunk.size;
    return STATUS_OK;
}

static enum status body_make(struct table_builder *builder, uint64_t rows, const struct body_options *options,
                             struct body *body, struct error *error)
{
    struct table *table = NULL;
    enum status status = table_builder_finish(builder, rows, &table, error);
    if (status != STATUS_OK || options->wants_table) {
        *body = (struct body){.kind = BODY_TABLE, .table = table};
        return status;
    }
    *body = (struct body){.kind = BODY_ARRAY};
    status = column_operand_make(table, &options->array, &body->operand, error);
    table_release(table);
    return status;
}

static enum status reading_finish(struct table_reading *reading, struct body *body, struct error *error)
{
    uint64_t rows = 0;
    *body = (struct body){.kind = BODY_TABLE};
    enum status status = reading->format->finish(reading->reader, &rows, error);
    if (status == STATUS_OK)
        status = body_make(reading->builder, rows, reading->options, body, error);
    return status;
}

/* What the reader holds goes before the job runs. */
enum status table_reading_finish(struct table_reading *reading, struct body *body, struct error *error)
{
    enum status status = reading_finish(reading, body, error);
    while (status != STATUS_OK && reading_restart(reading, error))
        status = reading_finish(reading, body, error);
    table_reading_close(reading);
    return status;
}

uint64_t table_reading_held(const struct table_reading *reading)
{
    return reading->reader ? reading->format->held(reading->reader) + table_builder_held(reading->builder) : 0;
}

void table_reading_close(struct table_reading *reading)
{
    if (reading->reader)
        reading->format->close(reading->reader);
    table_builder_close(reading->builder);
    *reading = (struct table_reading){0};
}

bool table_format_reads_files(enum format format)
{
    return readers[format] && readers[format]->read_file;
}

enum status table_file_read(struct engine *engine, int descriptor, const struct body_options *options,
                            struct body *body, struct error *error)
{
    struct table_builder *builder = NULL;
    uint64_t rows = 0;
    *body = (struct body){.kind = BODY_TABLE};
    enum status status = table_builder_open(engine, &options->table, &builder, error);
    if (status == STATUS_OK)
        status = readers[options->format]->read_file(builder, options, descriptor, &rows, error);
    if (status == STATUS_OK)
        status = body_make(builder, rows, options, body, error);
    table_builder_close(builder);
    return status;
}

enum status table_producer_begin(struct table *table, enum output output, struct producer *producer,
                                 struct error *error)
{
    if (output < COUNT_OF(writers) && writers[output])
        return writers[output](table, producer, error);
    return fail(error, STATUS_INVALID, "output=%s holds no table; use json, csv, arrow or parquet",
                output_name(output));
}
