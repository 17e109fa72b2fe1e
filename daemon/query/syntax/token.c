#include "daemon/query/syntax/token.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/count_of.h"
#include "daemon/formats/chars.h"
#include "daemon/formats/cursor.h"
#include "daemon/formats/utf8.h"

struct spelled {
    enum token_kind kind;
    const char *spelling;
};

#define X(constant, spelling) {constant, spelling},
static const struct spelled signs[] = {TOKEN_SIGNS(X)}, keywords[] = {TOKEN_KEYWORDS(X)};
#undef X

static const struct {
    const char *spelling;
    struct scalar scalar;
} named_values[] = {
    {"true", {DTYPE_BOOL, .value.integer = 1}}, {"True", {DTYPE_BOOL, .value.integer = 1}},
    {"false", {DTYPE_BOOL, .null = false}},     {"False", {DTYPE_BOOL, .null = false}},
    {"null", {DTYPE_BOOL, .null = true}},       {"None", {DTYPE_BOOL, .null = true}},
    {"nan", {DTYPE_F64, .value.real = NAN}},    {"inf", {DTYPE_F64, .value.real = INFINITY}},
};

/* What people bring from other languages, and from word processors. */
static const struct {
    const char *spelling, *advice;
} foreign_signs[] = {
    {"&", "write \"and\""},
    {"|", "write \"or\""},
    {"~", "write \"not\""},
    {"<>", "write !="},
    {"^", "write ** for a power"},
    {"@", "write a stored array's name alone"},
    {"\u2018", "put text in straight quotes"},
    {"\u2019", "put text in straight quotes"},
    {"\u201c", "put text in straight quotes"},
    {"\u201d", "put text in straight quotes"},
    {"\u2212", "write - for a minus"},
    {"\u00a0", "write a plain space in place of this no-break space"},
};

struct lexer {
    struct token *token;
    struct span rest; /* from the token's start */
    struct arena *arena;
    struct error *error;
};

static const char *foreign_advice(struct span text, size_t *size)
{
    for (size_t i = 0; i < COUNT_OF(foreign_signs); i++)
        if (*text.start == *foreign_signs[i].spelling && span_starts_with(text, foreign_signs[i].spelling)) {
            *size = strlen(foreign_signs[i].spelling);
            return foreign_signs[i].advice;
        }
    return NULL;
}

static bool starts_with_letter(struct span text)
{
    size_t size;
    unsigned char first = text.size > 0 ? (unsigned char)*text.start : 0;
    return first < 0x80 ? isalnum(first) || first == '_' : !foreign_advice(text, &size);
}

static size_t word_size(struct span text)
{
    size_t size = 0;
    while (starts_with_letter(span_after(text, size)))
        size++;
    return size;
}

static char *string_begin(const struct lexer *lexer)
{
    char *string = arena_take(lexer->arena, lexer->token->place.text.size + 1, lexer->error);
    lexer->token->string = (struct span){string, 0};
    return string;
}

static bool word_take(const struct lexer *lexer)
{
    struct token *token = lexer->token;
    token->place.text.size = word_size(lexer->rest);
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (span_is(token->place.text, keywords[i].spelling)) {
            token->kind = keywords[i].kind;
            return true;
        }
    for (size_t i = 0; i < COUNT_OF(named_values); i++)
        if (span_is(token->place.text, named_values[i].spelling)) {
            token->kind = TOKEN_SCALAR;
            token->scalar = named_values[i].scalar;
            return true;
        }
    char *name = string_begin(lexer);
    token->kind = TOKEN_NAME;
    token->string.size = token->place.text.size;
    return name && memcpy(name, token->place.text.start, token->string.size);
}

/* ---- Numbers ---- */

/* All that looks like part of the number, so that 5min is one wrong token. */
static size_t number_size(struct span text)
{
    size_t size = 1;
    for (; size < text.size; size++) {
        char letter = text.start[size];
        bool signs_exponent =
            (letter == '+' || letter == '-') && tolower(text.start[size - 1]) == 'e' && !span_starts_with(text, "0x");
        if (!signs_exponent && letter != '.' && !starts_with_letter(span_after(text, size)))
            break;
    }
    return size;
}

/* Leaves out each underscore that stands between digits. */
static struct span digits_copy(struct span written, char *digits)
{
    size_t size = 0;
    for (size_t i = 0; i < written.size; i++)
        if (written.start[i] != '_' || i + 1 == written.size || !is_digit(written.start[i - 1]) ||
            !is_digit(written.start[i + 1]))
            digits[size++] = written.start[i];
    return (struct span){digits, size};
}

static bool integer_take(const struct lexer *lexer, struct span digits, unsigned base)
{
    struct token *token = lexer->token;
    uint64_t value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int digit = is_digit(digits.start[i]) ? digits.start[i] - '0' : tolower(digits.start[i]) - 'a' + 10;
        if (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit, &value))
            return place_refuse(token->place, lexer->error, "%.*s does not fit 64 bits; for a float, end it in .0",
                                QUOTED(token->place.text));
    }
    /* As in Python. Such a number is most often a date or a code that has lost its quotes. */
    if (base == 10 && *digits.start == '0' && value != 0)
        return place_refuse(token->place, lexer->error,
                            "%.*s has a leading zero; leave that out, or put text and dates in quotes",
                            QUOTED(token->place.text));
    token->scalar = (struct scalar){value > INT64_MAX ? DTYPE_U64 : DTYPE_I64, .value.natural = value};
    return true;
}

