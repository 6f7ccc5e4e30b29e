/* From inside a pid namespace, only the host's /proc tells which process has a host's pid. */
#include "capture/orin/holders.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/platform/tegra.h"
#include "capture/process/proc.h"
#include "capture/sched/perf.h"
#include "model/base/span.h"

#define FRESH_NS (200 * MS_NS)
/* The last records of a process may be read after it has ended. */
#define LINGER_NS SECOND_NS

enum {
    DEPTH_MOST = 33
};

/* A process's ids, from the host's namespace down to its own. Returns how many. */
static unsigned read_ids(const char *folder, int32_t ids[DEPTH_MOST])
{
    char text[8192], *end;
    unsigned count = 0;
    proc_read(text, sizeof text, "%s/proc/%s/status", tegra_root(), folder);
    char *at = strstr(text, "\nNSpid:");
    for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t' && count < DEPTH_MOST;
         at = end)
        ids[count++] = (int32_t)strtol(at + 1, &end, 10);
    return count;
}

/* Only the host's /proc shows the kernel's threads. */
bool holders_of_host(struct holders *holders)
{
    char text[64];
    int32_t ids[DEPTH_MOST];
    if (perf_has_host_pids())
        return true;
    proc_read(text, sizeof text, "%s/proc/2/comm", tegra_root());
    unsigned count = strcmp(text, "kthreadd\n") == 0 ? read_ids("self", ids) : 0;
    holders->depth = count ? count - 1 : 0;
    return count > 1;
}

/* Another container's process has an id at our depth too, so the namespaces are compared. */
static int32_t find_inside(unsigned depth, int32_t host_pid)
{
    char folder[16], path[PATH_MAX];
    int32_t ids[DEPTH_MOST];
    struct stat space;
    snprintf(folder, sizeof folder, "%d", host_pid);
    snprintf(path, sizeof path, "%s/proc/%d/ns/pid", tegra_root(), host_pid);
    return read_ids(folder, ids) > depth && stat(path, &space) == 0 &&
                   space.st_ino == proc_namespace(ids[depth], "pid")
               ? ids[depth]
               : 0;
}

static void look_up(struct holder *holder, unsigned depth, int64_t now_ns)
{
    char name[sizeof holder->name + 1];
    ssize_t length = proc_read(name, sizeof name, "%s/proc/%d/comm", depth ? tegra_root() : "",
                               holder->given_pid);
    holder->looked_ns = now_ns;
    if (length > 0) {
        name[length - 1] = '\0';
        memcpy(holder->name, name, (size_t)length);
        holder->pid = depth ? find_inside(depth, holder->given_pid) : holder->given_pid;
        holder->has_lived = true;
        holder->missed_ns = 0;
    } else if (holder->missed_ns == 0) {
        holder->missed_ns = now_ns;
    } else if (now_ns - holder->missed_ns > LINGER_NS) {
        *holder = (struct holder){
            .given_pid = holder->given_pid, .looked_ns = now_ns, .missed_ns = holder->missed_ns};
    }
}

const struct holder *holders_find(struct holders *holders, int32_t given_pid, int64_t now_ns)
{
    struct holder *holder = holders->kept, *oldest = holder;
    for (; holder < holders->kept + HOLDERS_KEPT && holder->given_pid != given_pid; holder++)
        oldest = holder->looked_ns < oldest->looked_ns ? holder : oldest;
    if (holder == holders->kept + HOLDERS_KEPT) {
        holder = oldest;
        *holder = (struct holder){.given_pid = given_pid, .pid = holders->depth ? 0 : given_pid};
    }
    if (given_pid > 0 && (holder->looked_ns == 0 || now_ns - holder->looked_ns > FRESH_NS))
        look_up(holder, holders->depth, now_ns);
    return holder;
}
