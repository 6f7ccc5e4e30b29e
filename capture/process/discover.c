/* Takes one snapshot of all processes, and climbs from each that uses a GPU library to the top of
 * its pipeline. Choosing a pipeline enters every process under its top, so the climb stops at the
 * first parent that is in doubt. One thread only. */
#include "capture/process/discover.h"

#include <errno.h>
#include <fnmatch.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/container.h"
#include "capture/process/features.h"
#include "model/trace/trace.h"

enum {
    USES_AGENT = 256, /* listed, because someone chose it before */
    DEPTH_MOST = 256, /* a snapshot with reused pids can hold a loop */
};

static const char *const shells[] = {"sh",  "bash", "dash", "zsh",     "fish",
                                     "ash", "ksh",  "*csh", "busybox", NULL};
/* Programs that start other people's work. */
static const char *const hosts[] = {
    "init",        "systemd*",  "sshd*", "tmux*",     "screen",        "SCREEN", "login",
    "su",          "sudo",      "cron",  "tini*",     "docker*",       "conmon", "runc*",
    "containerd*", "dumb-init", "s6-*",  "catatonit", "supervisord",   "runsv*", "mosh-server",
    "gnome-*",     "jupyter*",  "xterm", "konsole",   "nvidia-cuda-*", NULL};

static const struct {
    unsigned sign;
    uint32_t flag;
} flag_signs[] = {{FEATURE_PYTORCH, PROCESS_PYTORCH},
                  {FEATURE_HOLOSCAN, PROCESS_HOLOSCAN},
                  {FEATURE_DEEPSTREAM, PROCESS_DEEPSTREAM},
                  {FEATURE_TENSORRT, PROCESS_TENSORRT},
                  {FEATURE_GSTREAMER, PROCESS_GSTREAMER}};

struct process_node {
    int32_t pid;
    struct proc_stat stat;
    struct process_node *parent;
    struct stat program; /* all zeros when it may not be read */
    bool ours;           /* a dstop, or an ancestor of this one */
    bool top;
    unsigned uses;
    uint32_t branches; /* tops of pipelines that it started in its own process group */
};

typedef ARRAY(struct process_node) node_list;

static bool matches(const char *const *patterns, const char *name)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

bool discover_starts_others(const char *name)
{
    return matches(shells, name) || matches(hosts, name);
}

