#include "daemon/formats/arrow/piece.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/no_memory.h"

/* So many texts are looked up under one hold of the lock. */
enum { TEXT_RUN = 1024 };

static bool is_strings(const struct field *field)
{
    return field->type.kind == COLUMN_STRING;
}

static struct piece_layout layout_of(const struct message *message, const struct field *field)
{
    size_t width = field->all_null ? 0 : dtype_table[field->type.dtype].bytes;
    return piece_layout(message, is_strings(field) ? WIDTH_OF_STRINGS : width);
}

/* A piece's parts, which are aligned for their types. */
struct parts {
    const int32_t *indices, *offsets; /* of strings; the first only if it has codes */
    const uint8_t *nulls;             /* if it has any */
    const char *texts;
};

static struct parts parts_of(const struct piece *piece, const struct field *field)
{
    struct piece_layout layout = layout_of(&piece->message, field);
    return (struct parts){
        .indices = (const int32_t *)piece->bytes,
        .offsets = (const int32_t *)(piece->bytes + (is_strings(field) ? layout.offsets : 0)),
        .nulls = (const uint8_t *)piece->bytes + layout.nulls,
        .texts = piece->bytes + layout.texts,
    };
}

static struct span text_of(const struct parts *parts, size_t index)
{
    return (struct span){parts->texts + parts->offsets[index],
                         (size_t)(parts->offsets[index + 1] - parts->offsets[index])};
}

/* ---- Checks ---- */

static bool message_is_sound(const struct message *message, const struct field *field)
{
    if (message->rows == 0 || message->rows > MAX_PIECE_ROWS || message->texts > message->rows)
        return false;
    uint64_t fixed = layout_of(message, field).texts;
    if (!is_strings(field))
        return message->size == fixed && message->texts == 0;
    return message->size >= fixed && message->size - fixed <= MAX_PIECE_TEXT &&
           (message->has_codes || message->texts == message->rows);
}

static bool are_booleans(const uint8_t *bytes, size_t count)
{
    uint8_t all = 0;
#pragma omp simd reduction(| : all)
    for (size_t i = 0; i < count; i++)
        all |= bytes[i];
    return all <= 1;
}

static bool strings_are_sound(const struct piece *piece, const struct parts *parts)
{
    const struct message *message = &piece->message;
    bool wrong =
        parts->offsets[0] != 0 || parts->offsets[message->texts] != piece->bytes + message->size - parts->texts;
    for (size_t i = 0; i < message->texts; i++)
        wrong |= parts->offsets[i + 1] < parts->offsets[i];
    uint32_t greatest = 0, indices = message->has_codes ? (uint32_t)message->rows : 0;
#pragma omp simd reduction(max : greatest)
    for (uint32_t row = 0; row < indices; row++)
        greatest = MAX(greatest, (uint32_t)parts->indices[row]);
    /* A null's index may be anything. */
    for (uint32_t row = 0; greatest >= message->texts && row < indices; row++)
        wrong |= (uint32_t)parts->indices[row] >= message->texts && !(message->has_nulls && parts->nulls[row]);
    return !wrong;
}

static bool piece_is_sound(const struct piece *piece, const struct field *field)
{
    struct parts parts = parts_of(piece, field);
    if (piece->message.has_nulls && !are_booleans(parts.nulls, piece->message.rows))
        return false;
    if (field->type.dtype == DTYPE_BOOL)
        return are_booleans((const uint8_t *)piece->bytes, piece->message.rows);
    return !is_strings(field) || strings_are_sound(piece, &parts);
}

/* ---- Strings ---- */

static size_t run_find(struct piece *piece, const struct field *field, size_t first, struct span texts[TEXT_RUN])
{
    struct parts parts = parts_of(piece, field);
    size_t count = MIN(TEXT_RUN, piece->message.texts - first);
    for (size_t i = 0; i < count; i++)
        texts[i] = text_of(&parts, first + i);
    dictionary_find_many(column_builder_dictionary(field->builder), texts, count, piece->codes + first);
    return count;
}

/* A null's own text is never added. */
static bool text_is_new(const struct piece *piece, const uint8_t *nulls, size_t index)
{
    return piece->codes[index] < 0 && (piece->message.has_codes || !piece->message.has_nulls || !nulls[index]);
}

static bool texts_have_new(const struct piece *piece, const uint8_t *nulls, size_t first, size_t most)
{
    bool any = false;
    for (size_t i = first, end = MIN(first + most, piece->message.texts); i < end; i++)
        any |= text_is_new(piece, nulls, i);
    return any;
}