static bool number_take(const struct lexer *lexer)
{
    struct token *token = lexer->token;
    token->kind = TOKEN_SCALAR;
    token->place.text.size = number_size(lexer->rest);
    char *room = string_begin(lexer);
    if (!room)
        return false;
    struct span digits = digits_copy(token->place.text, room), written = token->place.text;
    if (span_has_only(digits, "0123456789"))
        return integer_take(lexer, digits, 10);
    if (digits.size > 2 && span_starts_with(digits, "0x") &&
        span_has_only(span_after(digits, 2), "0123456789abcdefABCDEF"))
        return integer_take(lexer, span_after(digits, 2), 16);

    double real;
    if (chars_read_double(room, room + digits.size, &real) != room + digits.size)
        return tolower(room[digits.size - 1]) == 'e'
                   ? place_refuse(token->place, lexer->error, "%.*s lacks its exponent; " LOST_PLUS_HINT,
                                  QUOTED(written))
                   : place_refuse(token->place, lexer->error,
                                  "%.*s is not a number; put text in quotes, and such a name in backticks",
                                  QUOTED(written));
    if (isnan(real))
        return place_refuse(token->place, lexer->error, "%.*s is beyond the range of f64; write inf or 0",
                            QUOTED(written));
    token->scalar = (struct scalar){DTYPE_F64, .value.real = real};
    return true;
}

/* ---- Quotations ---- */

/* With both marks, or 0 if it never ends. A backtick is escaped by another, and a quote by a backslash. */
static size_t quotation_size(struct span text)
{
    char mark = *text.start;
    for (size_t at = 1; at < text.size; at++) {
        if (mark == '`' ? span_starts_with(span_after(text, at), "``") : text.start[at] == '\\')
            at++;
        else if (text.start[at] == mark)
            return at + 1;
    }
    return 0;
}

/* From just after a backslash. As in Python, one that starts no escape stands for itself. NULL for a wrong code. */
static char *escape_take(struct cursor *cursor, char *at)
{
    static const char letters[] = "\\'\"nrt", meanings[] = "\\'\"\n\r\t";
    const char *letter = memchr(letters, *cursor->at, sizeof letters - 1);
    size_t length = *cursor->at == 'x' ? 2 : *cursor->at == 'u' ? 4 : *cursor->at == 'U' ? 8 : 0;
    if (length == 0) {
        cursor->at += letter != NULL;
        *at = letter ? meanings[letter - letters] : '\\';
        return at + 1;
    }
    char digits[9] = {0};
    if (cursor_left(cursor) <= length ||
        strspn(memcpy(digits, cursor->at + 1, length), "0123456789abcdefABCDEF") != length)
        return NULL;
    cursor->at += length + 1;
    unsigned long point = strtoul(digits, NULL, 16);
    return point > 0x10ffff || (point >= 0xd800 && point < 0xe000) ? NULL : utf8_write(at, (uint32_t)point);
}

static bool quotation_take(const struct lexer *lexer)
{
    struct token *token = lexer->token;
    char mark = *lexer->rest.start;
    token->kind = mark == '`' ? TOKEN_NAME : TOKEN_TEXT;
    token->place.text.size = quotation_size(lexer->rest);
    if (token->place.text.size == 0)
        return place_refuse(token->place, lexer->error, "this %c is never closed", mark);
    char *at = string_begin(lexer);
    if (!at)
        return false;
    struct cursor cursor = {lexer->rest.start + 1, lexer->rest.start + token->place.text.size - 1};
    while (cursor.at < cursor.end) {
        char letter = *cursor.at++;
        cursor.at += mark == '`' && letter == '`';
        if (mark == '`' || letter != '\\')
            *at++ = letter;
        else if (!(at = escape_take(&cursor, at)))
            return place_refuse(token->place, lexer->error,
                                "this text has an escape that is no character; for a backslash, write two");
    }
    token->string.size = (size_t)(at - token->string.start);
    return true;
}

/* ---- Signs ---- */

static bool sign_take(const struct lexer *lexer)
{
    struct token *token = lexer->token;
    const char *advice = foreign_advice(lexer->rest, &token->place.text.size);
    for (size_t i = 0; !advice && i < COUNT_OF(signs); i++)
        if (*lexer->rest.start == *signs[i].spelling && span_starts_with(lexer->rest, signs[i].spelling)) {
            token->kind = signs[i].kind;
            token->place.text.size = strlen(signs[i].spelling);
            return true;
        }
    if (!advice) {
        token->place.text.size = 1;
        advice = *lexer->rest.start == '!'   ? "write \"not\""
                 : *lexer->rest.start == '.' ? "call a function as in sum(x), and put a name with a point in backticks"
                                             : "put text in quotes, and a name that has it in backticks";
    }
    return place_refuse(token->place, lexer->error, "%.*s is not an operator; %s", QUOTED(token->place.text), advice);
}

bool token_advance(struct token *token, struct arena *arena, struct error *error)
{
    const struct clause *clause = token->place.clause;
    struct cursor cursor = {token->place.text.start + token->place.text.size, clause->text.start + clause->text.size};
    bool done = cursor_done(&cursor);
    *token = (struct token){TOKEN_END, {clause, {cursor.at, 0}}, {0}, {0}};
    if (done)
        return true;
    struct lexer lexer = {token, {cursor.at, cursor_left(&cursor)}, arena, error};
    char first = *cursor.at;
    if (is_digit(first) || (first == '.' && lexer.rest.size > 1 && is_digit(cursor.at[1])))
        return number_take(&lexer);
    if (first == '\'' || first == '"' || first == '`')
        return quotation_take(&lexer);
    return starts_with_letter(lexer.rest) ? word_take(&lexer) : sign_take(&lexer);
}
