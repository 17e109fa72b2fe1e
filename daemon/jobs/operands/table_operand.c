#include "daemon/jobs/operands/table_operand.h"

#include "daemon/formats/json/table_reader.h"
#include "daemon/formats/table/row_reader.h"

static enum status strings_copy(const struct row_reader *reader, struct column_builder *builder, struct error *error)
{
    const struct column_batch *batch = reader->batches;
    const int32_t *codes = batch->values;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < reader->count && status == STATUS_OK; i++)
        status = batch->nulls && batch->nulls[i]
                     ? column_builder_add_nulls(builder, 1, error)
                     : column_builder_add_text(builder, dictionary_text(reader->columns->dictionary, codes[i]), error);
    return status;
}

static enum status column_feed(const struct column *column, struct table_builder *table_builder, struct error *error)
{
    struct column_builder *builder;
    enum status status =
        table_builder_declare(table_builder, (struct span){column->name, strlen(column->name)}, &builder, error);
    if (status != STATUS_OK || !builder)
        return status;
    column_builder_note_non_number(builder, (struct span){column->non_number, strlen(column->non_number)});
    struct row_reader reader;
    status = row_reader_open(&reader, column, 1, array_count(column->values), error);
    if (status == STATUS_OK)
        status = column_builder_set_type(builder, &column->type, error);
    while (status == STATUS_OK && (status = row_reader_next(&reader, error)) == STATUS_OK && reader.count > 0)
        status = column->dictionary
                     ? strings_copy(&reader, builder, error)
                     : column_builder_add(builder, reader.batches->values, reader.batches->nulls, reader.count, error);
    row_reader_close(&reader);
    return status;
}

static enum status stored_feed(struct store *store, const char *name, struct table_builder *builder, uint64_t *rows,
                               struct error *error)
{
    struct stored stored;
    enum status status = store_get(store, STORED_TABLE, name, &stored, error);
    if (status != STATUS_OK)
        return status;
    const struct table *table = stored.table;
    for (size_t i = 0; i < table->column_count && status == STATUS_OK; i++)
        status = column_feed(&table->columns[i], builder, error);
    for (size_t i = 0; i < table->skipped_count && status == STATUS_OK; i++) {
        const struct skipped_column *skipped = &table->skipped[i];
        status =
            table_builder_skip(builder, (struct span){skipped->name, strlen(skipped->name)}, skipped->reason, error);
    }
    *rows = table->rows;
    stored_release(&stored);
    return status;
}

enum status table_operand_load(const struct resources *resources, const struct operand *operand,
                               const struct table_options *options, struct table **table, struct error *error)
{
    struct table_builder *builder = NULL;
    uint64_t rows = 0;
    enum status status = table_builder_open(resources->engine, options, &builder, error);
    if (status == STATUS_OK)
        status = operand->form == FORM_NAME ? stored_feed(resources->store, operand->text.start, builder, &rows, error)
                                            : json_table_read(builder, operand->text, &rows, error);
    if (status == STATUS_OK)
        status = table_builder_finish(builder, rows, table, error);
    table_builder_close(builder);
    return status;
}
