/* Finds the process's CPython, and keeps it from freeing a thread's frames while that thread reads
 * them: as Python ends, it frees those of its daemon threads, which may be in a CUDA call. */
#ifndef DSTOP_CAPTURE_AGENT_SITES_INTERPRETER_H
#define DSTOP_CAPTURE_AGENT_SITES_INTERPRETER_H

#include <stdbool.h>

/* On the thread that runs the window. False if the loader was busy, and it must be asked again. */
bool interpreter_find(void);
bool interpreter_found(void);
void interpreter_after_fork(void);

/* The calling thread's PyThreadState, or NULL. Until interpreter_leave, which only follows one that
 * is not NULL, the thread may read its frames, and must neither wait nor free memory. */
const void *interpreter_enter(void);
void interpreter_leave(void);
bool interpreter_is_code_type(const void *type);

#endif
