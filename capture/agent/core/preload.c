/* The environment is read once, because the program may change or overwrite it. */
#include "capture/agent/core/preload.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "capture/agent/core/gate.h"
#include "capture/agent/core/self.h"

#define INJECTION_VARIABLE "NVTX_INJECTION64_PATH"
#define AGENT_NAME "dstop-agent"

static char windows_path[512];
static int32_t tree;
static uint32_t harmless_filters;
static struct mailbox *made;
static bool preloaded;
static atomic_bool injected, sealed;

static uint32_t read_number(const char *variable)
{
    const char *text = getenv(variable);
    return text ? (uint32_t)strtoul(text, NULL, 10) : 0;
}

static void map_stand_in(void)
{
    void *memory =
        mmap(NULL, MAILBOX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    made = memory == MAP_FAILED ? NULL : memory;
}

/* The agent's name is struck out where it stands, because unsetenv takes a lock. Loading it costs a
 * later program system calls of its loader's, and so does NVTX's dlopen in this one. */
static void leave_environment(void)
{
    static const char *const variables[] = {INJECTION_VARIABLE, "CUDA_INJECTION64_PATH"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        char *value = getenv(variables[i]);
        if (value && strstr(value, AGENT_NAME))
            value[-2] = '_';
    }
    char *list = getenv("LD_PRELOAD"), *at = list ? strstr(list, AGENT_NAME) : NULL;
    while (at > list && !strchr(": ", at[-1]))
        at--;
    if (at)
        memset(at, ' ', strcspn(at, ": "));
    injected = false;
}

void preload_init(const char *agent_path, bool able)
{
    const char *slash = strrchr(agent_path, '/'), *injection = getenv(INJECTION_VARIABLE);
    size_t folder_bytes = slash ? (size_t)(slash + 1 - agent_path) : 0;
    if (folder_bytes + sizeof MAILBOX_WINDOWS_NAME <= sizeof windows_path)
        memcpy(mempcpy(windows_path, agent_path, folder_bytes), MAILBOX_WINDOWS_NAME,
               sizeof MAILBOX_WINDOWS_NAME);
    tree = (int32_t)read_number(MAILBOX_TREE_VARIABLE);
    harmless_filters = read_number(MAILBOX_FILTERS_VARIABLE);
    preloaded = true;
    injected = able && injection && strstr(injection, AGENT_NAME);
    struct self_status status;
    sealed = !self_read_thread(&status) || status.filters > harmless_filters;
    if (status.filters > harmless_filters)
        leave_environment();
    if (sealed || !injected)
        map_stand_in();
}

bool preload_injected(void)
{
    return injected;
}

static void map_segment(void)
{
    int id = shmget(IPC_PRIVATE, MAILBOX_BYTES, SHM_NORESERVE | 0600);
    if (id < 0)
        return;
    void *memory = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    made = (intptr_t)memory == -1 ? NULL : memory;
}

bool preload_open(void)
{
    struct self_status status;
    if (!sealed && preloaded)
        sealed = !self_read_thread(&status) || status.filters > harmless_filters;
    if (!preloaded || gate.mailbox)
        return !sealed;
    if (!sealed && injected) {
        gate_protect();
        map_segment();
    }
    if (!made)
        map_stand_in();
    if (made && injected) {
        made->pid = gate.pid;
        made->filters = harmless_filters;
        gate.mailbox = made;
        gate.bits |= GATE_MAILBOX;
    }
    return !sealed;
}

static uint32_t locked_sources(int fd, int32_t pid)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = mailbox_lock_start(pid), .l_len = 1};
    bool held = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
    return held ? (uint32_t)lock.l_len & WIRE_SOURCES_ALL : 0;
}

uint32_t preload_wanted_sources(void)
{
    int fd = gate.mailbox ? self_open(windows_path) : -1;
    if (fd < 0)
        return 0;
    uint32_t sources = locked_sources(fd, gate.pid) | locked_sources(fd, tree);
    self_close(fd);
    return sources;
}

void preload_publish(void)
{
    struct mailbox *mailbox = gate.mailbox;
    if (mailbox && !mailbox->magic && !sealed)
        mailbox->magic = MAILBOX_MAGIC;
}

void preload_seal(void)
{
    if (preloaded && !made && !sealed)
        map_stand_in();
    if (made)
        made->magic = 0;
    if (preloaded)
        leave_environment();
    sealed = true;
}

bool preload_sealed(void)
{
    return sealed;
}

bool preload_after_fork(void)
{
    /* What stays mapped tells dstop that this child will not call it. */
    if (sealed || (preloaded && !injected))
        return false;
    if (made)
        munmap(made, MAILBOX_BYTES);
    made = NULL;
    return true;
}
