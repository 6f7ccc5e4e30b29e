/* UTF-8 by hand, because the result must not depend on the locale. */
#include "model/base/text.h"

#include <stdio.h>
#include <string.h>

#include "model/base/array.h"

static const struct {
    uint32_t first, last;
} unsafe[] = {
    {0x01, 0x1F},     {0x7F, 0x9F},     {0x61C, 0x61C},   {0x200B, 0x200F},   {0x2028, 0x202E},
    {0x2060, 0x206F}, {0xFEFF, 0xFEFF}, {0xFFF9, 0xFFFB}, {0xE0000, 0xE007F},
};

uint32_t text_decode(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)*text;
    if (bytes[0] == 0)
        return 0;
    ++*text;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4)
        return TEXT_REPLACEMENT;
    size_t more = bytes[0] >= 0xF0 ? 3 : bytes[0] >= 0xE0 ? 2 : 1;
    uint32_t character = bytes[0] & (0x3FU >> more);
    for (size_t i = 1; i <= more; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return TEXT_REPLACEMENT;
        character = character << 6 | (bytes[i] & 0x3FU);
    }
    if (character < smallest[more] || character > 0x10FFFF ||
        (character >= 0xD800 && character <= 0xDFFF))
        return TEXT_REPLACEMENT;
    *text += more;
    return character;
}

uint32_t text_next(const char **text)
{
    uint32_t character = text_decode(text);
    for (size_t i = 0; i < COUNT_OF(unsafe) && character >= unsafe[i].first; i++)
        if (character <= unsafe[i].last)
            return TEXT_REPLACEMENT;
    return character;
}

size_t text_encode(uint32_t character, char *bytes)
{
    static const uint32_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    size_t more = character >= 0x10000 ? 3 : character >= 0x800 ? 2 : character >= 0x80 ? 1 : 0;
    for (size_t i = more; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3F));
    bytes[0] = (char)(leads[more] | character);
    return more + 1;
}

const char *text_clean(const char *text, char *buffer, size_t size)
{
    size_t used = 0;
    for (uint32_t character; (character = text_next(&text)) != 0;) {
        char bytes[4];
        size_t count = text_encode(character, bytes);
        if (used + count >= size)
            break;
        memcpy(buffer + used, bytes, count);
        used += count;
    }
    buffer[used] = '\0';
    return buffer;
}

void text_gpu_uuid(const uint8_t bytes[16], char text[TEXT_UUID_BYTES])
{
    size_t at = (size_t)snprintf(text, TEXT_UUID_BYTES, "GPU");
    for (size_t i = 0; i < 16; i++)
        at += (size_t)snprintf(text + at, TEXT_UUID_BYTES - at,
                               i <= 10 && i % 2 == 0 && i != 2 ? "-%02x" : "%02x", bytes[i]);
}
