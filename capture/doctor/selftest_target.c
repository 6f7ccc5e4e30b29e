/* An unprepared program: it knows nothing of the agent, and is entered like any other. It reaches
 * the GPU through the driver alone, with PTX, and has a table laid out as NVTX 3's is, so that
 * dstop needs neither toolkit nor headers. It runs in a process of its own, and talks on a pipe. */
#include "capture/doctor/selftest_target.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NVTX_CORE = 1,
    NVTX_PUSH = 9,
    NVTX_POP = 11,
    NVTX_DONE = 2,
    NO_DEVICE = 100,
    STUB_LIBRARY = 34,
    NON_BLOCKING = 1,
    PAUSE_MS = 5,
};

/* One thread counts down for a while, and then adds one to a counter. */
static const char ptx[] = ".version 6.1\n.target sm_53\n.address_size 64\n"
                          ".visible .entry count_down(.param .u64 counter) {\n"
                          ".reg .pred %more; .reg .u32 %left, %sum; .reg .u64 %at;\n"
                          "ld.param.u64 %at, [counter]; mov.u32 %left, 2000;\n"
                          "again: ld.volatile.global.u32 %sum, [%at];\n"
                          "st.volatile.global.u32 [%at], %sum;\n"
                          "sub.u32 %left, %left, 1; setp.ne.u32 %more, %left, 0;\n"
                          "@%more bra again;\n"
                          "add.u32 %sum, %sum, 1; st.volatile.global.u32 [%at], %sum;\n"
                          "ret; }\n";

typedef void nvtx_slot(void);

static int get_slots(uint32_t module, nvtx_slot ****slots, unsigned *count);

static void set_version(uint32_t version)
{
    (void)version;
}

/* As it stands after NVTX has started and found no tool. */
static struct {
    volatile uint32_t state;
    size_t callbacks_bytes;
    int (*get_slots)(uint32_t module, nvtx_slot ****slots, unsigned *count);
    size_t version_bytes;
    uint32_t version, reserved;
    void (*set_version)(uint32_t version);
    nvtx_slot *push, *pop;
    nvtx_slot **core[NVTX_POP + 2];
} nvtx __attribute__((used)) = {
    NVTX_DONE, 16, get_slots,   24,
    3,         0,  set_version, .core = {[NVTX_PUSH] = &nvtx.push, [NVTX_POP] = &nvtx.pop}};

static int get_slots(uint32_t module, nvtx_slot ****slots, unsigned *count)
{
    *slots = nvtx.core;
    *count = NVTX_POP + 1;
    return module == NVTX_CORE;
}

static void push(const char *name)
{
    nvtx_slot *slot = __atomic_load_n(&nvtx.push, __ATOMIC_ACQUIRE);
    if (slot)
        ((int (*)(const char *))slot)(name);
}

static void pop(void)
{
    nvtx_slot *slot = __atomic_load_n(&nvtx.pop, __ATOMIC_ACQUIRE);
    if (slot)
        ((int (*)(void))slot)();
}

#define CALLS(X)                                                                                   \
    X(cuInit, unsigned)                                                                            \
    X(cuDeviceGetName, char *, int, int)                                                           \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                      \
    X(cuCtxSetCurrent, void *)                                                                     \
    X(cuModuleLoadData, void **, const void *)                                                     \
    X(cuModuleGetFunction, void **, void *, const char *)                                          \
    X(cuStreamCreate, void **, unsigned)                                                           \
    X(cuStreamSynchronize, void *)                                                                 \
    X(cuMemAlloc_v2, uint64_t *, size_t)                                                           \
    X(cuMemsetD8Async, uint64_t, unsigned char, size_t, void *)                                    \
    X(cuMemcpyDtoH_v2, void *, uint64_t, size_t)                                                   \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, void *, void **, void **)

#define GRAPH_CALLS(X)                                                                             \
    X(cuStreamBeginCapture_v2, void *, int)                                                        \
    X(cuStreamEndCapture, void *, void **)                                                         \
    X(cuGraphInstantiate_v2, void **, void *, void **, char *, size_t)                             \
    X(cuGraphLaunch, void *, void *)

struct selftest_driver {
#define X(name, ...) int (*(name))(__VA_ARGS__);
    CALLS(X)
    GRAPH_CALLS(X)
#undef X
    void *kernel, *streams[SELFTEST_MODELS], *graphs[SELFTEST_MODELS];
    uint64_t counters[SELFTEST_MODELS];
};

static bool checked(int result, const char *call)
{
    if (result != 0)
        dprintf(STDOUT_FILENO, "%c%s gave CUDA error %d\n", SELFTEST_BROKEN, call, result);
    return result == 0;
}

#define CUDA(name, ...) checked(gpu->name(__VA_ARGS__), #name)

static bool load_driver(struct selftest_driver *gpu, enum selftest_work work)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    bool found = library != NULL;
#define X(name, ...) found = found && (*(void **)&gpu->name = dlsym(library, #name));
    CALLS(X)
    if (work == SELFTEST_GRAPHS) {
        GRAPH_CALLS(X)
    }
#undef X
    return found;
}

