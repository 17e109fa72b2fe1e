#include "daemon/formats/json/value.h"

#include <ctype.h>
#include <stdlib.h>

#include "daemon/formats/block.h"
#include "daemon/formats/number/json_number.h"
#include "daemon/formats/utf8.h"
#include "daemon/no_memory.h"

#define DEPTH_LIMIT 64

/* ---- Strings ---- */

static bool unit_take(struct cursor *cursor, uint32_t *unit)
{
    *unit = 0;
    for (unsigned i = 0; i < 4; i++, cursor->at++) {
        if (cursor->at == cursor->end || !isxdigit((unsigned char)*cursor->at))
            return false;
        *unit = *unit * 16 + (uint32_t)(is_digit(*cursor->at) ? *cursor->at - '0' : (*cursor->at | ' ') - 'a' + 10);
    }
    return true;
}

/* After \u. A character beyond 16 bits comes as two surrogates. */
static bool code_point_take(struct cursor *cursor, uint32_t *point)
{
    uint32_t low;
    if (!unit_take(cursor, point) || *point >> 10 == 0xdc00 >> 10)
        return false;
    if (*point >> 10 != 0xd800 >> 10)
        return true;
    if (!span_starts_with((struct span){cursor->at, cursor_left(cursor)}, "\\u"))
        return false;
    cursor->at += 2;
    if (!unit_take(cursor, &low) || low >> 10 != 0xdc00 >> 10)
        return false;
    *point = 0x10000 + ((*point & 0x3ff) << 10 | (low & 0x3ff));
    return true;
}

/* No escape is shorter than what it stands for, and none is cut off at the text's end. */
static enum status escapes_undo(struct value_scanner *scanner, struct span *text, struct error *error)
{
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (text->size > scanner->capacity) {
        char *room = realloc(scanner->unescaped, 2 * text->size);
        if (!room)
            return refuse_memory_for("a string", error);
        scanner->unescaped = room;
        scanner->capacity = 2 * text->size;
    }
    char *at = scanner->unescaped;
    for (struct cursor from = cursor_over(*text); from.at < from.end;) {
        char letter = *from.at++;
        const char *escape = letter == '\\' ? strchr(escapes, *from.at) : NULL;
        uint32_t point;
        if (letter != '\\')
            *at++ = letter;
        else if (*from.at++ == 'u' && code_point_take(&from, &point))
            at = utf8_write(at, point);
        else if (escape && *escape)
            *at++ = meanings[escape - escapes];
        else
            return fail(error, STATUS_INVALID, "a string has an escape that is unknown, or half a surrogate pair");
    }
    *text = (struct span){scanner->unescaped, (size_t)(at - scanner->unescaped)};
    return STATUS_OK;
}

/* From its opening quote. A raw line end is the usual sign of a missing quote. */
static enum status string_take(struct value_scanner *scanner, struct span *text, struct error *error)
{
    struct cursor *cursor = &scanner->cursor;
    const char *start = ++cursor->at;
    bool escaped = false;
    for (;; cursor->at += 2, escaped = true) {
        cursor->at += text_measure((struct span){cursor->at, cursor_left(cursor)}, "\"\\\n");
        if (cursor_left(cursor) < 2 || *cursor->at != '\\')
            break;
    }
    if (cursor->at == cursor->end || *cursor->at != '"')
        return fail(error, STATUS_INVALID, "a string lacks its closing quote");
    *text = (struct span){start, (size_t)(cursor->at++ - start)};
    return escaped ? escapes_undo(scanner, text, error) : STATUS_OK;
}

/* ---- Values ---- */

enum status key_take(struct value_scanner *scanner, struct span *key, struct error *error)
{
    if (cursor_peek(&scanner->cursor) != '"')
        return fail(error, STATUS_INVALID, "a name in double quotes should come here");
    enum status status = string_take(scanner, key, error);
    if (status == STATUS_OK && !cursor_take(&scanner->cursor, ':'))
        return fail(error, STATUS_INVALID, "a colon should follow the name");
    return status;
}

enum status separator_take(struct cursor *cursor, size_t count, char closing, bool *more, struct error *error)
{
    *more = !cursor_take(cursor, closing);
    if (*more && count > 0 && !cursor_take(cursor, ','))
        return fail(error, STATUS_INVALID, "a comma or %c should come here", closing);
    return STATUS_OK;
}

static enum status scalar_take(struct cursor *cursor, struct json_value *value, struct error *error)
{
    const char *start = cursor->at;
    union wide ignored;
    if (json_number_take(cursor, DTYPE_F64, &ignored) == NUMBER_MALFORMED)
        return fail(error, STATUS_INVALID, "a value should come here");
    value->text = (struct span){start, (size_t)(cursor->at - start)};
    value->kind = *start == 'n' ? VALUE_NULL : *start == 't' || *start == 'f' ? VALUE_BOOLEAN : VALUE_INTEGER;
    for (const char *at = start; value->kind == VALUE_INTEGER && at < cursor->at; at++)
        if (!is_digit(*at) && *at != '-')
            value->kind = VALUE_REAL;
    return STATUS_OK;
}

static enum status nested_take(struct value_scanner *scanner, struct json_value *value, unsigned depth,
                               struct error *error)
{
    struct cursor *cursor = &scanner->cursor;
    char first = cursor_peek(cursor);
    *value = (struct json_value){first == '['   ? VALUE_LIST
                                 : first == '{' ? VALUE_OBJECT
                                                : VALUE_STRING,
                                 {cursor->at, 0}};
    if (value->kind == VALUE_STRING)
        return first == '"' ? string_take(scanner, &value->text, error) : scalar_take(cursor, value, error);
    if (depth == DEPTH_LIMIT)
        return fail(error, STATUS_INVALID, "it is nested more than %d deep", DEPTH_LIMIT);
    cursor->at++;
    for (size_t count = 0;; count++) {
        struct json_value item;
        bool more;
        enum status status = separator_take(cursor, count, first == '[' ? ']' : '}', &more, error);
        if (status == STATUS_OK && more && first == '{')
            status = key_take(scanner, &item.text, error);
        if (status == STATUS_OK && more)
            status = nested_take(scanner, &item, depth + 1, error);
        if (status != STATUS_OK || !more)
            return status;
    }
}

enum status value_take(struct value_scanner *scanner, struct json_value *value, struct error *error)
{
    return nested_take(scanner, value, 0, error);
}
