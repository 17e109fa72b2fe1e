/* A thread group's way through a key step. */
#ifndef KERNELS_KEYS_STEP_RUN_H
#define KERNELS_KEYS_STEP_RUN_H

#include "kernels/keys/key_step.h"
#include "kernels/keys/key_table.h"
#include "kernels/sync/wait.h"

/* Index j of a lane. Those past the end repeat the last, so that only stores need a test. */
struct step_run {
    uint64_t first, last;
};

PORTABLE uint64_t step_index(struct step_run run, int j)
{
    return smaller(run.first + (unsigned)j * THREAD_GROUP_WIDTH, run.last);
}

PORTABLE bool step_has(struct step_run run, int j)
{
    return run.first + (unsigned)j * THREAD_GROUP_WIDTH <= run.last;
}

#define WITH_ELEMENT_TYPE(size, statement) \
    if ((size) == 8) {                     \
        typedef uint64_t element;          \
        statement;                         \
    } else if ((size) == 4) {              \
        typedef uint32_t element;          \
        statement;                         \
    } else if ((size) == 2) {              \
        typedef uint16_t element;          \
        statement;                         \
    } else {                               \
        typedef uint8_t element;           \
        statement;                         \
    }

ON_RANK void step_load(uint64_t address, unsigned size, struct step_run run, uint64_t *bits){
    WITH_ELEMENT_TYPE(size, FOR_RUN (j, STEP_RUN) bits[j] = ((const element *)address)[step_index(run, j)])}

ON_RANK void step_store(uint64_t address, unsigned size, struct step_run run, const uint64_t *bits)
{
    WITH_ELEMENT_TYPE(size, FOR_RUN (j, STEP_RUN) if (step_has(run, j))((element *)address)[step_index(run, j)] =
                                (element)bits[j])
}

ON_RANK void step_number(const struct key_step *step, struct step_run run)
{
    uint64_t numbers[STEP_RUN];
    FOR_RUN (j, STEP_RUN)
        numbers[j] = step_index(run, j) * step->stride;
    step_store(step->operands[0], step->size, run, numbers);
}

ON_RANK void step_gather(const struct key_step *step, struct step_run run)
{
    uint64_t bits[STEP_RUN];
    step_load(step->operands[1], step->index_size, run, bits);
    WITH_ELEMENT_TYPE(step->size, FOR_RUN (j, STEP_RUN) bits[j] = ((const element *)step->operands[2])[bits[j]])
    step_store(step->operands[0], step->size, run, bits);
}

/* An element whose bits were loaded as an unsigned integer. */
ON_RANK union wide step_widen(enum dtype dtype, uint64_t bits)
{
    unsigned unused = 64 - 8 * dtype_bytes(dtype);
    if (dtype_kind(dtype) == KIND_SIGNED)
        return wide_of_bits((uint64_t)((int64_t)(bits << unused) >> unused));
    if (dtype_kind(dtype) == KIND_UNSIGNED || unused == 0)
        return wide_of_bits(bits);
    union {
        uint64_t all;
        float single;
        uint16_t half;
    } element = {bits};
    return dtype == DTYPE_F32 ? wide_of_real(element.single) : element_load(dtype, &element.half, 0);
}

ON_RANK void step_pack(const struct key_step *step, struct step_run run)
{
    const struct key_field field = step->field;
    uint64_t bits[STEP_RUN], nulls[STEP_RUN] = {0}, below[STEP_RUN] = {0};
    step_load(step->operands[0], dtype_bytes((enum dtype)field.dtype), run, bits);
    if (field.nullable)
        step_load(step->operands[1], sizeof(bool), run, nulls);
    if (field.position % WORD_BITS != 0)
        step_load(step->operands[2], sizeof(uint32_t), run, below);
    FOR_RUN (j, STEP_RUN) {
        uint128 words = key_field_pack(&field, step_widen((enum dtype)field.dtype, bits[j]), nulls[j]) | below[j];
        FOR_RUN (word, FIELD_WORDS)
            if (step_has(run, j) && (unsigned)word < key_field_words(&field))
                ((uint32_t *)step->operands[2 + word])[step_index(run, j)] = (uint32_t)(words >> word * WORD_BITS);
    }
}

ON_RANK void step_unpack(const struct key_step *step, struct step_run run)
{
    const struct key_field field = step->field;
    const enum dtype dtype = (enum dtype)field.dtype;
    uint64_t words[FIELD_WORDS][STEP_RUN] = {{0}}, bits[STEP_RUN], nulls[STEP_RUN];
    FOR_RUN (word, FIELD_WORDS)
        if ((unsigned)word < key_field_words(&field))
            step_load(step->operands[2 + word], sizeof(uint32_t), run, words[word]);
    FOR_RUN (j, STEP_RUN) {
        bool null;
        const uint128 all = (uint128)words[2][j] << 2 * WORD_BITS | words[1][j] << WORD_BITS | words[0][j];
        bits[j] = element_bits(dtype, key_field_unpack(&field, all, &null));
        nulls[j] = null;
    }
    step_store(step->operands[0], dtype_bytes(dtype), run, bits);
    if (field.nullable)
        step_store(step->operands[1], sizeof(bool), run, nulls);
}

ON_RANK void step_mark(const struct key_step *step, struct step_run run)
{
    const uint32_t *words = (const uint32_t *)step->operands[1];
    uint64_t marks[STEP_RUN] = {0};
    if (step->adds)
        step_load(step->operands[0], sizeof(bool), run, marks);
    FOR_RUN (j, STEP_RUN) {
        uint64_t index = step_index(run, j), before = words[index - (index > 0)];
        marks[j] |= words[index] != (index > 0 ? before : step->word_before);
    }
    step_store(step->operands[0], sizeof(bool), run, marks);
}

/* The first of the rising words in [start, stop) that is not below the target. */
ON_RANK uint64_t step_search(const uint32_t *words, uint64_t start, uint64_t stop, uint64_t target)
{
    while (start < stop) {
        uint64_t middle = start + (stop - start) / 2;
        if (words[middle] < target)
            start = middle + 1;
        else
            stop = middle;
    }
    return start;
}

ON_RANK void step_narrow(const struct key_step *step, uint64_t index)
{
    const uint32_t *words = (const uint32_t *)step->operands[1];
    uint64_t *range = (uint64_t *)step->operands[0] + 2 * index;
    range[0] = step_search(words, range[0], range[1], step->targets[index]);
    range[1] = step_search(words, range[0], range[1], (uint64_t)step->targets[index] + 1);
}

/* The steps that have few indices. */
ON_RANK void step_one(const struct key_step *step, uint64_t index)
{
    if (step->kind == STEP_NARROW)
        step_narrow(step, index);
    else
        key_table_put((struct key_entry *)step->operands[0], step->table_bits,
                      ((const uint64_t *)step->operands[1])[index], index);
}

/* A thread group's STEP_RUN indices a lane, from `first`. */
ON_RANK void key_step_run(const struct key_step *step, uint64_t first)
{
    const struct step_run run = {first + THREAD_GROUP_LANE, step->stop - 1};
    if (step->kind == STEP_NUMBER) {
        step_number(step, run);
    } else if (step->kind == STEP_GATHER) {
        step_gather(step, run);
    } else if (step->kind == STEP_PACK) {
        step_pack(step, run);
    } else if (step->kind == STEP_UNPACK) {
        step_unpack(step, run);
    } else if (step->kind == STEP_MARK) {
        step_mark(step, run);
    } else {
        ROLLED
        for (int j = 0; j < STEP_RUN && step_has(run, j); j++)
            step_one(step, step_index(run, j));
    }
}

#endif
