/* Reads activity records that were saved from a real GPU; see tests/fixtures/cupti. */
#ifndef DSTOP_TESTS_FAKES_REPLAY_H
#define DSTOP_TESTS_FAKES_REPLAY_H

#include <stdint.h>

typedef void replay_sink(const uint8_t *record, uint32_t size_bytes);

/* `stem` names the pair of files. Name pointers are made good, and times are moved so that the
 * earliest is `first_ns`. Gives the latest. */
int64_t replay_read(const char *stem, int64_t first_ns, replay_sink *sink);

#endif
