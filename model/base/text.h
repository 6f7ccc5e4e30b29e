/* The one sanitiser. Text from a target or a file passes through here on its way to a screen, a
 * report or an error, so that it can never move the cursor or reorder a line. */
#ifndef DSTOP_MODEL_BASE_TEXT_H
#define DSTOP_MODEL_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    TEXT_REPLACEMENT = 0xFFFD,
    TEXT_UUID_BYTES = 48,
};

/* Decodes one character and steps over it; 0 at the end. Bad UTF-8 gives TEXT_REPLACEMENT. */
uint32_t text_decode(const char **text);
/* As text_decode, but controls, line breaks and direction marks give TEXT_REPLACEMENT too. */
uint32_t text_next(const char **text);
/* Writes up to four bytes, with no NUL, and returns how many. */
size_t text_encode(uint32_t character, char *bytes);
/* A safe copy, cut at a whole character. Returns `buffer`. */
const char *text_clean(const char *text, char *buffer, size_t size);
/* A GPU's UUID as nvidia-smi writes it. */
void text_gpu_uuid(const uint8_t bytes[16], char text[TEXT_UUID_BYTES]);

static inline bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

#endif