static enum selftest_gpu open_gpu(struct selftest_driver *gpu, enum selftest_work work, char *name,
                                  int size)
{
    void *context, *module;
    int result = work != SELFTEST_NO_CUDA && load_driver(gpu, work) ? gpu->cuInit(0) : NO_DEVICE;
    if (result == NO_DEVICE || result == STUB_LIBRARY)
        return SELFTEST_NO_GPU;
    bool ok = checked(result, "cuInit") && CUDA(cuDeviceGetName, name, size, 0) &&
              CUDA(cuDevicePrimaryCtxRetain, &context, 0) && CUDA(cuCtxSetCurrent, context) &&
              CUDA(cuModuleLoadData, &module, ptx) &&
              CUDA(cuModuleGetFunction, &gpu->kernel, module, "count_down");
    for (int i = 0; i < SELFTEST_MODELS; i++)
        ok = ok && CUDA(cuStreamCreate, &gpu->streams[i], NON_BLOCKING) &&
             CUDA(cuMemAlloc_v2, &gpu->counters[i], sizeof(uint32_t));
    return ok ? SELFTEST_GPU : SELFTEST_BROKEN;
}

static bool launch_model(struct selftest_driver *gpu, int model)
{
    void *stream = gpu->streams[model], *parameters[] = {&gpu->counters[model]};
    if (gpu->graphs[model])
        return CUDA(cuGraphLaunch, gpu->graphs[model], stream);
    bool ok = CUDA(cuMemsetD8Async, gpu->counters[model], 0, sizeof(uint32_t), stream);
    for (int i = 0; i < SELFTEST_KERNELS; i++)
        ok = ok && CUDA(cuLaunchKernel, gpu->kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
    return ok;
}

static bool make_graphs(struct selftest_driver *gpu)
{
    bool ok = true;
    for (int i = 0; i < SELFTEST_MODELS; i++) {
        void *graph;
        ok = ok && CUDA(cuStreamBeginCapture_v2, gpu->streams[i], 0) && launch_model(gpu, i) &&
             CUDA(cuStreamEndCapture, gpu->streams[i], &graph) &&
             CUDA(cuGraphInstantiate_v2, &gpu->graphs[i], graph, NULL, NULL, 0);
    }
    return ok;
}

static bool check_model(struct selftest_driver *gpu, int model)
{
    uint32_t count = 0;
    if (!CUDA(cuStreamSynchronize, gpu->streams[model]) ||
        !CUDA(cuMemcpyDtoH_v2, &count, gpu->counters[model], sizeof count))
        return false;
    if (count != SELFTEST_KERNELS)
        dprintf(STDOUT_FILENO, "%cthe GPU gave a wrong result\n", SELFTEST_BROKEN);
    return count == SELFTEST_KERNELS;
}

/* `gpu` is NULL without one. */
static bool run_frame(struct selftest_driver *gpu)
{
    static const char *const names[SELFTEST_MODELS] = {"detector", "classifier"};
    bool ok = true;
    push(SELFTEST_FRAME);
    for (int i = 0; i < SELFTEST_MODELS; i++) {
        push(names[i]);
        ok = ok && (!gpu || launch_model(gpu, i));
        pop();
    }
    for (int i = 0; gpu && i < SELFTEST_MODELS; i++)
        ok = ok && check_model(gpu, i);
    pop();
    return ok;
}

/* 1 when the input has ended, and -1 when the wait was disturbed, which an attach must never do. */
static int pause_frame(void)
{
    int ready = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, PAUSE_MS);
    if (ready < 0)
        dprintf(STDOUT_FILENO, "%ca wait was interrupted\n", SELFTEST_BROKEN);
    return ready;
}

static bool run_worker(enum selftest_work work)
{
    struct selftest_driver gpu = {0};
    char name[128] = "";
    enum selftest_gpu state = open_gpu(&gpu, work, name, sizeof name - 1);
    struct selftest_driver *used = state == SELFTEST_GPU ? &gpu : NULL;
    if (state == SELFTEST_BROKEN || (used && work == SELFTEST_GRAPHS && !make_graphs(used)) ||
        !run_frame(used))
        return false;
    dprintf(STDOUT_FILENO, "%c%s\n", state, name);
    int paused;
    while ((paused = pause_frame()) == 0)
        if (!run_frame(used))
            return false;
    return paused > 0;
}

bool selftest_target_run(void)
{
    const char *work = getenv(SELFTEST_VARIABLE);
    pid_t tester = getppid(), worker = fork();
    prctl(PR_SET_PTRACER, tester);
    prctl(PR_SET_NAME, worker == 0 ? SELFTEST_WORKER : "camera");
    if (worker <= 0)
        return worker == 0 && run_worker(work ? (enum selftest_work)work[0] : SELFTEST_LAUNCHES);
    int paused, status;
    do {
        push("capture");
        paused = pause_frame();
        pop();
    } while (paused == 0);
    if (waitpid(worker, &status, 0) != worker)
        return false;
    if (WIFSIGNALED(status))
        dprintf(STDOUT_FILENO, "%cthe worker died of signal %d\n", SELFTEST_BROKEN,
                WTERMSIG(status));
    return paused > 0 && status == 0;
}
