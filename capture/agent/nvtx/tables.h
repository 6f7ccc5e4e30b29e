/* Puts the agent's functions into NVTX's tables. Every module that uses NVTX has its own. */
#ifndef DSTOP_CAPTURE_AGENT_NVTX_TABLES_H
#define DSTOP_CAPTURE_AGENT_NVTX_TABLES_H

#include "capture/agent/core/module.h"

/* Finds and fills the tables of a module that started with no tool. False if another tool has one.
 */
bool tables_hook(const struct module *module);
/* Fills the table of a module that is starting and has asked for a tool. */
bool tables_inject(const void *(*get_export_table)(uint32_t id));

#endif
