/* Turns one process's wire records into slices. It trusts nothing in them: a record that is not
 * well formed is counted and skipped. One of a type that a later agent knows is only skipped. */
#ifndef DSTOP_CAPTURE_DECODE_DECODE_H
#define DSTOP_CAPTURE_DECODE_DECODE_H

#include "capture/decode/decoder.h"
#include "capture/decode/pool.h"

struct decoder *decode_open(struct trace *trace, uint32_t process, int64_t shift_ns);
/* From now on, calls and probes get their stacks. `shared` must outlast the decoder. False when
 * memory runs out. */
bool decode_with_stacks(struct decoder *decoder, struct wire_sites *shared, int64_t zero_ns);
void decode_close(struct decoder *decoder);
void decode_runs(struct decoder *decoder, const unsigned char *bytes, size_t size_bytes);
/* One record, of which `size_bytes` are there. `tid` is its block's. */
void decode_record(struct decoder *decoder, int32_t tid, const struct wire_head *head);
/* Brings the notes about missed work up to date; unless `exactly`, only those far behind. */
void decode_note_missed(struct decoder *decoder, bool exactly);
void decode_renumber(struct decoder *decoder, const struct renumbering *renumbering);

#endif
