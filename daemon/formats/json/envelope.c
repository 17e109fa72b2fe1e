#include "daemon/formats/json/envelope.h"

#include "daemon/formats/block.h"
#include "daemon/formats/json/tree.h"
#include "daemon/formats/mapped_text.h"
#include "daemon/formats/number/json_number.h"
#include "daemon/no_memory.h"

/* The most text that jansson gets at once, since it needs many times as much memory. */
#define VALUE_LIMIT ((size_t)256 << 10)
#define DEPTH_LIMIT 64

struct scanner {
    const char *origin;
    struct cursor cursor;
    struct error *error;
    struct envelope *envelope;
    member_visitor *visit; /* NULL to keep the members */
    void *context;
};

static enum status refuse(const struct scanner *scanner, const char *cause)
{
    size_t line = 1;
    const char *line_start = scanner->origin;
    uintptr_t window = 0;
    for (const char *at = scanner->origin; at < scanner->cursor.at; at++) {
        mapped_text_advance(&window, at);
        if (*at == '\n') {
            line++;
            line_start = at + 1;
        }
    }
    size_t column = (size_t)(scanner->cursor.at - line_start) + 1;
    if (scanner->cursor.at == scanner->cursor.end)
        cause = "it is cut off; send all of it, up to the closing }";
    return fail(scanner->error, STATUS_INVALID, "the JSON object is malformed at line %zu, column %zu: %s", line,
                column, cause);
}

static enum status scalar_take(struct scanner *scanner, json_t **value)
{
    size_t left = cursor_left(&scanner->cursor);
    json_error_t outcome;
    struct span text = {scanner->cursor.at, left < VALUE_LIMIT ? left : VALUE_LIMIT};
    enum status status = json_tree_parse(text, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, value, &outcome);
    if (status == STATUS_OK) {
        scanner->cursor.at += outcome.position;
        return STATUS_OK;
    }
    if (status == STATUS_OUT_OF_MEMORY)
        return refuse_memory_for("the JSON object", scanner->error);
    if (json_error_code(&outcome) == json_error_null_character)
        return refuse(scanner, "a string may not hold \\u0000");
    return refuse(scanner, (size_t)outcome.position >= VALUE_LIMIT ? "a parameter is too long" : outcome.text);
}

static bool is_plain(char letter)
{
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
}

/* From its opening quote. Takes nothing and gives NULL unless it is ASCII with no escape, and there is room. */
static const char *plain_string_take(struct cursor *cursor, struct envelope *envelope)
{
    char *word = envelope->words + envelope->words_size;
    const char *start = cursor->at + 1;
    size_t room = sizeof envelope->words - envelope->words_size, left = cursor_left(cursor) - 1;
    size_t most = room < left ? room : left, size = 0;
    for (; size < most && is_plain(start[size]); size++)
        word[size] = start[size];
    if (size == most || start[size] != '"')
        return NULL;
    word[size] = '\0';
    envelope->words_size += size + 1;
    cursor->at = start + size + 1;
    return word;
}

static enum status string_take(struct scanner *scanner, const char **string, json_t **holder)
{
    *string = plain_string_take(&scanner->cursor, scanner->envelope);
    if (*string)
        return STATUS_OK;
    enum status status = scalar_take(scanner, holder);
    *string = json_string_value(*holder);
    return status;
}

/* Moves over whole blocks with no bracket, brace or quote, which is nearly all of a long operand. */
static void numbers_skip(struct cursor *cursor, uintptr_t *window)
{
    for (; cursor_left(cursor) >= sizeof(block); cursor->at += sizeof(block)) {
        mapped_text_advance(window, cursor->at);
        block bytes = block_load(cursor->at);
        if (block_any((bytes == '[') | (bytes == ']') | (bytes == '{') | (bytes == '}') | (bytes == '"')))
            return;
    }
}

/* Moves from a string's opening quote to just past its closing one, or to the end. */
static void string_skip(struct cursor *cursor)
{
    for (cursor->at++; cursor->at < cursor->end;) {
        char letter = *cursor->at++;
        if (letter == '"')
            return;
        if (letter == '\\' && cursor->at < cursor->end)
            cursor->at++;
    }
}

/* Moves to the next bracket or brace outside a string, and gives it; NUL at the end. */
static char bracket_find(struct cursor *cursor, uintptr_t *window)
{
    numbers_skip(cursor, window);
    while (cursor->at < cursor->end) {
        char letter = *cursor->at;
        if (letter == '[' || letter == ']' || letter == '{' || letter == '}')
            return letter;
        if (letter == '"') {
            string_skip(cursor);
            numbers_skip(cursor, window);
        } else {
            cursor->at++;
        }
    }
    return '\0';
}

static enum status container_skip(struct scanner *scanner)
{
    char closers[DEPTH_LIMIT] = {0};
    unsigned depth = 0;
    uintptr_t window = 0;
    do {
        char bracket = bracket_find(&scanner->cursor, &window);
        if (bracket == '[' || bracket == '{') {
            if (depth == DEPTH_LIMIT)
                return refuse(scanner, "it is nested too deep; flatten it");
            closers[depth++] = bracket == '[' ? ']' : '}';
        } else if (depth == 0 || bracket != closers[--depth]) {
            return refuse(scanner,
                          closers[depth] == ']' ? "an array needs its ] first" : "an object needs its } first");
        }
        scanner->cursor.at++;
    } while (depth > 0);
    return STATUS_OK;
}

