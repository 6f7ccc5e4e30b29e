/* Scans the text token by token, just ahead of the parser. A piece is either a run of sound tokens,
 * lent straight from the buffer, or the stand-in for one unsound token. The buffer always holds
 * the longest string allowed, so no token is ever split. */
#include "model/import/feed.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "model/import/mend.h"

enum {
    PIECE_BYTES = 1 << 18,
    AHEAD_BYTES = PIECE_BYTES + FEED_MAX_STRING_BYTES + 4096,
    BUFFER_BYTES = 3 * AHEAD_BYTES,
    MAX_WORD_BYTES = 4096
};

struct feed {
    gzFile file;
    bool ended, skipping;
    struct feed_position start; /* of the buffer */
    size_t count, at, piece_at;
    bool standing_in;

    char open[FEED_MAX_DEPTH + 1]; /* the brackets, from index 1 */
    size_t depth;
    char previous; /* the latest token's first byte */
    bool after_name;

    uint64_t mended_count;
    struct feed_position first_mended;
    char buffer[BUFFER_BYTES + 1];
    char mended[FEED_MAX_STRING_BYTES * MEND_GROWTH + 16];
};

struct feed *feed_open(int fd)
{
    struct feed *feed = calloc(1, sizeof *feed);
    int own = feed && lseek(fd, 0, SEEK_SET) == 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 3) : -1;
    if (own >= 0 && (feed->file = gzdopen(own, "rb"))) {
        gzbuffer(feed->file, 1 << 16);
        feed->start.line = 1;
        return feed;
    }
    if (own >= 0)
        close(own);
    free(feed);
    return NULL;
}

void feed_close(struct feed *feed)
{
    if (feed)
        gzclose(feed->file);
    free(feed);
}

static struct feed_position position_at(const struct feed *feed, size_t at)
{
    struct feed_position position = {feed->start.line, feed->start.byte + at};
    const char *end = feed->buffer + at;
    for (const char *line = feed->buffer; (line = memchr(line, '\n', (size_t)(end - line))); line++)
        position.line++;
    return position;
}

static size_t index_of(const struct feed *feed, size_t offset)
{
    size_t at = feed->piece_at + (feed->standing_in ? 0 : offset);
    return at < feed->at ? at : feed->at;
}

struct feed_position feed_position(const struct feed *feed, size_t offset)
{
    return position_at(feed, index_of(feed, offset));
}

