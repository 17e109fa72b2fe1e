/* A job of windows along the middle axis of slabs of rows of columns.
 *
 * A *group* of lanes takes a *tile* of one column, and each lane a run of it. A slab is cut into *bands* of one tile or
 * more, and a *unit* is one column of a band. The *table* has a record for each unit, and above those, level by level,
 * one for every TABLE_RADIX of the level below. Last it has each unit's *middle*: the record of the whole bands before
 * it that count towards all its results. */
#ifndef KERNELS_WINDOW_LANES_WINDOW_JOB_H
#define KERNELS_WINDOW_LANES_WINDOW_JOB_H

#include "kernels/numeric/element.h"

/*    constant, VALUE */
#define REAL_WINDOW_METHODS(X) X(WINDOW_REAL_SUM, double) X(WINDOW_REAL_MOMENTS, double) X(WINDOW_EWMA, double)
#define INTEGER_WINDOW_METHODS(X)      \
    X(WINDOW_INTEGER_SUM, int64_t)     \
    X(WINDOW_INTEGER_MOMENTS, int64_t) \
    X(WINDOW_EXTREME, int64_t)         \
    X(WINDOW_COUNT, int64_t)           \
    X(WINDOW_SHIFT, int64_t)
#define WINDOW_METHODS(X) \
    REAL_WINDOW_METHODS(X) INTEGER_WINDOW_METHODS(X) X(WINDOW_NARROW_EXTREME, int32_t) X(WINDOW_NARROW_SUM, float)

enum window_method {
#define X(constant, type) constant,
    WINDOW_METHODS(X)
#undef X
        WINDOW_EXACT_SUM, /* It replaces the results that a float sum could not prove. */
    WINDOW_METHOD_COUNT
};

enum window_phase { WINDOW_TOTALS, WINDOW_LEVEL, WINDOW_MIDDLES, WINDOW_RESULTS };

enum {
    GPU_WINDOW_RUN = 15, /* Both are odd, so that the lanes' runs start in different banks. */
    GPU_NARROW_RUN = 31,
    CPU_WINDOW_RUN = 64,
    MOST_WINDOW_LANES = 32,
    GPU_LINE_BYTES = 128,
    TABLE_RADIX = 8,
};

/* Each holds a run of each lane. The trail is the run a window earlier. The rest is a lane's share of the rows between
 * the two that fill no tile; the results take its place. On a GPU only the moments have the spare one, and narrow sums,
 * whose results fill two. */
enum { BUFFER_LEAD, BUFFER_TRAIL, BUFFER_REST, BUFFER_RESULTS = BUFFER_REST, BUFFER_SPARE, BUFFER_COUNT };

PORTABLE bool method_has_moments(enum window_method method)
{
    return method == WINDOW_REAL_MOMENTS || method == WINDOW_INTEGER_MOMENTS;
}

PORTABLE bool method_sums_floats(enum window_method method)
{
    return method == WINDOW_REAL_SUM || method == WINDOW_NARROW_SUM;
}

/* Its values have 32 bits. */
PORTABLE bool method_is_narrow(enum window_method method)
{
    return method == WINDOW_NARROW_EXTREME || method == WINDOW_NARROW_SUM;
}

#define METHOD_HAS_SPARE(method) \
    ((method) == WINDOW_REAL_MOMENTS || (method) == WINDOW_INTEGER_MOMENTS || (method) == WINDOW_NARROW_SUM)

/* A warp's runs may start within a line of the cache. */
#define GPU_BUFFER_BYTES(is_narrow) \
    (MOST_WINDOW_LANES * ((is_narrow) ? 4 * GPU_NARROW_RUN : 8 * GPU_WINDOW_RUN) + GPU_LINE_BYTES)

PORTABLE unsigned window_warp_bytes(enum window_method method)
{
    return (METHOD_HAS_SPARE(method) ? BUFFER_COUNT : BUFFER_SPARE) * GPU_BUFFER_BYTES(method_is_narrow(method));
}

/* How an element becomes a signed key, of which the least is the extreme. It is scaled to the top of a word, and a
 * negative float has its magnitude flipped. A complement turns the order round, and the offset wraps every NaN below
 * the least number. */
struct key_format {
    uint64_t scale, negative_flip, turn, offset, least_number;
};

/* The addresses are those of the element that belongs to the result `first`. `nulls` may be 0. */
struct window_array {
    uint64_t values, nulls, first, count;
};

struct window_job {
    uint8_t method, phase, op, dtype, result_dtype, element_bytes;
    uint8_t levels; /* of the table, or 0 if there is none; in WINDOW_LEVEL, those that are already made */
    bool omit_nan;
    uint32_t lanes; /* a power of two */
    uint32_t record_words;
    uint32_t rest_rows;
    uint32_t block, first_block; /* as in slide.h */
    uint64_t block_starts;       /* a bit for the first value of each block but the first */
    uint64_t middle_bands;
    /* If a window has a middle and no rest, its bands repeat with its length as their *period*, and the last of each
     * period may be short. A band's trail is then the band a period earlier. It is 0 for any other job. */
    uint64_t period_bands;
    double band_share;  /* its reciprocal, since a GPU divides slowly */
    uint64_t null_bits; /* what a null result holds */
    struct key_format keys;
    uint64_t outer, length, inner;
    uint64_t band_rows, bands;    /* of a slab */
    int64_t lag;                  /* a window's length, or a shift's distance */
    uint64_t least, ddof;         /* A result of fewer values than the least is null. */
    double decay, log_decay;      /* of an ewma's weights, for each row */
    double run_decay, run_weight; /* over a whole run, and of its values together */
    uint64_t skipped_rows;        /* at the start of each band, which weigh nothing in an ewma's totals */
    uint64_t first_unit, units;   /* In WINDOW_LEVEL they are the new level's records. */
    struct window_array sources[BUFFER_SPARE], results;
    uint64_t table; /* In WINDOW_TOTALS and WINDOW_RESULTS, the address of the first unit's record or middle. */
};

#endif