static bool same_program(const struct stat *a, const struct stat *b)
{
    return a->st_ino && a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

static int compare_nodes(const void *a, const void *b)
{
    return ((const struct process_node *)a)->pid - ((const struct process_node *)b)->pid;
}

static struct process_node *find_node(const node_list *nodes, int32_t pid)
{
    struct process_node key = {.pid = pid};
    return nodes->count ? bsearch(&key, nodes->items, nodes->count, sizeof key, compare_nodes)
                        : NULL;
}

static bool add_node(node_list *nodes, int32_t pid, const struct stat *dstop)
{
    struct process_node node = {.pid = pid};
    char path[64];
    if (!proc_stat(pid, &node.stat) || (node.stat.state == 'Z' && node.stat.threads <= 1))
        return true;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    if (stat(path, &node.program) != 0)
        node.program.st_ino = 0;
    node.ours = same_program(&node.program, dstop) || strcmp(node.stat.name, "dstop") == 0;
    return ARRAY_PUSH(*nodes, node);
}

static bool take_snapshot(node_list *nodes, struct error *error)
{
    proc_ids pids = {0};
    struct stat dstop = {0};
    bool ok = proc_list(&pids) && stat("/proc/self/exe", &dstop) == 0;
    for (size_t i = 0; ok && i < pids.count; i++)
        ok = add_node(nodes, pids.items[i], &dstop);
    if (!ok)
        error_set(error, "cannot list the processes in /proc: %s", strerror(errno));
    free(pids.items);
    if (nodes->count)
        qsort(nodes->items, nodes->count, sizeof *nodes->items, compare_nodes);
    for (size_t i = 0; i < nodes->count; i++)
        nodes->items[i].parent = find_node(nodes, nodes->items[i].stat.parent_pid);
    struct process_node *node = find_node(nodes, getpid());
    for (int depth = 0; node && depth < DEPTH_MOST; node = node->parent, depth++)
        node->ours = true;
    return ok;
}

/* A shell that runs a script is a launcher like any other; the rest are someone's shell. */
static bool is_host(const struct process_node *node)
{
    char arguments[256];
    if (!matches(shells, node->stat.name))
        return node->ours || matches(hosts, node->stat.name);
    ssize_t length = proc_read(arguments, sizeof arguments, "/proc/%d/cmdline", node->pid);
    size_t second = strlen(arguments) + 1;
    return node->ours || (ssize_t)second >= length || arguments[second] == '-';
}

static unsigned read_uses(const struct process_node *node, size_t *hidden)
{
    unsigned features;
    if (node->ours || matches(hosts, node->stat.name))
        return 0;
    if (!features_read(node->pid, &features)) {
        *hidden += errno == EACCES || errno == EPERM;
        return 0;
    }
    bool nvtx = (features & FEATURE_NVTX) || features_program_has_nvtx(node->pid);
    return (features_has_cuda(features) ? USES_CUDA : 0U) | (nvtx ? USES_NVTX : 0U) |
           (features & FEATURE_GSTREAMER ? USES_GSTREAMER : 0U) |
           ((features & FEATURE_AGENT) && !is_host(node) ? USES_AGENT : 0U);
}

static bool may_climb(const struct process_node *node)
{
    return node->parent && !is_host(node->parent) &&
           container_same_namespace(node->pid, node->parent->pid, "pid");
}

static bool same_command(int32_t pid, int32_t other_pid)
{
    char one[1024], other[1024];
    proc_command(pid, one, sizeof one);
    proc_command(other_pid, other, sizeof other);
    return strcmp(one, other) == 0;
}

/* A fork, or a new interpreter in the parent's session, as Python's spawn and forkserver make. */
static bool is_worker(const struct process_node *node)
{
    return may_climb(node) && same_program(&node->program, &node->parent->program) &&
           (getsid(node->pid) == getsid(node->parent->pid) ||
            same_command(node->pid, node->parent->pid));
}

static struct process_node *climb(struct process_node *node)
{
    for (int depth = 0; depth < DEPTH_MOST && is_worker(node); depth++)
        node = node->parent;
    return node;
}

/* A launcher, such as ros2 launch or a script, joins the several programs that it started. */
static void join_under_launchers(node_list *nodes)
{
    for (size_t i = 0; i < nodes->count; i++) {
        struct process_node *node = &nodes->items[i];
        if (node->top && may_climb(node) && getpgid(node->pid) == getpgid(node->parent->pid))
            node->parent->branches++;
    }
    for (size_t i = 0; i < nodes->count; i++)
        nodes->items[i].top |= nodes->items[i].branches > 1;
}

static bool is_under(const struct process_node *node, const struct process_node *top)
{
    for (int depth = 0; node && node != top && depth < DEPTH_MOST; depth++)
        node = node->parent;
    return node == top;
}

static bool is_inside_another(const struct process_node *top)
{
    const struct process_node *node = top;
    for (int depth = 0; (node = node->parent) && depth < DEPTH_MOST; depth++)
        if (node->top &&
            (getsid(node->pid) == getsid(top->pid) || (node == top->parent && may_climb(top))))
            return true;
    return false;
}

static struct running_pipeline describe(const node_list *nodes, const struct process_node *top)
{
    struct running_pipeline pipeline = {.pid = top->pid};
    for (size_t i = 0; i < nodes->count; i++) {
        if (is_under(&nodes->items[i], top)) {
            pipeline.processes++;
            pipeline.uses |= nodes->items[i].uses & ~(unsigned)USES_AGENT;
        }
    }
    uid_t uid = (uid_t)container_user(top->pid);
    const struct passwd *user = getpwuid(uid);
    if (user)
        snprintf(pipeline.user, sizeof pipeline.user, "%s", user->pw_name);
    else
        snprintf(pipeline.user, sizeof pipeline.user, "%u", uid);
    container_name(top->pid, pipeline.container, sizeof pipeline.container);
    proc_command(top->pid, pipeline.command, sizeof pipeline.command);
    if (!pipeline.command[0])
        snprintf(pipeline.command, sizeof pipeline.command, "%s", top->stat.name);
    return pipeline;
}

bool discover_pipelines(pipeline_list *pipelines, size_t *hidden, struct error *error)
{
    node_list nodes = {0};
    size_t unreadable = 0;
    bool ok = take_snapshot(&nodes, error);
    pipelines->count = 0;
    for (size_t i = 0; ok && i < nodes.count; i++) {
        nodes.items[i].uses = read_uses(&nodes.items[i], &unreadable);
        if (nodes.items[i].uses)
            climb(&nodes.items[i])->top = true;
    }
    join_under_launchers(&nodes);
    for (size_t i = 0; ok && i < nodes.count; i++)
        if (nodes.items[i].top && !is_inside_another(&nodes.items[i]))
            ok = ARRAY_PUSH(*pipelines, describe(&nodes, &nodes.items[i])) ||
                 error_set(error, "out of memory");
    if (hidden)
        *hidden = unreadable;
    free(nodes.items);
    return ok;
}

static bool select_pids(bool (*chosen)(const struct process_node *node, const char *text),
                        const char *text, proc_ids *pids, struct error *error)
{
    node_list nodes = {0};
    bool ok = take_snapshot(&nodes, error);
    pids->count = 0;
    for (size_t i = 0; ok && i < nodes.count; i++)
        if (!nodes.items[i].ours && chosen(&nodes.items[i], text))
            ok = ARRAY_PUSH(*pids, nodes.items[i].pid) || error_set(error, "out of memory");
    free(nodes.items);
    return ok;
}

/* Kernel threads have no command. */
static bool is_named(const struct process_node *node, const char *text)
{
    char command[16384];
    proc_command(node->pid, command, sizeof command);
    return command[0] && (strstr(node->stat.name, text) || strstr(command, text));
}

static bool has_cuda(const struct process_node *node, const char *text)
{
    unsigned features;
    (void)text;
    return !matches(hosts, node->stat.name) && features_read(node->pid, &features) &&
           features_has_cuda(features);
}

bool discover_named(const char *text, proc_ids *pids, struct error *error)
{
    return select_pids(is_named, text, pids, error);
}

bool discover_cuda(proc_ids *pids, struct error *error)
{
    return select_pids(has_cuda, NULL, pids, error);
}

uint32_t discover_flags(int32_t pid)
{
    char value[16];
    unsigned features;
    uint32_t flags = 0;
    features_read(pid, &features);
    for (size_t i = 0; i < COUNT_OF(flag_signs); i++)
        flags |= features & flag_signs[i].sign ? flag_signs[i].flag : 0;
    if (proc_variable(pid, "CUDA_LAUNCH_BLOCKING", value, sizeof value) &&
        strtol(value, NULL, 10) != 0)
        flags |= PROCESS_LAUNCH_BLOCKING;
    return flags;
}
