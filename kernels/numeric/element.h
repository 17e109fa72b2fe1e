/* Single elements: loading and storing any dtype as a wide value, and the views of one that the accumulators need. */
#ifndef KERNELS_NUMERIC_ELEMENT_H
#define KERNELS_NUMERIC_ELEMENT_H

#include "kernels/numeric/pair.h"

/* Arrays start on, and are padded to, a multiple of this, so a kernel moves only whole vectors. A job with a single
 * operand that it only reads may start within one. */
enum { VECTOR_BYTES = 16 };

/* A device cannot read dtype_table, so these pack a column of it into a constant, four bits a row. */
PORTABLE unsigned dtype_bytes(enum dtype dtype)
{
#define X(constant, name, numpy_name, bytes, kind) | (uint64_t)(bytes) << 4 * (constant)
    return (0 DTYPES(X)) >> 4 * dtype & 15;
#undef X
}

PORTABLE enum kind dtype_kind(enum dtype dtype)
{
#define X(constant, name, numpy_name, bytes, kind) | (uint64_t)(kind) << 4 * (constant)
    return (enum kind)((0 DTYPES(X)) >> 4 * dtype & 3);
#undef X
}

PORTABLE union wide wide_of_real(double real)
{
    union wide value;
    value.real = real;
    return value;
}

PORTABLE union wide wide_of_bits(uint64_t bits)
{
    union wide value;
    value.natural = bits;
    return value;
}

/* A 16-bit float's fields, moved to a double's places, are off by a power of two, subnormals included. */
PORTABLE double widen_short_float(uint16_t bits, unsigned fraction_bits, double rescale)
{
    uint64_t magnitude = bits & 0x7fffU;
    uint64_t moved = (uint64_t)(bits >> 15) << 63 | magnitude << (52 - fraction_bits);
    bool special = magnitude >> fraction_bits == 0x7fffU >> fraction_bits;
    return double_of(special ? moved | bits_of(INFINITY) : moved) * rescale;
}

/* As an f16 whose exponent is 8 too small. Its one NaN has every bit of the magnitude set. */
PORTABLE double widen_f8e4m3(uint8_t bits)
{
    unsigned magnitude = bits & 0x7fU, moved = magnitude == 0x7f ? 0x7e00 : magnitude << 7;
    return widen_short_float((uint16_t)((bits & 0x80U) << 8 | moved), 10, 0x1p1016);
}

PORTABLE union wide element_load(enum dtype dtype, const void *values, uint64_t index)
{
    switch (dtype) {
    case DTYPE_I8:
        return wide_of_bits((uint64_t)(int64_t)((const int8_t *)values)[index]);
    case DTYPE_I16:
        return wide_of_bits((uint64_t)(int64_t)((const int16_t *)values)[index]);
    case DTYPE_I32:
        return wide_of_bits((uint64_t)(int64_t)((const int32_t *)values)[index]);
    case DTYPE_BOOL:
    case DTYPE_U8:
        return wide_of_bits(((const uint8_t *)values)[index]);
    case DTYPE_U16:
        return wide_of_bits(((const uint16_t *)values)[index]);
    case DTYPE_U32:
        return wide_of_bits(((const uint32_t *)values)[index]);
    case DTYPE_F16:
        return wide_of_real(widen_short_float(((const uint16_t *)values)[index], 10, 0x1p1008));
    case DTYPE_BF16:
        return wide_of_real(widen_short_float(((const uint16_t *)values)[index], 7, 0x1p896));
    case DTYPE_F8E4M3:
        return wide_of_real(widen_f8e4m3(((const uint8_t *)values)[index]));
    case DTYPE_F8E5M2:
        return wide_of_real(widen_short_float((uint16_t)(((const uint8_t *)values)[index] << 8), 10, 0x1p1008));
    case DTYPE_F32:
        return wide_of_real(((const float *)values)[index]);
    default:
        return ((const union wide *)values)[index];
    }
}

/* For floats of 8 and 16 bits. Rounds straight from the double: going by way of a float would round twice.
 * What is too large becomes an infinity, or NaN in f8e4m3, which has none. */
