/* UTF-8, as strictly as JSON and Arrow demand it: no long forms, no surrogates, and nothing past U+10FFFF. */
#ifndef DAEMON_FORMATS_UTF8_H
#define DAEMON_FORMATS_UTF8_H

#include <stdint.h>

#include "daemon/formats/span.h"

/* The bytes of the text's first character, or 0 if it starts with none. The text is not empty. */
static inline size_t utf8_measure(struct span text)
{
    const unsigned char *bytes = (const unsigned char *)text.start;
    unsigned lead = bytes[0];
    if (lead < 0x80)
        return 1;
    size_t size = lead < 0xc2 || lead > 0xf4 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (size == 0 || size > text.size)
        return 0;
    unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < size; i++, low = 0x80, high = 0xbf)
        if (bytes[i] < low || bytes[i] > high)
            return 0;
    return size;
}

/* The longest start of the text that is UTF-8. */
static inline struct span utf8_prefix(struct span text)
{
    size_t done = 0;
    for (size_t size = 1; done < text.size && size > 0; done += size)
        size = utf8_measure(span_after(text, done));
    return (struct span){text.start, done};
}

static inline bool utf8_is_valid(struct span text)
{
    return utf8_prefix(text).size == text.size;
}

/* Writes up to four bytes, and gives their end. */
static inline char *utf8_write(char *at, uint32_t point)
{
    unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *at++ = (char)((const uint8_t[]){0, 0xc0, 0xe0, 0xf0}[more] | point >> 6 * more);
    while (more-- > 0)
        *at++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return at;
}

#endif
