/* A dictionary is the first texts of a pool, which only grows and never moves. So one that extends another adds to the
 * same pool while the other's readers go on. When the pool is full, or has been added to by someone else, it moves to a
 * copy. */
#include "daemon/formats/table/dictionary.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>

#include "daemon/formats/utf8.h"
#include "daemon/no_memory.h"
#include "kernels/held_bytes.h"

#define LEAST_TEXTS 16
#define LEAST_BYTES 256
#define MAX_TEXTS ((uint32_t)1 << 31)

struct pool {
    _Atomic uint64_t references;
    _Atomic uint32_t count; /* Whoever raises it writes that text. */
    uint32_t capacity;      /* a power of two */
    uint64_t byte_capacity;
    _Atomic(struct array *) charge;
    uint64_t *offsets;
    char *bytes;
    /* A hash table of twice the capacity, probed in order: 0, or a hash above its code plus 1. The offsets and the
     * bytes follow. */
    _Atomic uint64_t slots[];
};

/* Of a dictionary's first `count` texts. */
struct order {
    _Atomic uint64_t references;
    uint32_t count;
    int32_t ranks[]; /* and then as many codes */
};

struct dictionary {
    _Atomic uint64_t references;
    struct pool *pool;
    uint32_t count;
    pthread_mutex_t order_lock;
    struct order *order; /* NULL, or perhaps that of a shorter dictionary */
};

/* ---- Hashes ---- */

/* Secret, so that no file can be made whose texts all collide. */
static uint64_t keys[2] = {0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f};

__attribute__((constructor)) static void keys_draw(void)
{
    (void)!getrandom(keys, sizeof keys, GRND_NONBLOCK);
}

