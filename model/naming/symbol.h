/* The names of kernels and CUDA calls, made readable. */
#ifndef DSTOP_MODEL_NAMING_SYMBOL_H
#define DSTOP_MODEL_NAMING_SYMBOL_H

#include "model/trace/trace.h"

/* The text id of a kernel's whole name, demangled if it is mangled. */
uint32_t symbol_add_kernel(struct trace *trace, const char *name);
/* The text id of a call's name without its version: cudaLaunchKernel_ptsz_v7000 loses both ends. */
uint32_t symbol_add_call(struct trace *trace, const char *name);
/* A demangled name without return type, scopes, template and function arguments. */
const char *symbol_short(const char *name, char *buffer, size_t size);

#endif
