/* Fills a layout from the target, and finds its agent. Opening and closing use the allocator. */
#ifndef DSTOP_CAPTURE_ATTACH_LAYOUT_SCAN_H
#define DSTOP_CAPTURE_ATTACH_LAYOUT_SCAN_H

#include "capture/attach/layout.h"
#include "capture/attach/result.h"
#include "model/base/error.h"

/* ATTACH_BUSY means that the program is still starting. Close it whatever the result. */
enum attach_result layout_open(struct layout *layout, int32_t pid, struct error *error);
void layout_close(struct layout *layout);

/* The address of a function in the first agent that the loader lists, or 0. */
uint64_t layout_find_in_agent(const struct layout *layout, const char *function);

#endif
