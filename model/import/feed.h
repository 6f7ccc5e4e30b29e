/* Hands a JSON file, plain or gzipped, to a strict parser in pieces, and mends on the way what
 * PyTorch is known to write wrongly. Valid JSON passes unchanged. */
#ifndef DSTOP_MODEL_IMPORT_FEED_H
#define DSTOP_MODEL_IMPORT_FEED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FEED_MAX_DEPTH = 64,
    FEED_MAX_STRING_BYTES = 1 << 20
};

enum feed_state {
    FEED_PIECE,
    FEED_END,
    FEED_BROKEN, /* the end, because the file could not be read or unpacked any further */
    FEED_TOO_DEEP,
    FEED_TOO_LONG,
};

/* Lent until the next call. */
struct feed_piece {
    const unsigned char *bytes;
    size_t count;
};

/* In the unpacked text. Lines count from 1, bytes from 0. */
struct feed_position {
    uint64_t line, byte;
};

struct feed;

/* Reads `fd` from its start, and borrows it. NULL when memory runs out. */
struct feed *feed_open(int fd);
void feed_close(struct feed *feed);
enum feed_state feed_next(struct feed *feed, struct feed_piece *piece);
/* Of a byte of the latest piece; once there are no more pieces, of where they stopped. */
struct feed_position feed_position(const struct feed *feed, size_t offset);
/* After the parser failed at this byte: goes on from the next thing that looks like an event, as if
 * only the brackets in `open` had come before it. */
void feed_skip_to_event(struct feed *feed, size_t offset, const char *open);
/* How many strings were mended, and where the first one was. */
uint64_t feed_mended(const struct feed *feed, struct feed_position *first);
/* Of the file as it is stored. */
uint64_t feed_read_bytes(const struct feed *feed);

#endif
