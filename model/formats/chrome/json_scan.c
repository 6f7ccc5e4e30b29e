/* Scans the text token by token, just ahead of the parser. A piece is either a run of sound tokens,
 * lent straight from the buffer, or the stand-in for one unsound token. The buffer always holds
 * the longest string allowed, so no token is ever split. */
#include "model/formats/chrome/json_scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "model/formats/chrome/json_repair.h"

enum {
    PIECE_BYTES = 1 << 18,
    AHEAD_BYTES = PIECE_BYTES + SCAN_MAX_STRING_BYTES + 4096,
    BUFFER_BYTES = 3 * AHEAD_BYTES
};

struct json_scan {
    struct unpack *unpack;
    bool ended, skipping;
    struct json_scan_position start; /* of the buffer */
    size_t count, at, piece_at;
    bool standing_in;

    char open[SCAN_MAX_DEPTH + 1]; /* the brackets, from index 1 */
    size_t depth;
    char previous; /* the latest token's first byte */
    bool after_name;

    uint64_t repaired_count;
    struct json_scan_position first_repaired;
    char buffer[BUFFER_BYTES + 1];
    char repaired[SCAN_MAX_STRING_BYTES * JSON_REPAIR_GROWTH + 16];
};

struct json_scan *json_scan_open(struct unpack *unpack)
{
    /* The buffers are megabytes long, and a small file touches little of them. */
    struct json_scan *scan = malloc(sizeof *scan);
    if (!scan)
        return NULL;
    memset(scan, 0, offsetof(struct json_scan, buffer));
    scan->unpack = unpack;
    scan->start.line = 1;
    return scan;
}

void json_scan_close(struct json_scan *scan)
{
    free(scan);
}

static struct json_scan_position position_at(const struct json_scan *scan, size_t at)
{
    struct json_scan_position position = {scan->start.line, scan->start.byte + at};
    const char *end = scan->buffer + at;
    for (const char *line = scan->buffer; (line = memchr(line, '\n', (size_t)(end - line))); line++)
        position.line++;
    return position;
}

static size_t index_of(const struct json_scan *scan, size_t offset)
{
    size_t at = scan->piece_at + (scan->standing_in ? 0 : offset);
    return at < scan->at ? at : scan->at;
}

struct json_scan_position json_scan_position(const struct json_scan *scan, size_t offset)
{
    return position_at(scan, index_of(scan, offset));
}

static void refill(struct json_scan *scan)
{
    if (scan->ended || scan->count - scan->at >= AHEAD_BYTES)
        return;
    scan->start = position_at(scan, scan->at);
    scan->count -= scan->at;
    memmove(scan->buffer, scan->buffer + scan->at, scan->count);
    scan->at = 0;
    scan->count +=
        unpack_read(scan->unpack, scan->buffer + scan->count, BUFFER_BYTES - scan->count);
    scan->ended = scan->count < BUFFER_BYTES;
    scan->buffer[scan->count] = '\0';
    if (scan->start.byte == 0 && strncmp(scan->buffer, "\xEF\xBB\xBF", 3) == 0)
        scan->at = 3;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '.' || c == '-' || c == '+';
}

/* What scanning one token found. */
struct json_token {
    enum json_scan_state state;
    size_t count;
    const char *stand_in; /* or NULL; for a string it is `repaired`, not yet written */
};

static struct json_token read_string(struct json_scan *scan, const char *at)
{
    bool is_name = scan->after_name && scan->previous == ':' && scan->depth >= 2 &&
                   scan->open[scan->depth - 1] == '[';
    size_t left = scan->count - scan->at - 1;
    bool valid, limited = left > SCAN_MAX_STRING_BYTES;
    const char *end = json_repair_find_end(
        at + 1, at + 1 + (limited ? SCAN_MAX_STRING_BYTES + 1 : left), is_name, &valid);
    if (!end)
        return (struct json_token){.state = limited ? SCAN_LONG_STRING : SCAN_END};
    if (scan->previous != ':')
        scan->after_name = end - at == 5 && memcmp(at, "\"name", 5) == 0;
    return (struct json_token){SCAN_PIECE, (size_t)(end - at) + 1, valid ? NULL : scan->repaired};
}

