/* Hands JSON text to a strict parser in pieces, and repairs on the way what
 * PyTorch is known to write wrongly. Valid JSON passes unchanged. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_JSON_SCAN_H
#define DSTOP_MODEL_FORMATS_CHROME_JSON_SCAN_H

#include "model/io/unpack.h"

enum {
    SCAN_MAX_DEPTH = 64,
    SCAN_MAX_NUMBER_BYTES = 4096,
    SCAN_MAX_STRING_BYTES = 1 << 20
};

enum json_scan_state {
    SCAN_PIECE,
    SCAN_END,
    SCAN_TOO_DEEP,
    SCAN_LONG_STRING,
    SCAN_LONG_NUMBER,
};

/* Lent until the next call. */
struct json_scan_piece {
    const unsigned char *bytes;
    size_t count;
};

/* In the unpacked text. Lines count from 1, bytes from 0. */
struct json_scan_position {
    uint64_t line, byte;
};

struct json_scan;

/* Reads the file that `unpack` is at, and borrows it. NULL when memory runs out. */
struct json_scan *json_scan_open(struct unpack *unpack);
void json_scan_close(struct json_scan *scan);
enum json_scan_state json_scan_next(struct json_scan *scan, struct json_scan_piece *piece);
/* Of a byte of the latest piece; once there are no more pieces, of where they stopped. */
struct json_scan_position json_scan_position(const struct json_scan *scan, size_t offset);
/* After the parser failed at this byte: goes on from the next thing that looks like an event, as if
 * only the brackets in `open` had come before it. */
void json_scan_skip_to_event(struct json_scan *scan, size_t offset, const char *open);
/* How many strings were repaired, and where the first one was. */
uint64_t scan_repaired(const struct json_scan *scan, struct json_scan_position *first);

#endif