static void refill(struct feed *feed)
{
    if (feed->ended || feed->count - feed->at >= AHEAD_BYTES)
        return;
    feed->start = position_at(feed, feed->at);
    feed->count -= feed->at;
    memmove(feed->buffer, feed->buffer + feed->at, feed->count);
    feed->at = 0;
    /* In small reads, because one that meets damage gives none of what came before it. */
    while (!feed->ended && feed->count < BUFFER_BYTES) {
        size_t room = BUFFER_BYTES - feed->count;
        int count = gzread(feed->file, feed->buffer + feed->count,
                           (unsigned)(room < PIECE_BYTES ? room : PIECE_BYTES));
        feed->ended = count <= 0;
        feed->count += count > 0 ? (size_t)count : 0;
    }
    feed->buffer[feed->count] = '\0';
    if (feed->start.byte == 0 && strncmp(feed->buffer, "\xEF\xBB\xBF", 3) == 0)
        feed->at = 3;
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
struct token {
    enum feed_state state;
    size_t count;
    const char *stand_in; /* or NULL; for a string it is `mended`, not yet written */
};

static struct token scan_string(struct feed *feed, const char *at)
{
    bool in_object = feed->open[feed->depth] == '{';
    bool in_event = feed->depth >= 2 && feed->open[feed->depth - 1] == '[';
    enum mend_place place = !in_object                     ? MEND_ITEM
                            : feed->previous != ':'        ? MEND_KEY
                            : feed->after_name && in_event ? MEND_NAME
                                                           : MEND_MEMBER;
    size_t left = feed->count - feed->at - 1;
    bool valid, limited = left > FEED_MAX_STRING_BYTES;
    const char *end =
        mend_find_end(at + 1, at + 1 + (limited ? FEED_MAX_STRING_BYTES + 1 : left), place, &valid);
    if (!end)
        return (struct token){.state = limited ? FEED_TOO_LONG : FEED_END};
    if (place == MEND_KEY)
        feed->after_name = end - at == 5 && memcmp(at, "\"name", 5) == 0;
    return (struct token){FEED_PIECE, (size_t)(end - at) + 1, valid ? NULL : feed->mended};
}

/* C's printf writes inf and nan where a rate or share has no value. */
static struct token scan_word(const char *at)
{
    size_t count = 1;
    while (count <= MAX_WORD_BYTES && is_word(at[count]))
        count++;
    const char *word = at + (*at == '-');
    bool unnumbered = isalpha((unsigned char)*word) &&
                      (strncasecmp(word, "inf", 3) == 0 || strncasecmp(word, "nan", 3) == 0);
    return (struct token){count > MAX_WORD_BYTES ? FEED_TOO_LONG : FEED_PIECE, count,
                          unnumbered ? "null" : NULL};
}

static struct token scan(struct feed *feed)
{
    const char *at = feed->buffer + feed->at;
    if (*at == '"')
        return scan_string(feed, at);
    if (*at == '{' || *at == '[')
        return (struct token){feed->depth == FEED_MAX_DEPTH ? FEED_TOO_DEEP : FEED_PIECE, 1, NULL};
    if ((*at == '}' || *at == ']') && feed->previous == ',')
        return (struct token){FEED_PIECE, 1, *at == '}' ? "\"\":null}" : "null]"};
    return *at != ',' && *at != ':' && is_word(*at) ? scan_word(at)
                                                    : (struct token){FEED_PIECE, 1, NULL};
}

static void pass_over(struct feed *feed, struct token token)
{
    char first = feed->previous = feed->buffer[feed->at];
    if (first == '{' || first == '[')
        feed->open[++feed->depth] = first;
    else if ((first == '}' || first == ']') && feed->depth > 0)
        feed->depth--;
    feed->at += token.count;
}

static struct feed_piece stand_in(struct feed *feed, struct token token)
{
    const char *at = feed->buffer + feed->at;
    if (token.stand_in != feed->mended)
        return (struct feed_piece){(const void *)token.stand_in, strlen(token.stand_in)};
    if (feed->mended_count++ == 0)
        feed->first_mended = position_at(feed, feed->at);
    return (struct feed_piece){(const void *)feed->mended,
                               mend_escape(at + 1, at + token.count - 1, feed->mended)};
}

static bool starts_event(const char *at, char previous)
{
    if (*at != '{' || previous != ',')
        return false;
    at += 1 + strspn(at + 1, " \t\r\n");
    return strncmp(at, "\"ph\"", 4) == 0 || strncmp(at, "\"name\"", 6) == 0;
}

static void skip(struct feed *feed, size_t end)
{
    for (; feed->at < end && !starts_event(feed->buffer + feed->at, feed->previous); feed->at++)
        if (!is_blank(feed->buffer[feed->at]))
            feed->previous = feed->buffer[feed->at];
    feed->skipping = feed->at == end;
}

static enum feed_state end_state(struct feed *feed)
{
    int code;
    gzerror(feed->file, &code);
    feed->piece_at = feed->at = feed->count;
    return code == Z_OK || code == Z_BUF_ERROR ? FEED_END : FEED_BROKEN;
}

enum feed_state feed_next(struct feed *feed, struct feed_piece *piece)
{
    refill(feed);
    if (feed->at == feed->count)
        return end_state(feed);
    size_t end = feed->count - feed->at < PIECE_BYTES ? feed->count : feed->at + PIECE_BYTES;
    if (feed->skipping)
        skip(feed, end);
    feed->piece_at = feed->at;
    feed->standing_in = false;
    while (feed->at < end) {
        if (is_blank(feed->buffer[feed->at])) {
            feed->at++;
            continue;
        }
        struct token token = scan(feed);
        if ((token.state != FEED_PIECE || token.stand_in) && feed->at > feed->piece_at)
            break;
        if (token.state != FEED_PIECE)
            return token.state == FEED_END ? end_state(feed) : token.state;
        feed->standing_in = token.stand_in;
        if (token.stand_in)
            *piece = stand_in(feed, token);
        pass_over(feed, token);
        if (token.stand_in)
            return FEED_PIECE;
    }
    *piece = (struct feed_piece){(const void *)(feed->buffer + feed->piece_at),
                                 feed->at - feed->piece_at};
    return FEED_PIECE;
}

void feed_skip_to_event(struct feed *feed, size_t offset, const char *open)
{
    feed->at = index_of(feed, offset);
    feed->skipping = true;
    feed->previous = '\0';
    feed->depth = strlen(open);
    memcpy(feed->open + 1, open, feed->depth);
}

uint64_t feed_mended(const struct feed *feed, struct feed_position *first)
{
    *first = feed->first_mended;
    return feed->mended_count;
}

uint64_t feed_read_bytes(const struct feed *feed)
{
    return (uint64_t)gzoffset(feed->file);
}
