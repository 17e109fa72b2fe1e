/* The table of functions, and those that work on each element. */
#ifndef DAEMON_QUERY_CHECK_FUNCTIONS_H
#define DAEMON_QUERY_CHECK_FUNCTIONS_H

#include "daemon/query/check/values/checker.h"

enum keyword { KEYWORD_AXIS, KEYWORD_DDOF, KEYWORD_WEIGHTS, KEYWORD_WINDOW, KEYWORD_MIN_COUNT, KEYWORD_COUNT };

/* A call whose arguments are as many as its function takes. */
struct arguments {
    const char *name;
    unsigned code;  /* from the function's row: an operation, an op, a dtype or a field */
    unsigned count; /* of positional ones, which `next` links */
    const struct syntax *first;
    const struct syntax *keywords[KEYWORD_COUNT]; /* NULL if not given */
};

struct value function_check(struct checker *checker, const struct syntax *syntax);

#endif
