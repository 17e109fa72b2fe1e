/* The web page: the files of daemon/http/web as one document. The scripts share one scope, and run in this order. */
#include <gnutls/crypto.h>
#include <string.h>

#include "daemon/http/pages/pages.h"
#include "daemon/jobs/reply/document.h"
#include "daemon/no_memory.h"

#define WEB_FILE(name) ".incbin \"daemon/http/web/" name "\"\n"

/* clang-format off */
__asm__(".pushsection .rodata\n"
        "web_markup: " WEB_FILE("index.html") ".byte 0\n"
        "web_style: " WEB_FILE("style.css") ".byte 0\n"
        "web_script: " WEB_FILE("elements.js") WEB_FILE("requests.js") WEB_FILE("charts.js") WEB_FILE("views.js")
                       WEB_FILE("query.js") WEB_FILE("stored.js") WEB_FILE("upload.js") WEB_FILE("status.js") ".byte 0\n"
        ".popsection");
/* clang-format on */
__attribute__((visibility("hidden"))) extern const char web_markup[], web_style[], web_script[];

/* Only the page's own style and script apply. It calls no other origin, and no string can become markup in it. */
#define POLICY                                                                                                   \
    "default-src 'none'; script-src 'sha256-%.*s'; style-src 'sha256-%.*s'; connect-src 'self'; img-src data:; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "          \
    "trusted-types 'none'"

#define SHA256_BYTES 32

static bool digest_encode(const char *text, gnutls_datum_t *base64)
{
    unsigned char digest[SHA256_BYTES];
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), digest) == 0 &&
           gnutls_base64_encode2(&(gnutls_datum_t){digest, sizeof digest}, base64) == 0;
}

/* NULL if the host has no memory. */
static char *policy_make(void)
{
    gnutls_datum_t script = {0}, style = {0};
    char *policy;
    bool made = digest_encode(web_script, &script) && digest_encode(web_style, &style) &&
                asprintf(&policy, POLICY, (int)script.size, script.data, (int)style.size, style.data) >= 0;
    gnutls_free(script.data);
    gnutls_free(style.data);
    return made ? policy : NULL;
}

static void web_print(FILE *stream, const void *unused)
{
    (void)unused;
    const char *head_end = strstr(web_markup, "</head>");
    fprintf(stream, "%.*s<style>%s</style>\n<script type=\"module\">%s</script>\n%s", (int)(head_end - web_markup),
            web_markup, web_style, web_script, head_end);
}

enum status web_page(const struct server_context *server, const struct headers *headers, struct reply *reply,
                     struct error *error)
{
    (void)server, (void)headers;
    if (!(reply->policy = policy_make()))
        return refuse_memory_for("the reply", error);
    return document_print(reply, "text/html; charset=utf-8", web_print, NULL, error);
}
