#include "tests/unit/fixture.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/formats/json/envelope.h"

static void parse(const char *text, struct envelope *envelope)
{
    struct error error;
    assert_ok(envelope_parse((struct span){text, strlen(text)}, envelope, &error), &error);
}

static void assert_member(const struct envelope_member *member, const char *name, const char *text)
{
    assert_string_equal(member->name, name);
    assert_int_equal(member->text.size, strlen(text));
    assert_memory_equal(member->text.start, text, strlen(text));
}

static void assert_malformed(const char *text, size_t size, const char *mention)
{
    struct span span = span_alone(text, size);
    struct envelope envelope;
    struct error error;
    assert_refused(envelope_parse(span, &envelope, &error), &error, STATUS_INVALID, mention);
    assert_int_equal(envelope.count, 0);
    span_free(span);
}

/* `count` of `filler` between `opening` and `closing`. */
static char *padded(const char *opening, const char *filler, size_t count, const char *closing)
{
    char *text = malloc(strlen(opening) + count * strlen(filler) + strlen(closing) + 1);
    assert_non_null(text);
    char *at = stpcpy(text, opening);
    for (size_t i = 0; i < count; i++)
        at = stpcpy(at, filler);
    stpcpy(at, closing);
    return text;
}

static void scalars_are_decoded_and_arrays_stay_text(void **state)
{
    (void)state;
    struct envelope envelope;
    parse("\n{\"data\" : [[NaN], [18446744073709551615]] ,\"\\u006fp\":\"sum\", \"ddof\":1,\"reverse\":true}\r\n",
          &envelope);
    assert_int_equal(envelope.count, 4);
    assert_member(&envelope.members[0], "data", "[[NaN], [18446744073709551615]]");
    assert_null(envelope.members[0].value);
    assert_member(&envelope.members[1], "op", "\"sum\"");
    assert_string_equal(envelope.members[1].string, "sum");
    assert_member(&envelope.members[2], "ddof", "1");
    assert_null(envelope.members[2].string);
    assert_member(&envelope.members[3], "reverse", "true");
    envelope_release(&envelope);

    parse("{ }", &envelope);
    assert_int_equal(envelope.count, 0);
}

static void a_repeated_key_appears_twice(void **state)
{
    (void)state;
    struct envelope envelope;
    parse("{\"op\":\"min\",\"op\":\"max\"}", &envelope);
    assert_int_equal(envelope.count, 2);
    assert_member(&envelope.members[0], "op", "\"min\"");
    assert_member(&envelope.members[1], "op", "\"max\"");
    envelope_release(&envelope);
}

static void brackets_in_strings_do_not_count(void **state)
{
    (void)state;
    struct envelope envelope;
    parse("{\"op\":[\"]\\\"}\",\"\\\\\"],\"matrix\":{\"shape\":[1,1]}}", &envelope);
    assert_member(&envelope.members[1], "matrix", "{\"shape\":[1,1]}");
    struct error error;
    assert_ok(envelope_load(&envelope.members[0], &error), &error);
    assert_string_equal(json_string_value(json_array_get(envelope.members[0].value, 0)), "]\"}");
    envelope_release(&envelope);
}

static void an_array_may_end_anywhere_in_a_block(void **state)
{
    (void)state;
    for (size_t count = 0; count < 50; count++) {
        char *text = padded("{\"data\":[", "1", count, "],\"op\":\"count_nonzero\"}");
        struct envelope envelope;
        parse(text, &envelope);
        assert_int_equal(envelope.count, 2);
        assert_int_equal(envelope.members[0].text.size, count + 2);
        envelope_release(&envelope);
        free(text);
    }
}

static void strings_of_every_length_are_whole(void **state)
{
    (void)state;
    struct envelope envelope;
    for (size_t count = 0; count < 2 * sizeof envelope.words; count++) {
        char *text = padded("{\"path\":\"", "p", count, "\",\"op\":\"sum\",\"column\":\"a\\tb\"}");
        parse(text, &envelope);
        assert_int_equal(strlen(envelope.members[0].string), count);
        assert_string_equal(envelope.members[1].name, "op");
        assert_string_equal(envelope.members[1].string, "sum");
        assert_string_equal(envelope.members[2].string, "a\tb");
        envelope_release(&envelope);
        free(text);
    }
}

static void errors_give_their_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{op:\"sum\"}", "line 1, column 2: a parameter's name in double quotes"},
        {"{\"op\":\"sum\",\n }", "line 2, column 2"},
        {"{\"op\" \"sum\"}", "colon"},
        {"{\"op\":sum}", "near 'sum'"},
        {"{\"op\":\"sum\" \"data\":[1]}", "column 13: a comma or }"},
        {"{\"data\":[1,2}", "an array needs its ]"},
        {"{\"data\":[1,2", "cut off"},
        {"{\"op\\u0000x\":1}", "may not hold"},
        {"{\"op\":\"\xff\"}", "0xff"},
        {"{} {}", "send one object"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_malformed(cases[i][0], strlen(cases[i][0]), cases[i][1]);
}

static void every_cut_is_refused(void **state)
{
    (void)state;
    const char *whole = "{\"op\": [\"s\\\\um\"], \"data\": [1, 2, 3, 4, 5, 6, 7, 8, 9], \"ddof\": 12}";
    for (size_t size = 0; size < strlen(whole); size++)
        assert_malformed(whole, size, "line 1");
}

static void only_operands_may_be_large(void **state)
{
    (void)state;
    char *texts[] = {padded("{\"op\":\"", "s", 300000, "\"}"), padded("{", "\"a\":1,", 64, "\"a\":1}"),
                     padded("{\"data\":", "[", 100000, ""), padded("{\"op\":[", "1,", 200000, "1]}")};
    assert_malformed(texts[0], strlen(texts[0]), "too long");
    assert_malformed(texts[1], strlen(texts[1]), "more members");
    assert_malformed(texts[2], strlen(texts[2]), "too deep");

    struct envelope envelope;
    struct error error;
    parse(texts[3], &envelope);
    assert_refused(envelope_load(&envelope.members[0], &error), &error, STATUS_INVALID, "op is 400003 bytes long");
    envelope_release(&envelope);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_are_decoded_and_arrays_stay_text),
        cmocka_unit_test(a_repeated_key_appears_twice),
        cmocka_unit_test(brackets_in_strings_do_not_count),
        cmocka_unit_test(an_array_may_end_anywhere_in_a_block),
        cmocka_unit_test(strings_of_every_length_are_whole),
        cmocka_unit_test(errors_give_their_place),
        cmocka_unit_test(every_cut_is_refused),
        cmocka_unit_test(only_operands_may_be_large),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
