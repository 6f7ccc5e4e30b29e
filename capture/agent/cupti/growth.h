/* Tells when CUPTI has begun to leak with each kernel, so that tracing must stop. Any thread. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_GROWTH_H
#define DSTOP_CAPTURE_AGENT_CUPTI_GROWTH_H

#include <stdbool.h>

/* For each record of GPU work. */
void growth_note_work(bool has_times);
/* CUPTI is being switched off during a copy. */
void growth_suspect(void);
/* To be asked at each flush, by one thread at a time. */
bool growth_is_leak(void);
/* CUPTI has been removed, and starts afresh. */
void growth_forget(void);

#endif
