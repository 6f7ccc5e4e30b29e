// A launch-bound program: threads launch a tiny counting kernel without pause. It answers each line
// of input, and at the end checks that no launch was lost or repeated.
//   launcher THREADS [graph [KERNELS]]     `graph` instantiates one at the start
//   burst   launches from the main thread for a moment, and answers the nanoseconds a launch
//   thread  does that from a second thread, which then ends
//   graph   runs the graph once, and checks its result
//   replay  runs it for a moment, with a wait for each run, and answers the nanoseconds a run
//   loop    runs the graph with every batch from now on
//   copy    sets and copies memory after every kernel from now on
//   name    gives each thread's stream an NVTX name
//   bare, bare-calls   switches CUPTI on with no tracer behind it: the floor for any tracer's cost
#include <cupti.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <thread>
#include <vector>

#define CHECK(call)                                                                                \
    if (int code = (call)) {                                                                       \
        printf("failed %d: %s\n", code, #call);                                                    \
        fflush(stdout);                                                                            \
        _Exit(1);                                                                                  \
    }
#define CUPTI(name) reinterpret_cast<decltype(&name)>(dlsym(cupti, #name))

enum { BATCH = 200, WARM_BATCHES = 2, BURST_BATCHES = 10, WARM_RUNS = 5, BURST_RUNS = 30 };
enum { SET_BYTES = 256 * 1024 }; // a small memset takes another way, which has no faults

static std::atomic<bool> stopping, looping, naming, copying;
static std::atomic<long> launches;
static cudaGraphExec_t graph;
static cudaStream_t graph_stream;
static unsigned long long *graph_counter, graph_runs;
static int graph_kernels = 10;
static void *cupti;

__global__ void count(unsigned long long *counter)
{
    ++*counter;
}

static void expect(unsigned long long *counter, unsigned long long wanted, cudaStream_t stream)
{
    unsigned long long found = 0;
    CHECK(cudaMemcpyAsync(&found, counter, sizeof found, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(found != wanted);
}

static unsigned long long *prepare(cudaStream_t *stream)
{
    unsigned long long *counter;
    CHECK(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&counter, sizeof *counter + SET_BYTES)); // the rest is only written
    CHECK(cudaMemsetAsync(counter, 0, sizeof *counter, *stream));
    return counter;
}

static void run_graph()
{
    CHECK(cudaGraphLaunch(graph, graph_stream));
    expect(graph_counter, ++graph_runs * graph_kernels, graph_stream);
}

static void launch_batch(unsigned long long *counter, cudaStream_t stream, bool with_graph)
{
    for (int i = 0; i < BATCH; i++) {
        count<<<1, 1, 0, stream>>>(counter);
        if (copying) {
            CHECK(cudaMemsetAsync(counter + 1, 0, i % 2 ? SET_BYTES : sizeof *counter, stream));
            CHECK(cudaMemcpyAsync(counter + 1, counter, sizeof *counter, cudaMemcpyDeviceToDevice,
                                  stream));
        }
    }
    CHECK(cudaStreamSynchronize(stream));
    if (with_graph)
        run_graph();
}

static void launch(int index)
{
    cudaStream_t stream;
    unsigned long long *counter = prepare(&stream), done = 0;
    for (; !stopping; done += BATCH, launches += BATCH) {
        if (naming)
            nvtxNameCudaStreamA(stream, "counting");
        launch_batch(counter, stream, looping && index == 0);
    }
    expect(counter, done, stream);
}

static void make_graph()
{
    cudaGraph_t captured;
    graph_counter = prepare(&graph_stream);
    CHECK(cudaStreamBeginCapture(graph_stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < graph_kernels; i++)
        count<<<1, 1, 0, graph_stream>>>(graph_counter);
    CHECK(cudaStreamEndCapture(graph_stream, &captured));
    CHECK(cudaGraphInstantiate(&graph, captured));
    run_graph();
}

// The nanoseconds that a step takes. Every launcher is timed on the same core, so that they compare.
template <typename Step> static double time_steps(int warm, int timed, Step step)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed)) {
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
        }
    sched_setaffinity(0, sizeof one, &one);
    auto began = std::chrono::steady_clock::now();
    for (int done = -warm; done < timed; done++) {
        if (done == 0)
            began = std::chrono::steady_clock::now();
        step();
    }
    auto took = std::chrono::steady_clock::now() - began;
    sched_setaffinity(0, sizeof allowed, &allowed);
    return took.count() / double(timed);
}

static double burst()
{
    static cudaStream_t stream;
    static unsigned long long *counter = prepare(&stream);
    auto batch = [] { launch_batch(counter, stream, looping); };
    return time_steps(WARM_BATCHES, BURST_BATCHES, batch) / BATCH;
}

static double replay()
{
    double took = time_steps(WARM_RUNS, BURST_RUNS, [] {
        CHECK(cudaGraphLaunch(graph, graph_stream));
        CHECK(cudaStreamSynchronize(graph_stream));
        graph_runs++;
    });
    run_graph();
    return took;
}

// The calls that dstop listens to, as far as this program makes them.
static void listen_to_calls()
{
    CUpti_SubscriberHandle handle;
    CHECK(CUPTI(cuptiSubscribe)(
        &handle, [](void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}, nullptr));
    CHECK(CUPTI(cuptiEnableCallback)(1, handle, CUPTI_CB_DOMAIN_DRIVER_API,
                                     CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
    CHECK(CUPTI(cuptiEnableCallback)(1, handle, CUPTI_CB_DOMAIN_RUNTIME_API,
                                     CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020));
}

static void start_bare_cupti(bool calls)
{
    CHECK(!(cupti = dlopen("libcupti.so.13", RTLD_NOW)));
    CHECK(CUPTI(cuptiActivityRegisterCallbacks)(
        [](uint8_t **buffer, size_t *size, size_t *most) {
            *buffer = static_cast<uint8_t *>(malloc(*size = 1 << 20));
            *most = 0;
        },
        [](CUcontext, uint32_t, uint8_t *buffer, size_t, size_t) { free(buffer); }));
    CHECK(CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    if (calls)
        listen_to_calls();
}

int main(int count, char **arguments)
{
    if (count > 3)
        graph_kernels = atoi(arguments[3]);
    if (count > 2)
        make_graph();
    std::vector<std::thread> threads;
    for (int i = 0; i < (count > 1 ? atoi(arguments[1]) : 1); i++)
        threads.emplace_back(launch, i);
    if (threads.empty())
        burst();
    while (!threads.empty() && launches < 100 * BATCH)
        std::this_thread::yield();
    std::cout << "ready" << std::endl;
    for (std::string line; std::getline(std::cin, line);) {
        looping = looping || line == "loop";
        copying = copying || line == "copy";
        naming = naming || line == "name";
        if (line == "graph")
            run_graph();
        if (line == "thread")
            std::thread(burst).join();
        if (line.rfind("bare", 0) == 0)
            start_bare_cupti(line != "bare");
        std::cout << (line == "burst" ? burst() : line == "replay" ? replay() : 0) << std::endl;
    }
    stopping = true;
    for (auto &thread : threads)
        thread.join();
    if (graph)
        run_graph();
}