static uint64_t mix(uint64_t left, uint64_t right)
{
    unsigned __int128 product = (unsigned __int128)(left ^ keys[0]) * (right ^ keys[1]);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t word_load(const char *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

/* The last bytes are read in two words that may overlap. */
static uint32_t text_hash(struct span text)
{
    uint64_t hash = 0, first = 0, last = 0, size = text.size;
    for (; text.size > 16; text = span_after(text, 16))
        hash = mix(word_load(text.start, 8), word_load(text.start + 8, 8) ^ hash);
    const char *end = text.start + text.size;
    if (text.size >= 8)
        first = word_load(text.start, 8), last = word_load(end - 8, 8);
    else if (text.size >= 4)
        first = word_load(text.start, 4), last = word_load(end - 4, 4);
    else if (text.size > 0)
        first = word_load(text.start, 1) << 8 | word_load(text.start + text.size / 2, 1), last = word_load(end - 1, 1);
    return (uint32_t)mix(mix(first, last ^ hash), size);
}

/* ---- Pools ---- */

static uint64_t pool_size(uint64_t capacity, uint64_t byte_capacity)
{
    return sizeof(struct pool) + (3 * capacity + 1) * sizeof(uint64_t) + byte_capacity;
}

static struct pool *pool_create(uint32_t capacity, uint64_t byte_capacity)
{
    struct pool *pool = calloc(1, pool_size(capacity, byte_capacity));
    if (!pool)
        return NULL;
    pool->references = 1;
    pool->capacity = capacity;
    pool->byte_capacity = byte_capacity;
    pool->offsets = (uint64_t *)(pool->slots + 2 * (uint64_t)capacity);
    pool->bytes = (char *)(pool->offsets + capacity + 1);
    return pool;
}

static void pool_release(struct pool *pool)
{
    if (--pool->references > 0)
        return;
    array_release(pool->charge);
    free(pool);
}

static uint64_t slot_load(const struct pool *pool, uint64_t place)
{
    return atomic_load_explicit(&pool->slots[place], memory_order_relaxed);
}

/* An empty slot gives more than any count. */
static uint32_t slot_code(uint64_t slot)
{
    return (uint32_t)slot - 1;
}

static void slot_insert(struct pool *pool, uint64_t slot)
{
    uint64_t mask = 2 * (uint64_t)pool->capacity - 1, place = slot >> 32 & mask;
    while (slot_load(pool, place) != 0)
        place = (place + 1) & mask;
    atomic_store_explicit(&pool->slots[place], slot, memory_order_relaxed);
}

/* To a pool of its own, with room for one more text of that size. */
static enum status dictionary_move(struct dictionary *dictionary, size_t size, struct error *error)
{
    struct pool *old = dictionary->pool;
    uint32_t count = dictionary->count;
    uint64_t used = old->offsets[count];
    if (count == MAX_TEXTS)
        return fail(error, STATUS_TOO_LARGE, "a column has more than %u different strings; split the table", MAX_TEXTS);
    struct pool *pool = pool_create(count < old->capacity ? old->capacity : 2 * count,
                                    MAX(old->byte_capacity, used + size + (used + size) / 2));
    if (!pool)
        return refuse_memory_for("a column's strings", error);
    pool->count = count;
    memcpy(pool->offsets, old->offsets, (count + (size_t)1) * sizeof *old->offsets);
    memcpy(pool->bytes, old->bytes, used);
    for (uint64_t place = 0; place < 2 * (uint64_t)old->capacity; place++) {
        uint64_t slot = slot_load(old, place);
        if (slot_code(slot) < count)
            slot_insert(pool, slot);
    }
    dictionary->pool = pool;
    pool_release(old);
    return STATUS_OK;
}

/* ---- Dictionaries ---- */

static void order_release(struct order *order)
{
    if (order && --order->references == 0)
        free(order);
}

/* Takes over the reference to the pool, which may be NULL for lack of memory. */
static enum status dictionary_make(struct pool *pool, uint32_t count, struct dictionary **made, struct error *error)
{
    struct dictionary *dictionary = pool ? malloc(sizeof *dictionary) : NULL;
    if (!dictionary) {
        if (pool)
            pool_release(pool);
        return refuse_memory_for("a column's strings", error);
    }
    *dictionary = (struct dictionary){1, pool, count, .order_lock = PTHREAD_MUTEX_INITIALIZER};
    *made = dictionary;
    return STATUS_OK;
}

enum status dictionary_create(struct dictionary **created, struct error *error)
{
    return dictionary_make(pool_create(LEAST_TEXTS, LEAST_BYTES), 0, created, error);
}

enum status dictionary_extend(struct dictionary *dictionary, struct dictionary **longer, struct error *error)
{
    dictionary->pool->references++;
    enum status status = dictionary_make(dictionary->pool, dictionary->count, longer, error);
    if (status != STATUS_OK)
        return status;
    pthread_mutex_lock(&dictionary->order_lock);
    (*longer)->order = dictionary->order;
    if (dictionary->order)
        dictionary->order->references++;
    pthread_mutex_unlock(&dictionary->order_lock);
    return STATUS_OK;
}

struct dictionary *dictionary_retain(struct dictionary *dictionary)
{
    dictionary->references++;
    return dictionary;
}

void dictionary_release(struct dictionary *dictionary)
{
    if (!dictionary || --dictionary->references > 0)
        return;
    pool_release(dictionary->pool);
    order_release(dictionary->order);
    pthread_mutex_destroy(&dictionary->order_lock);
    free(dictionary);
}

uint32_t dictionary_count(const struct dictionary *dictionary)
{
    return dictionary->count;
}

struct span dictionary_text(const struct dictionary *dictionary, int32_t code)
{
    const struct pool *pool = dictionary->pool;
    return (struct span){pool->bytes + pool->offsets[code], pool->offsets[code + (int64_t)1] - pool->offsets[code]};
}

struct dictionary_texts dictionary_texts(const struct dictionary *dictionary)
{
    return (struct dictionary_texts){dictionary->pool->bytes, dictionary->pool->offsets};
}

/* The slot of a later text was empty when this dictionary was the longest, so it ends the search too. */
static int32_t hashed_find(const struct dictionary *dictionary, struct span text, uint32_t hash)
{
    uint64_t mask = 2 * (uint64_t)dictionary->pool->capacity - 1;
    for (uint64_t place = hash & mask;; place = (place + 1) & mask) {
        uint64_t slot = slot_load(dictionary->pool, place);
        if (slot_code(slot) >= dictionary->count)
            return -1;
        if (slot >> 32 != hash)
            continue;
        struct span known = dictionary_text(dictionary, (int32_t)slot_code(slot));
        if (known.size == text.size && (text.size == 0 || memcmp(known.start, text.start, text.size) == 0))
            return (int32_t)slot_code(slot);
    }
}

int32_t dictionary_find(const struct dictionary *dictionary, struct span text)
{
    return hashed_find(dictionary, text, text_hash(text));
}

/* A search reads a slot, an offset and a text, each of which may miss the cache. So each is fetched for a group of
 * texts before any is used. */
void dictionary_find_many(const struct dictionary *dictionary, const struct span *texts, size_t count, int32_t *codes)
{
    enum { GROUP = 32 };
    const struct pool *pool = dictionary->pool;
    uint64_t mask = 2 * (uint64_t)pool->capacity - 1;
    for (size_t first = 0; first < count; first += GROUP) {
        size_t size = MIN(count - first, GROUP);
        uint32_t hashes[GROUP], likely[GROUP];
        for (size_t i = 0; i < size; i++) {
            hashes[i] = text_hash(texts[first + i]);
            __builtin_prefetch((const void *)&pool->slots[hashes[i] & mask]);
        }
        for (size_t i = 0; i < size; i++) {
            uint64_t place = hashes[i] & mask, slot;
            while (slot_code(slot = slot_load(pool, place)) < dictionary->count && slot >> 32 != hashes[i])
                place = (place + 1) & mask;
            likely[i] = MIN(slot_code(slot), dictionary->count);
            __builtin_prefetch(&pool->offsets[likely[i]]);
        }
        /* memcmp loads a whole vector, which may end in the next cache line. */
        for (size_t i = 0; i < size; i++) {
            __builtin_prefetch(pool->bytes + pool->offsets[likely[i]]);
            __builtin_prefetch(pool->bytes + MIN(pool->offsets[likely[i]] + 31, pool->byte_capacity));
        }
        for (size_t i = 0; i < size; i++)
            codes[first + i] = hashed_find(dictionary, texts[first + i], hashes[i]);
    }
}

static bool next_claim(struct dictionary *dictionary, size_t size)
{
    struct pool *pool = dictionary->pool;
    uint32_t count = dictionary->count;
    return count < pool->capacity && size <= pool->byte_capacity - pool->offsets[count] &&
           atomic_compare_exchange_strong(&pool->count, &count, count + 1);
}

enum status dictionary_add(struct dictionary *dictionary, struct span text, int32_t *code, struct error *error)
{
    uint32_t hash = text_hash(text);
    *code = hashed_find(dictionary, text, hash);
    if (*code >= 0)
        return STATUS_OK;
    struct span valid = utf8_prefix(text);
    if (valid.size < text.size)
        return fail(error, STATUS_INVALID,
                    "a string is not UTF-8, at the byte 0x%02x after \"%.*s\"; for text in another encoding add "
                    "charset, such as charset=windows-1252",
                    (unsigned char)text.start[valid.size], QUOTED(valid));
    while (!next_claim(dictionary, text.size))
        if (dictionary_move(dictionary, text.size, error) != STATUS_OK)
            return error->status;
    struct pool *pool = dictionary->pool;
    *code = (int32_t)dictionary->count++;
    if (text.size > 0)
        memcpy(pool->bytes + pool->offsets[*code], text.start, text.size);
    pool->offsets[dictionary->count] = pool->offsets[*code] + text.size;
    slot_insert(pool, (uint64_t)hash << 32 | dictionary->count);
    return STATUS_OK;
}

/* ---- Order ---- */

static int text_compare(struct span left, struct span right)
{
    size_t shared = MIN(left.size, right.size);
    int order = shared > 0 ? memcmp(left.start, right.start, shared) : 0;
    return order != 0 ? order : (left.size > right.size) - (left.size < right.size);
}

static uint32_t count_below(const struct dictionary *dictionary, const int32_t *codes, uint32_t count, struct span text)
{
    uint32_t low = 0;
    for (uint32_t high = count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (text_compare(dictionary_text(dictionary, codes[middle]), text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t dictionary_count_below(const struct dictionary *dictionary, struct dictionary_order order, struct span text)
{
    return count_below(dictionary, order.codes, dictionary->count, text);
}

/* The first bytes travel with the code, so that most comparisons touch no text. */
struct sort_key {
    uint64_t start[2];
    int32_t code;
};

static int key_compare(const void *left, const void *right, void *dictionary)
{
    const struct sort_key *one = left, *other = right;
    for (unsigned i = 0; i < 2; i++)
        if (one->start[i] != other->start[i])
            return one->start[i] < other->start[i] ? -1 : 1;
    return text_compare(dictionary_text(dictionary, one->code), dictionary_text(dictionary, other->code));
}

/* Of the texts from `first` on. NULL without memory. */
static struct sort_key *keys_sort(struct dictionary *dictionary, uint32_t first)
{
    size_t count = dictionary->count - first;
    struct sort_key *sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        struct sort_key *key = &sorted[i];
        key->code = (int32_t)(first + i);
        struct span text = dictionary_text(dictionary, key->code);
        memcpy(key->start, text.start, MIN(text.size, sizeof key->start));
        for (unsigned word = 0; word < 2; word++)
            key->start[word] = __builtin_bswap64(key->start[word]);
    }
    qsort_r(sorted, count, sizeof *sorted, key_compare, dictionary);
    return sorted;
}

/* Sorts only the texts that the order lacks, and merges them in. */
static enum status order_update(struct dictionary *dictionary, struct error *error)
{
    struct order *old = dictionary->order;
    uint32_t count = dictionary->count, known = old ? old->count : 0;
    struct sort_key *added = keys_sort(dictionary, known);
    struct order *order = added ? malloc(sizeof *order + 2 * (size_t)count * sizeof *order->ranks) : NULL;
    if (!order) {
        free(added);
        return refuse_memory_for("a column's strings", error);
    }
    *order = (struct order){.references = 1, .count = count};
    int32_t *codes = order->ranks + count, *next = codes;
    const int32_t *rest = old ? old->ranks + known : NULL;
    for (uint32_t i = 0, left = known; i <= count - known; i++) {
        bool last = i == count - known;
        uint32_t run = last ? left : count_below(dictionary, rest, left, dictionary_text(dictionary, added[i].code));
        for (left -= run; run > 0; run--)
            *next++ = *rest++;
        if (!last)
            *next++ = added[i].code;
    }
    for (const int32_t *code = codes; code < next; code++)
        order->ranks[*code] = (int32_t)(code - codes);
    free(added);
    order_release(old);
    dictionary->order = order;
    return STATUS_OK;
}

enum status dictionary_sort(struct dictionary *dictionary, struct dictionary_order *order, struct error *error)
{
    pthread_mutex_lock(&dictionary->order_lock);
    bool current = dictionary->order && dictionary->order->count == dictionary->count;
    enum status status = current ? STATUS_OK : order_update(dictionary, error);
    if (status == STATUS_OK)
        *order = (struct dictionary_order){dictionary->order->ranks, dictionary->order->ranks + dictionary->count};
    pthread_mutex_unlock(&dictionary->order_lock);
    return status;
}

/* ---- Memory ---- */

/* With the order that it may come to have. */
uint64_t dictionary_held(const struct dictionary *dictionary)
{
    const struct pool *pool = dictionary->pool;
    return pool_size(pool->capacity, pool->byte_capacity) + 2 * sizeof(int32_t) * pool->capacity;
}

enum status dictionary_charge(struct dictionary *dictionary, struct engine *engine, struct error *error)
{
    struct array *charge = NULL, *none = NULL;
    if (dictionary->pool->charge)
        return STATUS_OK;
    enum status status = array_reserve(engine, dictionary_held(dictionary), &charge, error);
    if (status == STATUS_OK && !atomic_compare_exchange_strong(&dictionary->pool->charge, &none, charge))
        array_release(charge);
    return status;
}

void dictionary_discharge(struct dictionary *dictionary)
{
    array_release(atomic_exchange(&dictionary->pool->charge, NULL));
}

uint64_t dictionary_charged_bytes(const struct dictionary *dictionary)
{
    return array_held_bytes(dictionary->pool->charge);
}

void dictionary_pin(struct dictionary *dictionary)
{
    array_pin(dictionary->pool->charge);
}

void dictionary_unpin(struct dictionary *dictionary)
{
    array_unpin(dictionary->pool->charge);
}
