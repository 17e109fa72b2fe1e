/* The distinct texts of a string column, on the host. A text's code is its place in the order of first appearance.
 * Texts are UTF-8, may hold NULs, and need not all be used by a row. */
#ifndef DAEMON_FORMATS_TABLE_DICTIONARY_H
#define DAEMON_FORMATS_TABLE_DICTIONARY_H

#include "daemon/formats/span.h"
#include "kernels/engine.h"

/* The dtype of a column of codes. */
#define DTYPE_CODE DTYPE_I32

/* Reference-counted. Only its maker may add to it, and only until a second thread or a table sees it. */
struct dictionary;

enum status dictionary_create(struct dictionary **created, struct error *error);

/* A new one that starts with the same texts. Extending the latest again and again copies none of them. */
enum status dictionary_extend(struct dictionary *dictionary, struct dictionary **longer, struct error *error);

/* The text's code, which is new if the text is. Refuses a text that is not UTF-8. */
enum status dictionary_add(struct dictionary *dictionary, struct span text, int32_t *code, struct error *error);

struct dictionary *dictionary_retain(struct dictionary *dictionary);
void dictionary_release(struct dictionary *dictionary); /* NULL is fine. */

uint32_t dictionary_count(const struct dictionary *dictionary);

/* Valid until the dictionary is added to or released. */
struct span dictionary_text(const struct dictionary *dictionary, int32_t code);

/* -1 if it has no such text. */
int32_t dictionary_find(const struct dictionary *dictionary, struct span text);

/* The same for many, which waits less for memory. */
void dictionary_find_many(const struct dictionary *dictionary, const struct span *texts, size_t count, int32_t *codes);

/* All the texts end to end: that of a code runs from offsets[code] to offsets[code + 1]. */
struct dictionary_texts {
    const char *bytes;
    const uint64_t *offsets;
};

struct dictionary_texts dictionary_texts(const struct dictionary *dictionary);

/* The texts sorted by their bytes: each code's rank, and each rank's code. */
struct dictionary_order {
    const int32_t *ranks, *codes;
};

/* Sorts on the first call, after which nothing may be added. The order is valid until the dictionary is released. */
enum status dictionary_sort(struct dictionary *dictionary, struct dictionary_order *order, struct error *error);

/* How many texts sort before this one. */
uint32_t dictionary_count_below(const struct dictionary *dictionary, struct dictionary_order order, struct span text);

/* The host memory that it takes. */
uint64_t dictionary_held(const struct dictionary *dictionary);

/* Has that count against memory-limit, until it grows. Pins are as an array's, for one that has been charged. */
enum status dictionary_charge(struct dictionary *dictionary, struct engine *engine, struct error *error);
void dictionary_discharge(struct dictionary *dictionary);
uint64_t dictionary_charged_bytes(const struct dictionary *dictionary);
void dictionary_pin(struct dictionary *dictionary);
void dictionary_unpin(struct dictionary *dictionary);

#endif
