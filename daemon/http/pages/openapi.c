/* The OpenAPI document: openapi_skeleton.json, filled in from the tables of routes and parameters. */
#include <ctype.h>

#include "daemon/count_of.h"
#include "daemon/formats/json/tree.h"
#include "daemon/http/pages/openapi_schemas.h"
#include "daemon/http/pages/pages.h"
#include "daemon/jobs/call/call.h"
#include "daemon/jobs/reply/document.h"

#define PATH_TEXT_SIZE 128

__asm__(".pushsection .rodata\n"
        "openapi_skeleton: .incbin \"daemon/http/pages/openapi_skeleton.json\"\n"
        ".byte 0\n"
        ".popsection");
extern const char openapi_skeleton[] __attribute__((visibility("hidden")));

/* The first that a route takes is its usual one. HEAD goes without saying. */
static const enum method described_methods[] = {METHOD_POST, METHOD_PUT, METHOD_GET, METHOD_DELETE};

struct sources {
    const json_t *schemas;
    const json_t *replies; /* Responses Objects, by the names that routes give */
    const json_t *files;   /* the media types of a body that is an operand: an "Array", or a table of "Records" */
};

/* ---- Operations ---- */

static enum scope route_scope(const struct route *route)
{
    return route->action ? route->action->scope : SCOPE_NONE;
}

static const char *route_job(const struct route *route)
{
    return route->action ? route->action->job : NULL;
}

static const char *wildcard_name(const struct route *route)
{
    return strstr(route->path, "/jobs/") ? "id" : "name";
}

static json_t *parameters_describe(const struct sources *sources, const struct route *route, bool has_body)
{
    json_t *list = openapi_query(sources->schemas, route_scope(route), !has_body);
    if (strchr(route->path, '*'))
        list = document_append(list, openapi_reference("parameters", wildcard_name(route)));
    if (strchr(route->path, '*') && strcmp(wildcard_name(route), "name") == 0) {
        list = document_append(list, openapi_reference("parameters", "If-Match"));
        if (!(route->methods & METHOD_GET))
            list = document_append(list, openapi_reference("parameters", "If-None-Match"));
    }
    if (route_job(route))
        list = document_append(list, openapi_reference("parameters", "Prefer"));
    return has_body ? document_append(list, openapi_reference("parameters", "Content-Encoding")) : list;
}

static json_t *body_describe(const struct sources *sources, enum scope scope)
{
    json_t *schema = openapi_object_schema(scope, NULL);
    const char *operand = scope & SCOPES_TABLE_INPUT ? "Records" : scope & SCOPES_SENDING ? "Array" : NULL;
    if (operand)
        schema = json_pack("{s:[o, o]}", "anyOf", schema, openapi_reference("schemas", operand));
    json_t *content = json_pack("{s:{s:o}}", output_content_type(OUTPUT_JSON), "schema", schema);
    if (operand)
        content = document_merge(content, json_deep_copy(json_object_get(sources->files, operand)));
    return json_pack("{s:o}", "content", content);
}

static json_t *responses_describe(const struct sources *sources, const struct route *route)
{
    json_t *responses = json_deep_copy(json_object_get(sources->replies, route->manual.reply));
    if (route_job(route))
        responses = openapi_set(responses, "202", openapi_reference("responses", "Accepted"));
    responses = openapi_set(responses, "4XX", openapi_reference("responses", "Refused"));
    return openapi_set(responses, "5XX", openapi_reference("responses", "Failed"));
}

static json_t *operation_describe(const struct sources *sources, const struct route *route, enum method method,
                                  json_t *id)
{
    bool has_body = method & (METHOD_POST | METHOD_PUT);
    json_t *operation = json_pack("{s:o, s:s, s:o, s:o}", "operationId", id, "summary", route->manual.summary,
                                  "parameters", parameters_describe(sources, route, has_body), //
                                  "responses", responses_describe(sources, route));
    if (has_body)
        operation = openapi_set(operation, "requestBody", body_describe(sources, route_scope(route)));
    return route->probe ? openapi_set(operation, "security", json_array()) : operation;
}

/* ---- Paths ---- */

static json_t *operations_describe(const struct sources *sources, const struct route *route)
{
    json_t *operations = json_object();
    for (size_t i = 0; i < COUNT_OF(described_methods); i++) {
        if (!(route->methods & described_methods[i]))
            continue;
        char method[METHODS_TEXT_SIZE];
        methods_format(described_methods[i], method);
        for (char *letter = method; *letter; letter++)
            *letter = (char)tolower(*letter);
        const char *name = route->manual.name;
        json_t *id = json_object_size(operations) == 0 ? json_string(name) : json_sprintf("%s_by_%s", name, method);
        operations = openapi_set(operations, method, operation_describe(sources, route, described_methods[i], id));
    }
    return operations;
}

static json_t *paths_describe(const struct sources *sources, const struct route *routes)
{
    json_t *paths = json_object();
    for (const struct route *route = routes; route->path; route++) {
        char path[PATH_TEXT_SIZE];
        const char *star = strchr(route->path, '*');
        if (star)
            snprintf(path, sizeof path, "%.*s{%s}%s", (int)(star - route->path), route->path, wildcard_name(route),
                     star + 1);
        const char *key = star ? path : route->path;
        json_t *earlier = json_object_get(paths, key);
        json_t *item = earlier ? json_incref(earlier) : json_object();
        paths = openapi_set(paths, key, document_merge(item, operations_describe(sources, route)));
    }
    return paths;
}

/* ---- The document ---- */

static json_t *batched_job_describe(const struct route *routes)
{
    json_t *kinds = json_array();
    for (const struct route *route = routes; route->path; route++)
        if (route_scope(route) & SCOPES_JOB)
            kinds = document_append(kinds, openapi_object_schema(route_scope(route), route_job(route)));
    return json_pack("{s:o}", "anyOf", kinds);
}

static bool skeleton_fill(json_t *document, const struct route *routes)
{
    json_t *schemas = json_object_get(json_object_get(document, "components"), "schemas");
    struct sources sources = {schemas, json_object_get(document, "x-replies"), json_object_get(document, "x-files")};
    return json_object_set_new(document, "paths", paths_describe(&sources, routes)) == 0 &&
           json_object_set_new(json_object_get(document, "info"), "version", json_string(GPUREDUCED_VERSION)) == 0 &&
           json_object_update_new(schemas, openapi_vocabulary()) == 0 &&
           json_object_set_new(schemas, "Csr", openapi_object_schema(SCOPE_CSR, NULL)) == 0 &&
           json_object_set_new(schemas, "BatchedJob", batched_job_describe(routes)) == 0 &&
           json_object_del(document, "x-replies") == 0 && json_object_del(document, "x-files") == 0;
}

enum status openapi_page(const struct server_context *server, const struct headers *headers, struct reply *reply,
                         struct error *error)
{
    (void)headers;
    json_t *document = json_tree_of(openapi_skeleton);
    if (!skeleton_fill(document, server->routes)) {
        json_decref(document);
        document = NULL;
    }
    return document_from_json(reply, document, error);
}
