/* The agent's life inside the target. It never prints, exits or aborts, leaves errno alone, waits
 * only for bounded times, and is never unloaded. */
#ifndef DSTOP_CAPTURE_AGENT_AGENT_H
#define DSTOP_CAPTURE_AGENT_AGENT_H

#include "capture/agent/core/module.h"

/* Starts the agent's thread, unless it runs already. Any thread. */
void agent_wake(void);
/* Keeps out the agent's thread and forks. False, after a bounded wait, if it was not had. */
bool agent_lock(void);
void agent_unlock(void);
/* Whether the variable names a tool other than dstop. */
bool agent_rival(const char *variable);
/* Whether libraries that the program was linked with may not have run their constructors yet. */
bool agent_starting_up(void);

/* Has `exit` hand the last records over before the exit handlers registered so far. */
void agent_watch_exit(void);
/* Leads `_exit` through the agent, so that a worker's last records are handed over. */
enum {
    AGENT_REDIRECTS = 2
};
void agent_redirects(struct redirect *redirects);

#endif
