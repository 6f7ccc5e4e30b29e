/* Keeps the ranges that are open in the door, in and out of windows, so that a window can show one
 * that began before it. For a process that has a door. Any thread; it never waits.
 *
 * `epoch` is the open window's if that records the call, and otherwise 0. */
#ifndef DSTOP_CAPTURE_AGENT_NVTX_OPEN_H
#define DSTOP_CAPTURE_AGENT_NVTX_OPEN_H

#include "capture/agent/core/ranges.h"

void open_push(struct thread_state *state, uint32_t stack, const struct range_texts *texts,
               uint32_t epoch);
/* These two return true if the range began before the window; they have then written its end. */
bool open_pop(struct thread_state *state, uint32_t stack, uint32_t epoch);
bool open_end(uint64_t id, uint32_t epoch);
/* Returns the range's id. `serial` is unique. */
uint64_t open_start(uint64_t serial, const struct range_texts *texts, uint32_t epoch);
void open_end_thread(struct thread_state *state);

#endif