PORTABLE unsigned narrow_short_float(enum dtype dtype, double value)
{
    int magnitude_bits = 8 * (int)dtype_bytes(dtype) - 1;
    int fraction_bits = dtype == DTYPE_F16 ? 10 : dtype == DTYPE_BF16 ? 7 : dtype == DTYPE_F8E4M3 ? 3 : 2;
    unsigned sign = (unsigned)(bits_of(value) >> 63) << magnitude_bits, ones = (1U << magnitude_bits) - 1;
    unsigned overflow = dtype == DTYPE_F8E4M3 ? ones : ones >> fraction_bits << fraction_bits;
    if (!is_finite(value))
        return sign | overflow | (is_nan(value) ? 1U << (fraction_bits - 1) : 0);

    /* Adding a power of two whose last place is the dtype's rounds, and leaves the significand in the low bits. */
    double size = fabs(value) < 0x1p200 ? fabs(value) : 0x1p200;
    int least_exponent = 2 - (1 << (magnitude_bits - 1 - fraction_bits)), exponent = (int)(bits_of(size) >> 52) - 1023;
    exponent = exponent > least_exponent ? exponent : least_exponent;
    uint64_t anchor = (uint64_t)(exponent + 1023 + 52 - fraction_bits) << 52;
    uint64_t significand = bits_of(size + double_of(anchor)) - anchor;
    /* The significand's leading bit adds the one that a normal number's exponent field is still short of. */
    uint64_t magnitude = ((uint64_t)(exponent - least_exponent) << fraction_bits) + significand;
    return sign | (unsigned)smaller(magnitude, overflow);
}

/* Floats round once, to nearest even. Integers lose the bits that do not fit. */
PORTABLE void element_store(enum dtype dtype, void *values, uint64_t index, union wide value)
{
    unsigned bytes = dtype_bytes(dtype);
    if (bytes <= 2 && dtype_kind(dtype) == KIND_FLOAT)
        value.natural = narrow_short_float(dtype, value.real);
    if (bytes == 8)
        ((uint64_t *)values)[index] = value.natural;
    else if (dtype == DTYPE_F32)
        ((float *)values)[index] = (float)value.real;
    else if (bytes == 4)
        ((uint32_t *)values)[index] = (uint32_t)value.natural;
    else if (bytes == 2)
        ((uint16_t *)values)[index] = (uint16_t)value.natural;
    else
        ((uint8_t *)values)[index] = (uint8_t)value.natural;
}

/* As they are stored, but that a signed integer is extended. */
PORTABLE uint64_t element_bits(enum dtype dtype, union wide value)
{
    if (dtype_kind(dtype) != KIND_FLOAT || dtype == DTYPE_F64)
        return value.natural;
    const float single = (float)value.real;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return dtype == DTYPE_F32 ? bits : narrow_short_float(dtype, value.real);
}

/* The dtype's greatest value, or its least. */
PORTABLE union wide dtype_limit(enum dtype dtype, bool least)
{
    if (dtype == DTYPE_F8E4M3)
        return wide_of_real(least ? -448 : 448);
    if (dtype_kind(dtype) == KIND_FLOAT)
        return wide_of_real(least ? -INFINITY : INFINITY);
    uint64_t ones = dtype == DTYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * dtype_bytes(dtype));
    if (dtype_kind(dtype) == KIND_UNSIGNED || dtype == DTYPE_BOOL)
        return wide_of_bits(least ? 0 : ones);
    return wide_of_bits(least ? ~(ones >> 1) : ones >> 1);
}

PORTABLE bool element_is_nan(enum kind kind, union wide value)
{
    return kind == KIND_FLOAT && is_nan(value.real);
}

PORTABLE bool integer_is_negative(enum kind kind, union wide value)
{
    return kind == KIND_SIGNED && value.integer < 0;
}

PORTABLE uint64_t integer_magnitude(enum kind kind, union wide value)
{
    return integer_is_negative(kind, value) ? 0 - value.natural : value.natural;
}

/* The nearest double. */
PORTABLE double element_real(enum kind kind, union wide value)
{
    return kind == KIND_FLOAT ? value.real : kind == KIND_SIGNED ? (double)value.integer : (double)value.natural;
}

/* The exact value. An integer is cut at bit 32 into two parts of its own sign; a float has no low part. */
PORTABLE struct pair element_split(enum kind kind, union wide value)
{
    struct pair parts = {value.real, 0};
    if (kind == KIND_FLOAT)
        return parts;
    uint64_t magnitude = integer_magnitude(kind, value);
    parts.high = (double)(uint32_t)(magnitude >> 32) * 0x1p32;
    parts.low = (double)(uint32_t)magnitude;
    return integer_is_negative(kind, value) ? pair_scale(parts, -1) : parts;
}

#endif