/* Turns the rows' indices into codes, in place. */
static void rows_recode(struct piece *piece, const uint8_t *nulls)
{
    int32_t *rows = (int32_t *)piece->bytes;
    const int32_t *codes = piece->codes;
    bool has_nulls = piece->message.has_nulls;
    for (size_t row = 0, count = piece->message.has_codes ? piece->message.rows : 0; row < count; row++)
        rows[row] = has_nulls && nulls[row] ? 0 : codes[rows[row]];
    piece->recoded = true;
}

static void texts_find(struct piece *piece, struct field *field)
{
    for (size_t first = 0; first < piece->message.texts; first += TEXT_RUN) {
        struct span texts[TEXT_RUN];
        pthread_rwlock_rdlock(&field->dictionary_lock);
        run_find(piece, field, first, texts);
        pthread_rwlock_unlock(&field->dictionary_lock);
    }
    const uint8_t *nulls = parts_of(piece, field).nulls;
    if (!texts_have_new(piece, nulls, 0, MAX_PIECE_ROWS))
        rows_recode(piece, nulls);
}

/* New texts get their codes in the order of the rows, so the table does not depend on the threads. Earlier pieces may
 * have added some since they were looked up, and looking again fetches what the others need into the cache. */
static enum status texts_intern(struct piece *piece, struct field *field, struct error *error)
{
    const uint8_t *nulls = parts_of(piece, field).nulls;
    enum status status = STATUS_OK;
    for (size_t first = 0; first < piece->message.texts && status == STATUS_OK; first += TEXT_RUN) {
        if (!texts_have_new(piece, nulls, first, TEXT_RUN))
            continue;
        struct span texts[TEXT_RUN];
        size_t count = run_find(piece, field, first, texts);
        pthread_rwlock_wrlock(&field->dictionary_lock);
        for (size_t i = 0; i < count && status == STATUS_OK; i++)
            if (text_is_new(piece, nulls, first + i))
                status = column_builder_intern(field->builder, texts[i], &piece->codes[first + i], error);
        pthread_rwlock_unlock(&field->dictionary_lock);
    }
    if (status == STATUS_OK)
        rows_recode(piece, nulls);
    return status;
}

/* ---- A piece ---- */

/* NULL without memory. */
static struct piece *piece_create(unsigned channel, const struct message *message)
{
    size_t code_words = ((size_t)message->texts + 1) / 2;
    size_t held = sizeof(struct piece) + code_words * sizeof(uint64_t) + message->size;
    struct piece *piece = malloc(held);
    if (piece)
        *piece = (struct piece){
            NULL, channel, false, *message, held, (int32_t *)piece->room, (char *)(piece->room + code_words)};
    return piece;
}

static const void *values_of(const struct piece *piece, const struct field *field)
{
    return is_strings(field) && !piece->message.has_codes ? (void *)piece->codes : piece->bytes;
}

/* One whose strings all have their codes waits without its texts, so that its channel can run further ahead. */
static struct piece *texts_drop(struct piece *piece, const struct field *field)
{
    struct message message = piece->message;
    message.has_codes = true;
    message.texts = 0;
    message.size = layout_of(&message, field).texts;
    struct piece *coded = 2 * message.size < piece->held ? piece_create(piece->channel, &message) : NULL;
    if (!coded)
        return piece;
    coded->recoded = true;
    memcpy(coded->bytes, values_of(piece, field), message.rows * sizeof(int32_t));
    if (message.has_nulls)
        memcpy(coded->bytes + layout_of(&message, field).nulls, parts_of(piece, field).nulls, message.rows);
    free(piece);
    return coded;
}

enum status piece_receive(struct helper *helper, unsigned channel, const struct message *message, struct field *field,
                          struct piece **received, struct error *error)
{
    *received = NULL;
    if (!message_is_sound(message, field))
        return helper_refuse(helper, error);
    struct piece *piece = *received = piece_create(channel, message);
    if (!piece)
        return refuse_memory_for("the file", error);
    enum status status = helper_receive(helper, channel, piece->bytes, message->size, error);
    if (status == STATUS_OK && !piece_is_sound(piece, field))
        return helper_refuse(helper, error);
    if (status == STATUS_OK && is_strings(field))
        texts_find(piece, field);
    if (piece->recoded)
        *received = texts_drop(piece, field);
    return status;
}

enum status piece_add(struct piece *piece, struct field *field, struct error *error)
{
    const struct message *message = &piece->message;
    if (field->all_null)
        return column_builder_add_nulls(field->builder, message->rows, error);
    if (is_strings(field) && !piece->recoded && texts_intern(piece, field, error) != STATUS_OK)
        return error->status;
    const uint8_t *nulls = message->has_nulls ? parts_of(piece, field).nulls : NULL;
    return column_builder_add(field->builder, values_of(piece, field), nulls, message->rows, error);
}
