#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* The product has its own. */

#include <jansson.h>
#include <string.h>

#include "daemon/http/request/routes.h"
#include "daemon/http/server/headers.h"
#include "daemon/http/server/unescape.h"
#include "daemon/jobs/reply/problem.h"

static struct error error;

static void assert_unescapes(const char *text, const char *expected)
{
    char copy[64];
    stpcpy(copy, text);
    assert_int_equal(url_unescape(copy), strlen(expected));
    assert_string_equal(copy, expected);
}

static void an_exponent_keeps_its_plus_and_a_nul_cuts_nothing(void **state)
{
    (void)state;
    assert_unescapes("1e 5", "1e+5");
    assert_unescapes("[1.5E 3, true 2]", "[1.5E+3, true 2]");
    assert_unescapes("1e%205", "1e 5");
    assert_unescapes("sum%2Cmax", "sum,max");
    assert_unescapes("name%00tail", "name%00tail");
}

static enum output accepted(const char *accept)
{
    return headers_accepted_output(&(struct headers){.accept = accept});
}

static void accept_picks_npy_only_when_it_is_preferred(void **state)
{
    (void)state;
    assert_int_equal(accepted("application/x-npy"), OUTPUT_NPY);
    assert_int_equal(accepted("*/*;q=0.1, Application/X-NPY"), OUTPUT_NPY);
    assert_int_equal(accepted("application/json; q=0.5,application/x-npy ;v=1; q=0.9"), OUTPUT_NPY);
    assert_int_equal(accepted("application/x-npy;q=0.5, application/json"), OUTPUT_JSON);
    assert_int_equal(accepted("application/x-npy;q=0"), OUTPUT_JSON);
    assert_int_equal(accepted("application/x-npyz, ;, */*"), OUTPUT_JSON);
}

static bool prefers_async(const char *preferences)
{
    struct headers headers = {0};
    headers_add(&headers, "Prefer", "return=minimal");
    headers_add(&headers, "prefer", preferences);
    return headers.prefers_async;
}

static void respond_async_is_found_among_other_preferences(void **state)
{
    (void)state;
    assert_true(prefers_async("respond-async"));
    assert_true(prefers_async("wait=10, Respond-Async ;why"));
    assert_false(prefers_async("respond-asynchronously, respond, wait=respond-async"));
    assert_false(prefers_async(""));
}

static enum status frame(const char *name, const char *value, uint64_t *length)
{
    struct headers headers = {0};
    headers_add(&headers, "content-length", "5");
    headers_add(&headers, name, value);
    return headers_frame(&headers, length, &error);
}

static void a_body_is_framed_one_way_only(void **state)
{
    (void)state;
    uint64_t length;
    assert_int_equal(frame("Content-Length", "5", &length), STATUS_OK);
    assert_int_equal(length, 5);
    assert_int_equal(frame("Content-Length", "6", &length), STATUS_INVALID);
    assert_int_equal(frame("Transfer-Encoding", "chunked", &length), STATUS_INVALID);
    assert_int_equal(headers_frame(&(struct headers){.transfer_encoding = "gzip"}, &length, &error), STATUS_INVALID);
    assert_int_equal(headers_frame(&(struct headers){.content_length = "-5"}, &length, &error), STATUS_INVALID);
}

static void a_wrong_method_learns_the_right_ones(void **state)
{
    (void)state;
    struct route_match match;
    char allowed[METHODS_TEXT_SIZE];
    assert_int_equal(route_find("POST", "/v1/arrays/a", &match, &error), STATUS_METHOD_NOT_ALLOWED);
    methods_format(match.allowed, allowed);
    assert_string_equal(allowed, "GET, HEAD, PUT, DELETE");
    assert_int_equal(route_find("GET", "/v1/arrays/a/b", &match, &error), STATUS_NOT_FOUND);
    assert_int_equal(route_find("GET", "/v1/arr", &match, &error), STATUS_NOT_FOUND);
}

static void assert_detail_becomes(const char *detail, const char *expected)
{
    struct problem problem;
    error_set(&error, STATUS_INVALID, "%s", detail);
    problem_make(&error, &problem);
    json_t *object = json_loadb(problem.text, problem.size, 0, NULL);
    assert_non_null(object);
    assert_string_equal(json_string_value(json_object_get(object, "detail")), expected);
    json_decref(object);
}

static void a_problem_is_json_whatever_it_quotes(void **state)
{
    (void)state;
    assert_detail_becomes("\"\\\n\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80", "\"\\\n\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80");
    assert_detail_becomes("\xff \xc0\x80 \xed\xa0\x80", "\\xff \\xc0\\x80 \\xed\\xa0\\x80");
    assert_detail_becomes("\xf4\x90\x80\x80 \xe2\x82", "\\xf4\\x90\\x80\\x80 \\xe2\\x82");

    char controls[sizeof error.detail] = {0};
    memset(controls, 1, sizeof controls - 1);
    assert_detail_becomes(controls, controls);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exponent_keeps_its_plus_and_a_nul_cuts_nothing),
        cmocka_unit_test(accept_picks_npy_only_when_it_is_preferred),
        cmocka_unit_test(respond_async_is_found_among_other_preferences),
        cmocka_unit_test(a_body_is_framed_one_way_only),
        cmocka_unit_test(a_wrong_method_learns_the_right_ones),
        cmocka_unit_test(a_problem_is_json_whatever_it_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