/* C's printf writes inf and nan where a rate or share has no value. */
static struct json_token read_word(const char *at)
{
    size_t count = 1;
    while (count <= SCAN_MAX_NUMBER_BYTES && is_word(at[count]))
        count++;
    const char *word = at + (*at == '-');
    bool unnumbered = isalpha((unsigned char)*word) &&
                      (strncasecmp(word, "inf", 3) == 0 || strncasecmp(word, "nan", 3) == 0);
    return (struct json_token){count > SCAN_MAX_NUMBER_BYTES ? SCAN_LONG_NUMBER : SCAN_PIECE, count,
                               unnumbered ? "null" : NULL};
}

static struct json_token read_token(struct json_scan *scan)
{
    const char *at = scan->buffer + scan->at;
    if (*at == '"')
        return read_string(scan, at);
    if (*at == '{' || *at == '[')
        return (struct json_token){scan->depth == SCAN_MAX_DEPTH ? SCAN_TOO_DEEP : SCAN_PIECE, 1,
                                   NULL};
    if ((*at == '}' || *at == ']') && scan->previous == ',')
        return (struct json_token){SCAN_PIECE, 1, *at == '}' ? "\"\":null}" : "null]"};
    return *at != ',' && *at != ':' && is_word(*at) ? read_word(at)
                                                    : (struct json_token){SCAN_PIECE, 1, NULL};
}

static void pass_over(struct json_scan *scan, struct json_token token)
{
    char first = scan->previous = scan->buffer[scan->at];
    if (first == '{' || first == '[')
        scan->open[++scan->depth] = first;
    else if ((first == '}' || first == ']') && scan->depth > 0)
        scan->depth--;
    scan->at += token.count;
}

static struct json_scan_piece stand_in(struct json_scan *scan, struct json_token token)
{
    const char *at = scan->buffer + scan->at;
    if (token.stand_in != scan->repaired)
        return (struct json_scan_piece){(const void *)token.stand_in, strlen(token.stand_in)};
    if (scan->repaired_count++ == 0)
        scan->first_repaired = position_at(scan, scan->at);
    return (struct json_scan_piece){
        (const void *)scan->repaired,
        json_repair_escape(at + 1, at + token.count - 1, scan->repaired)};
}

static bool starts_event(const char *at, char previous)
{
    if (*at != '{' || previous != ',')
        return false;
    at += 1 + strspn(at + 1, " \t\r\n");
    return strncmp(at, "\"ph\"", 4) == 0 || strncmp(at, "\"name\"", 6) == 0;
}

static void skip(struct json_scan *scan, size_t end)
{
    for (; scan->at < end && !starts_event(scan->buffer + scan->at, scan->previous); scan->at++)
        if (!is_blank(scan->buffer[scan->at]))
            scan->previous = scan->buffer[scan->at];
    scan->skipping = scan->at == end;
}

static enum json_scan_state end_state(struct json_scan *scan)
{
    scan->piece_at = scan->at = scan->count;
    return SCAN_END;
}

enum json_scan_state json_scan_next(struct json_scan *scan, struct json_scan_piece *piece)
{
    refill(scan);
    if (scan->at == scan->count)
        return end_state(scan);
    size_t end = scan->count - scan->at < PIECE_BYTES ? scan->count : scan->at + PIECE_BYTES;
    if (scan->skipping)
        skip(scan, end);
    scan->piece_at = scan->at;
    scan->standing_in = false;
    while (scan->at < end) {
        if (is_blank(scan->buffer[scan->at])) {
            scan->at++;
            continue;
        }
        struct json_token token = read_token(scan);
        if ((token.state != SCAN_PIECE || token.stand_in) && scan->at > scan->piece_at)
            break;
        if (token.state != SCAN_PIECE)
            return token.state == SCAN_END ? end_state(scan) : token.state;
        scan->standing_in = token.stand_in;
        if (token.stand_in)
            *piece = stand_in(scan, token);
        pass_over(scan, token);
        if (token.stand_in)
            return SCAN_PIECE;
    }
    *piece = (struct json_scan_piece){(const void *)(scan->buffer + scan->piece_at),
                                      scan->at - scan->piece_at};
    return SCAN_PIECE;
}

void json_scan_skip_to_event(struct json_scan *scan, size_t offset, const char *open)
{
    scan->at = index_of(scan, offset);
    scan->skipping = true;
    scan->previous = '\0';
    scan->depth = strlen(open);
    memcpy(scan->open + 1, open, scan->depth);
}

uint64_t scan_repaired(const struct json_scan *scan, struct json_scan_position *first)
{
    *first = scan->first_repaired;
    return scan->repaired_count;
}
