/* From inside a pid namespace, only the host's /proc tells which process has a host's pid. */
#include "capture/orin/pid_names.h"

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
bool pid_names_of_host(struct pid_names *names)
{
    char text[64];
    int32_t ids[DEPTH_MOST];
    if (perf_has_host_pids())
        return true;
    proc_read(text, sizeof text, "%s/proc/2/comm", tegra_root());
    unsigned count = strcmp(text, "kthreadd\n") == 0 ? read_ids("self", ids) : 0;
    names->depth = count ? count - 1 : 0;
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

static void look_up(struct pid_name *entry, unsigned depth, int64_t now_ns)
{
    char name[sizeof entry->name + 1];
    ssize_t length = proc_read(name, sizeof name, "%s/proc/%d/comm", depth ? tegra_root() : "",
                               entry->given_pid);
    entry->looked_ns = now_ns;
    if (length > 0) {
        name[length - 1] = '\0';
        memcpy(entry->name, name, (size_t)length);
        entry->pid = depth ? find_inside(depth, entry->given_pid) : entry->given_pid;
        entry->has_lived = true;
        entry->missed_ns = 0;
    } else if (entry->missed_ns == 0) {
        entry->missed_ns = now_ns;
    } else if (now_ns - entry->missed_ns > LINGER_NS) {
        *entry = (struct pid_name){
            .given_pid = entry->given_pid, .looked_ns = now_ns, .missed_ns = entry->missed_ns};
    }
}

const struct pid_name *pid_names_find(struct pid_names *names, int32_t given_pid, int64_t now_ns)
{
    struct pid_name *entry = names->kept, *oldest = entry;
    for (; entry < names->kept + PID_NAMES_KEPT && entry->given_pid != given_pid; entry++)
        oldest = entry->looked_ns < oldest->looked_ns ? entry : oldest;
    if (entry == names->kept + PID_NAMES_KEPT) {
        entry = oldest;
        *entry = (struct pid_name){.given_pid = given_pid, .pid = names->depth ? 0 : given_pid};
    }
    if (given_pid > 0 && (entry->looked_ns == 0 || now_ns - entry->looked_ns > FRESH_NS))
        look_up(entry, names->depth, now_ns);
    return entry;
}
