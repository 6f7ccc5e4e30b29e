// Threads that are in CUDA all the time, each with a habit and with kernels in a module of its own.
// It runs until its input ends, and checks that no launch was lost or repeated. A line of input
// names a libcupti, which it takes and gives back as a profiler would.
//   crowd HABIT...
#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call)                                                                                \
    if (int code = (call)) {                                                                       \
        fprintf(stderr, "failed %d: %s\n", code, #call);                                           \
        _Exit(1);                                                                                  \
    }
#define CUPTI(name) reinterpret_cast<decltype(&name)>(dlsym(cupti, #name))

enum {
    KERNELS = 100
};

static std::atomic<bool> stopping;
static std::atomic<int> warm;
static CUcontext context;

static std::string name_of(int kernel)
{
    return "count" + std::to_string(kernel);
}

static std::string make_code()
{
    std::string code = ".version 6.1\n.target sm_53\n.address_size 64\n";
    for (int i = 0; i < KERNELS; i++)
        code += ".visible .entry " + name_of(i) +
                "(.param .u64 counter) { .reg .u64 %at; ld.param.u64 %at, [counter];"
                "red.global.add.u64 [%at], 1; ret; }\n";
    return code;
}

// One that always holds. Returns its body.
static CUgraph add_condition(CUgraph outer)
{
    CUgraphNode node;
    CUgraphNodeParams condition = {CU_GRAPH_NODE_TYPE_CONDITIONAL};
    CHECK(cuGraphConditionalHandleCreate(&condition.conditional.handle, outer, context, 1,
                                         CU_GRAPH_COND_ASSIGN_DEFAULT));
    condition.conditional.type = CU_GRAPH_COND_TYPE_IF;
    condition.conditional.size = 1;
    condition.conditional.ctx = context;
    CHECK(cuGraphAddNode(&node, outer, nullptr, nullptr, 0, &condition));
    return condition.conditional.phGraph_out[0];
}

struct Worker {
    CUstream stream;
    CUevent event;
    CUdeviceptr counter, scratch = 0;
    int odd_graphs = 0;
    CUmodule module = nullptr;
    CUlibrary library = nullptr;
    CUgraph conditional = nullptr;
    CUgraphExec graph = nullptr;
    CUfunction kernels[KERNELS];
    void *arguments[1] = {&counter};
    unsigned long long launched = 0;

    void load_module()
    {
        CHECK(module ? cuModuleUnload(module) : 0);
        CHECK(cuModuleLoadData(&module, make_code().c_str()));
        for (int i = 0; i < KERNELS; i++)
            CHECK(cuModuleGetFunction(&kernels[i], module, name_of(i).c_str()));
    }

    // As the runtime does it: a kernel is loaded by its first launch.
    void load_library()
    {
        CHECK(library ? cuLibraryUnload(library) : 0);
        CHECK(cuLibraryLoadData(&library, make_code().c_str(), nullptr, nullptr, 0, nullptr,
                                nullptr, 0));
        for (int i = 0; i < KERNELS; i++)
            CHECK(cuLibraryGetKernel(reinterpret_cast<CUkernel *>(&kernels[i]), library,
                                     name_of(i).c_str()));
    }

    void launch()
    {
        for (CUfunction kernel : kernels)
            CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
        launched += KERNELS;
    }

    void launch_in_other_ways()
    {
        CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, nullptr, 0};
        for (int i = 0; i < KERNELS; i++)
            CHECK(i % 10 ? cuLaunchKernelEx(&config, kernels[i], arguments, nullptr)
                         : cuLaunchCooperativeKernel(kernels[i], 1, 1, 1, 1, 1, 1, 0, stream,
                                                     arguments));
        launched += KERNELS;
    }

    // Makes the graph, or gives the one that there is the kernels that are now loaded.
    void capture()
    {
        CUgraph captured;
        CUgraphExecUpdateResultInfo result;
        CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        launch();
        launched -= KERNELS;
        CHECK(cuStreamEndCapture(stream, &captured));
        CHECK(graph ? cuGraphExecUpdate(graph, captured, &result)
                    : cuGraphInstantiate(&graph, captured, 0));
        CHECK(cuGraphDestroy(captured));
    }

    void replay()
    {
        if (!graph)
            capture();
        CHECK(cuGraphLaunch(graph, stream));
        launched += KERNELS;
    }

    void replay_new_graph()
    {
        CHECK(graph ? cuGraphExecDestroy(graph) : 0);
        graph = nullptr;
        load_library();
        replay();
    }

    // The graph still holds the old module.
    void replay_updated_graph()
    {
        CUmodule old = module;
        module = nullptr;
        load_module();
        capture();
        replay();
        CHECK(cuModuleUnload(old));
    }

    // Each call takes the next kind of graph: copies and a memset; host functions at both ends; a
    // child; a condition; one that the device could launch; one with nothing for the GPU; an empty one.
    void replay_odd_graph()
    {
        enum { COPIES, HOST, CHILD, CONDITION, DEVICE, HOST_ONLY, EMPTY, KINDS };
        int kind = odd_graphs++ % KINDS;
        CUgraph outer, inner;
        CUgraphNode node;
        CUgraphExec made;
        CHECK(scratch ? 0 : cuMemAlloc(&scratch, 8192));
        CHECK(cuGraphCreate(&outer, 0));
        inner = outer;
        if (kind == CHILD)
            CHECK(cuGraphCreate(&inner, 0));
        if (kind == CONDITION)
            inner = add_condition(outer);
        CHECK(cuStreamBeginCaptureToGraph(stream, inner, nullptr, nullptr, 0,
                                          CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        for (bool first : {true, false}) {
            if (kind == HOST || kind == HOST_ONLY)
                CHECK(cuLaunchHostFunc(stream, [](void *) {}, nullptr));
            if (kind == COPIES) {
                CHECK(cuMemcpyDtoDAsync(scratch, scratch + 4096, 4096, stream));
                CHECK(cuMemsetD8Async(scratch, 0, 4096, stream));
            }
            if (first && kind < HOST_ONLY)
                launch();
        }
        CHECK(cuStreamEndCapture(stream, &inner));
        if (kind == CHILD) {
            CHECK(cuGraphAddChildGraphNode(&node, outer, nullptr, 0, inner));
            CHECK(cuGraphDestroy(inner));
        }
        CHECK(cuGraphInstantiate(&made, outer, kind == DEVICE ? CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH : 0));
        CHECK(cuGraphUpload(made, stream));
        CHECK(cuGraphLaunch(made, stream));
        CHECK(cuStreamSynchronize(stream));
        CHECK(cuGraphExecDestroy(made));
        CHECK(cuGraphDestroy(outer));
    }

    // The graph is built once, so a late attach hears only of its instantiations.
    void replay_conditional_graph(int runs)
    {
        if (!conditional) {
            CHECK(cuGraphCreate(&conditional, 0));
            CUgraph body = add_condition(conditional);
            CHECK(cuStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0,
                                              CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
            launch();
            launched -= KERNELS;
            CHECK(cuStreamEndCapture(stream, &body));
        }
        CHECK(graph ? cuGraphExecDestroy(graph) : 0);
        CHECK(cuGraphInstantiate(&graph, conditional, 0));
        while (runs--)
            replay();
    }

    void allocate()
    {
        CUdeviceptr memory;
        CHECK(cuMemAlloc(&memory, 4096));
        CHECK(cuMemsetD8Async(memory, 0, 4096, stream));
        CHECK(cuMemFree(memory));
    }

    void make_stream()
    {
        CUstream made;
        CHECK(cuStreamCreate(&made, CU_STREAM_NON_BLOCKING));
        CHECK(cuEventRecord(event, made));
        CHECK(cuStreamDestroy(made));
    }

    void check()
    {
        unsigned long long counted;
        CHECK(cuMemcpyDtoHAsync(&counted, counter, sizeof counted, stream));
        CHECK(cuStreamSynchronize(stream));
        CHECK(counted != launched);
    }
};

static const std::map<std::string, void (*)(Worker &)> habits = {
    {"launch", [](Worker &w) { w.launch(); }},
    {"other-launch", [](Worker &w) { w.launch_in_other_ways(); }},
    {"new-module", [](Worker &w) { w.load_module(), w.launch(); }},
    {"new-library", [](Worker &w) { w.load_library(), w.launch(); }},
    {"graph", [](Worker &w) { w.replay(); }},
    {"new-graph", [](Worker &w) { w.replay_new_graph(); }},
    {"update-graph", [](Worker &w) { w.replay_updated_graph(); }},
    {"odd-graph", [](Worker &w) { w.replay_odd_graph(); }},
    {"condition", [](Worker &w) { w.replay_conditional_graph(100); }},
    {"new-condition", [](Worker &w) { w.replay_conditional_graph(1); }},
    {"allocate", [](Worker &w) { w.allocate(); }},
    {"stream", [](Worker &w) { w.make_stream(); }},
};

static void work(void (*habit)(Worker &))
{
    Worker worker;
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&worker.stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuEventCreate(&worker.event, 0));
    CHECK(cuMemAlloc(&worker.counter, sizeof worker.launched));
    CHECK(cuMemsetD8Async(worker.counter, 0, sizeof worker.launched, worker.stream));
    worker.load_module();
    for (long round = 0; !stopping; warm += round++ == 0) {
        habit(worker);
        if (worker.launched)
            worker.check();
    }
    worker.check();
}

static void profile(const char *path)
{
    void *cupti = dlopen(path, RTLD_NOW);
    CUpti_SubscriberHandle handle;
    CHECK(!cupti);
    CHECK(CUPTI(cuptiSubscribe)(
        &handle, [](void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}, nullptr));
    CHECK(CUPTI(cuptiUnsubscribe)(handle));
}

int main(int count, char **words)
{
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    std::vector<std::thread> threads;
    for (int i = 1; i < count; i++)
        threads.emplace_back(work, habits.at(words[i]));
    while (warm < count - 1)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::cout << "ready" << std::endl;
    for (std::string line; std::getline(std::cin, line); std::cout << 0 << std::endl)
        profile(line.c_str());
    stopping = true;
    for (auto &thread : threads)
        thread.join();
}
