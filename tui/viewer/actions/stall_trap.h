/* Freezes a live screen on the next stall, or on what meets --when. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_STALL_TRAP_H
#define DSTOP_TUI_VIEWER_ACTIONS_STALL_TRAP_H

#include "tui/viewer/state/state.h"

/* For the key: sets the trap, or takes it away. */
void stall_trap_turn(struct viewer *viewer, int key);
/* False when memory runs out. */
bool stall_trap_set(struct viewer *viewer);
void stall_trap_close(struct stall_trap *trap);
/* After each update. A trap that has sprung is set again when the screen runs on. */
void stall_trap_poll(struct viewer *viewer);
/* "a stall", or the condition; NULL while none is awaited. */
const char *stall_trap_awaited(const struct viewer *viewer);
/* Why --when can never be met, or NULL. */
const char *stall_trap_refusal(const struct viewer *viewer);

#endif
