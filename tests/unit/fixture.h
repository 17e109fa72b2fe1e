/* What the unit tests share: an engine on the CPU, and ways to look at arrays and errors. */
#ifndef TESTS_UNIT_FIXTURE_H
#define TESTS_UNIT_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* After the above, so that cmocka's fail gives way to the product's. */
#include <cmocka.h>
#undef fail

#include "daemon/count_of.h"
#include "daemon/formats/options.h"
#include "daemon/formats/span.h"

/* The test's state is an engine, which must hold as much memory after the test as before it. */
#define engine_test(test) cmocka_unit_test_setup_teardown(test, fixture_open, fixture_close)

int fixture_open(void **state);
int fixture_close(void **state);

/* NULL if the devices are GPU 0 and there is none. Any other failure is the test's. */
struct engine *engine_open_if_present(const struct engine_options *options);

/* Fails the test if a rank still holds memory. */
void engine_close_empty(struct engine *engine);

/* A copy on the heap with no NUL behind it, so that a sanitizer sees any read past its end. */
struct span span_alone(const void *bytes, size_t size);
void span_free(struct span span);

void assert_ok(enum status status, const struct error *error);
void assert_refused(enum status status, const struct error *error, enum status expected, const char *mention);

/* Compares bit for bit, then releases the array. `shape` is written like "[2,3]". */
void assert_array(struct shaped_array *actual, enum dtype dtype, const char *shape, const void *values);

#endif