/* A number is whatever an operand may hold, which is more than jansson reads: NaN, infinities and all of u64. */
static enum status value_take(struct scanner *scanner, struct envelope_member *member)
{
    char first = cursor_peek(&scanner->cursor);
    if (first == '[' || first == '{')
        return container_skip(scanner);
    if (first == '"')
        return string_take(scanner, &member->string, &member->value);
    struct cursor rest = scanner->cursor;
    union wide number;
    if (cursor_done(&rest) || json_number_take(&rest, DTYPE_F64, &number) == NUMBER_MALFORMED)
        return scalar_take(scanner, &member->value);
    scanner->cursor = rest;
    return STATUS_OK;
}

static enum status member_take(struct scanner *scanner, struct envelope_member *member)
{
    struct cursor *cursor = &scanner->cursor;
    if (cursor_peek(cursor) != '"')
        return refuse(scanner, scanner->visit ? "a name in double quotes should come here"
                                              : "a parameter's name in double quotes should come here");
    enum status status = string_take(scanner, &member->name, &member->key);
    if (status != STATUS_OK)
        return status;
    if (!cursor_take(cursor, ':'))
        return refuse(scanner, "a colon should follow the name");

    cursor_done(cursor);
    member->text.start = cursor->at;
    status = value_take(scanner, member);
    member->text.size = (size_t)(cursor->at - member->text.start);
    return status;
}

static enum status members_take(struct scanner *scanner, struct envelope *envelope)
{
    if (!cursor_take(&scanner->cursor, '{'))
        return refuse(scanner, "it should start with {");
    if (cursor_take(&scanner->cursor, '}'))
        return STATUS_OK;
    do {
        if (envelope->count == ENVELOPE_MAX_MEMBERS)
            return refuse(scanner, "it has more members than any request has parameters; put values in an array");
        struct envelope_member *member = &envelope->members[envelope->count++];
        *member = (struct envelope_member){0};
        enum status status = member_take(scanner, member);
        if (status == STATUS_OK && scanner->visit) {
            status = scanner->visit(scanner->context, member, scanner->error);
            envelope_release(envelope);
            envelope->words_size = 0;
        }
        if (status != STATUS_OK)
            return status;
    } while (cursor_take(&scanner->cursor, ','));
    return cursor_take(&scanner->cursor, '}') ? STATUS_OK : refuse(scanner, "a comma or } should come here");
}

static enum status object_take(struct scanner *scanner)
{
    scanner->envelope->words_size = 0;
    scanner->envelope->count = 0;
    enum status status = members_take(scanner, scanner->envelope);
    if (status == STATUS_OK && !cursor_done(&scanner->cursor))
        status = refuse(scanner, "more follows its closing }; send one object");
    if (status != STATUS_OK)
        envelope_release(scanner->envelope);
    return status;
}

enum status envelope_parse(struct span text, struct envelope *envelope, struct error *error)
{
    return object_take(&(struct scanner){text.start, cursor_over(text), error, envelope, NULL, NULL});
}

enum status envelope_visit(struct span text, member_visitor *visit, void *context, struct error *error)
{
    struct envelope envelope;
    return object_take(&(struct scanner){text.start, cursor_over(text), error, &envelope, visit, context});
}

enum status envelope_load(struct envelope_member *member, struct error *error)
{
    if (member->value)
        return STATUS_OK;
    if (member->text.size > VALUE_LIMIT)
        return fail(error, STATUS_INVALID, "%.80s is %zu bytes long, and only an operand may be over %zu; shorten it",
                    member->name, member->text.size, VALUE_LIMIT);
    json_error_t outcome;
    enum status status = json_tree_parse(member->text, JSON_REJECT_DUPLICATES, &member->value, &outcome);
    if (status == STATUS_OK)
        return STATUS_OK;
    if (status == STATUS_OUT_OF_MEMORY)
        return refuse_memory_for("the JSON object", error);
    return fail(error, STATUS_INVALID, "%.80s is not valid JSON: %s", member->name, outcome.text);
}

struct items items_open(struct span array)
{
    return (struct items){.cursor = {array.start + 1, array.start + array.size - 1}};
}

enum status items_take_object(struct items *items, const char *name, struct span *object, struct error *error)
{
    struct cursor *cursor = &items->cursor;
    *object = (struct span){0};
    if (cursor_done(cursor))
        return STATUS_OK;
    if (items->count > 0 && !cursor_take(cursor, ','))
        return fail(error, STATUS_INVALID, "a comma or ] should follow %s[%zu]", name, items->count - 1);
    if (cursor_peek(cursor) != '{')
        return fail(error, STATUS_INVALID, "%s[%zu] must be a JSON object", name, items->count);
    struct scanner scanner = {.origin = cursor->at, .cursor = *cursor, .error = error};
    enum status status = container_skip(&scanner);
    *object = (struct span){cursor->at, (size_t)(scanner.cursor.at - cursor->at)};
    *cursor = scanner.cursor;
    items->count++;
    return status;
}

void envelope_release(struct envelope *envelope)
{
    for (size_t i = 0; i < envelope->count; i++) {
        json_decref(envelope->members[i].key);
        json_decref(envelope->members[i].value);
    }
    envelope->count = 0;
}
