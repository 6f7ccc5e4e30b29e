/* How work that blocks for long says how far it has come. */
#ifndef DSTOP_MODEL_BASE_PROGRESS_H
#define DSTOP_MODEL_BASE_PROGRESS_H

/* The share of work whose end is not known. */
#define PROGRESS_UNKNOWN (-1.0)

struct progress {
    /* Called often; NULL if nobody listens. `doing` is a verb, and `share` runs from 0 to 1. */
    void (*tell)(void *context, const char *doing, double share);
    void *context;
};

static inline void progress_tell(struct progress progress, const char *doing, double share)
{
    if (progress.tell)
        progress.tell(progress.context, doing, share);
}

#endif
