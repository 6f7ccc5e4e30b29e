/* Which lane holds the call with a correlation id, for processes in which very many threads call
 * CUDA. Private to this folder. */
#ifndef DSTOP_MODEL_TRACE_CALLERS_H
#define DSTOP_MODEL_TRACE_CALLERS_H

#include "model/trace/lane.h"

struct callers *callers_open(void);
void callers_close(struct callers *callers);
/* When calls have been committed, or lanes have moved. */
void callers_forget(struct callers *callers);

/* False while there is no table: search the lanes, and say how many with callers_searched.
 * Otherwise `lane` is set, to NO_ID if no call has the id. Readers on two threads may ask at once.
 */
bool callers_find(struct callers *callers, const struct lane *lanes, uint32_t process,
                  uint32_t correlation, uint32_t *lane);
/* `lanes` and `count` are all the trace's. */
void callers_searched(struct callers *callers, const struct lane *lanes, size_t count,
                      size_t searched);

#endif
