// A launch-bound program: threads launch a tiny counting kernel without pause. It answers each line
// of input, and at the end checks that no launch was lost or repeated.
//   launcher THREADS [graph]     `graph` instantiates one at the start
//   rate    the median nanoseconds a launch, over half a second
//   graph   runs the graph once, and checks its result
//   loop    runs the graph with every batch from now on
//   name    gives each thread's stream an NVTX name
//   bare, bare-calls   switches CUPTI on with no tracer behind it: the floor for any tracer's cost
#include <cupti.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExtCudaRt.h>

#include <algorithm>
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

enum { BATCH = 200, GRAPH_KERNELS = 10 };

static std::atomic<bool> stopping, looping, naming;
static std::atomic<long> launches;
static cudaGraphExec_t graph;
static cudaStream_t graph_stream;
static unsigned long long *graph_counter, graph_runs;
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
    CHECK(cudaMalloc(&counter, sizeof *counter));
    CHECK(cudaMemsetAsync(counter, 0, sizeof *counter, *stream));
    return counter;
}

static void run_graph()
{
    CHECK(cudaGraphLaunch(graph, graph_stream));
    expect(graph_counter, ++graph_runs * GRAPH_KERNELS, graph_stream);
}

static void launch(int index)
{
    cudaStream_t stream;
    unsigned long long *counter = prepare(&stream), done = 0;
    for (; !stopping; done += BATCH, launches += BATCH) {
        if (naming)
            nvtxNameCudaStreamA(stream, "counting");
        for (int i = 0; i < BATCH; i++)
            count<<<1, 1, 0, stream>>>(counter);
        CHECK(cudaStreamSynchronize(stream));
        if (looping && index == 0)
            run_graph();
    }
    expect(counter, done, stream);
}

static void make_graph()
{
    cudaGraph_t captured;
    graph_counter = prepare(&graph_stream);
    CHECK(cudaStreamBeginCapture(graph_stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < GRAPH_KERNELS; i++)
        count<<<1, 1, 0, graph_stream>>>(graph_counter);
    CHECK(cudaStreamEndCapture(graph_stream, &captured));
    CHECK(cudaGraphInstantiate(&graph, captured));
    run_graph();
}

static double rate()
{
    std::vector<double> samples;
    for (int i = 0; i < 9; i++) {
        long before = launches;
        auto began = std::chrono::steady_clock::now();
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        for (long seen = launches; seen == launches;) {
        }
        long made = launches - before;
        samples.push_back((std::chrono::steady_clock::now() - began).count() / double(made));
        for (long seen = launches; seen == launches;) {
        }
    }
    std::sort(samples.begin(), samples.end());
    return samples[samples.size() / 2];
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
    for (auto kind : {CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
                      CUPTI_ACTIVITY_KIND_SYNCHRONIZATION})
        if (calls)
            CHECK(CUPTI(cuptiActivityEnable)(kind));
}

int main(int count, char **arguments)
{
    if (count > 2)
        make_graph();
    std::vector<std::thread> threads;
    for (int i = 0; i < (count > 1 ? atoi(arguments[1]) : 1); i++)
        threads.emplace_back(launch, i);
    while (launches < 100 * BATCH)
        std::this_thread::yield();
    std::cout << "ready" << std::endl;
    for (std::string line; std::getline(std::cin, line);) {
        looping = looping || line == "loop";
        naming = naming || line == "name";
        if (line == "graph")
            run_graph();
        if (line.rfind("bare", 0) == 0)
            start_bare_cupti(line != "bare");
        std::cout << (line == "rate" ? rate() : 0) << std::endl;
    }
    stopping = true;
    for (auto &thread : threads)
        thread.join();
    if (graph)
        run_graph();
}
