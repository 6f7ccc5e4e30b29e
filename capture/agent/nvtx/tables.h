/* Puts the agent's functions into NVTX's tables. Every module that uses NVTX has its own. */
#ifndef DSTOP_CAPTURE_AGENT_NVTX_TABLES_H
#define DSTOP_CAPTURE_AGENT_NVTX_TABLES_H

#include "capture/agent/core/source.h"

/* It finds and fills the tables of modules that started with no tool. */
extern const struct agent_source tables_source;

/* These fill the table of a module that is starting and has asked for a tool. */
bool tables_inject(const void *(*get_export_table)(uint32_t id));
bool tables_inject_extension(const void *extension);

#endif
