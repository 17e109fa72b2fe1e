/* Sends a query and a body through a call, as a connection does, up to the point where the job would run. */
#ifndef TESTS_FUZZ_REQUEST_H
#define TESTS_FUZZ_REQUEST_H

#include "daemon/formats/codec/coding.h"
#include "daemon/jobs/call/call.h"

#define CUTS_NONE 0
#define CUTS_EVERYWHERE 1

struct request {
    const struct action *action;
    const char *format; /* given before the query; may be NULL */
    struct span query, body;
    const struct coding *coding; /* NULL for a body that is not compressed */
    bool length_unknown;
    bool may_fail_inside; /* STATUS_INTERNAL is a proper refusal. */
    uint64_t cuts;        /* one of the two above, or a seed for the sizes of the chunks */
};

struct outcome {
    enum status status;
    uint64_t digest; /* of the dtypes, shapes and values that were read; 0 after a refusal */
};

/* One CPU rank with little memory, and a store. */
const struct resources *resources_get(void);

/* An input's first line is the query, and the rest is the body. */
struct request request_from(struct span input, const struct action *action, const char *format);

/* Checks that a refusal makes a problem that can be sent, and that all memory on the rank comes back. */
struct outcome request_send(const struct request *request);

/* `query` is decoded in place, and the parameters then point into it. */
enum status query_add(char *query, struct parameters *parameters, struct error *error);

void refusal_check(enum status status, const struct error *error);

uint64_t digest_add(uint64_t digest, const void *bytes, size_t size);

#endif
