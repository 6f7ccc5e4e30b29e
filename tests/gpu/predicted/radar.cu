// Two threads filter a radar channel each, in a stream each. For every frame they allocate and free
// their buffers, and clear one on the default stream. stopwatch.py has the arguments and the file.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <sstream>
#include <string>
#include <thread>

#define CHECK(call)                                                                                \
    if (cudaError_t code = (call)) {                                                               \
        fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(code));                              \
        _Exit(1);                                                                                  \
    }

constexpr int BLOCK = 256, BINS = 1024;
struct Slot {
    double paused, frames, last;
};
struct Channel {
    int samples, blocks, taps, passes;
};
static const Channel CHANNELS[] = {{1 << 19, 64, 48, 12}, {1 << 17, 32, 24, 20}};
static std::set<std::string> changes;

__global__ void window(const float *in, float *out, int count)
{
    int i = blockIdx.x * BLOCK + threadIdx.x;
    out[i] = in[i] * sinpif(float(i) / count);
}

__global__ void filter(const float *in, float *out, int count, int taps)
{
    for (int i = blockIdx.x * BLOCK + threadIdx.x; i < count; i += gridDim.x * BLOCK) {
        float sum = 0;
        for (int tap = 0; tap < taps; tap++)
            sum += in[(i + tap) & (count - 1)] * __cosf(0.02f * tap);
        out[i] = sum / taps;
    }
}

__global__ void integrate(const float *in, float *power)
{
    int i = blockIdx.x * BLOCK + threadIdx.x;
    atomicAdd(&power[i % BINS], in[i] * in[i]);
}

static double now()
{
    using namespace std::chrono;
    return duration<double>(steady_clock::now().time_since_epoch()).count();
}

static float *host_floats(int count)
{
    float *floats = nullptr;
    if (changes.count("pinned-copies")) {
        CHECK(cudaMallocHost(&floats, count * sizeof(float)));
    } else {
        floats = new float[count];
    }
    for (int i = 0; i < count; i++)
        floats[i] = float(i * 37 % 101) / 101;
    return floats;
}

static void run(Channel channel, volatile Slot *slot)
{
    const bool reuse = changes.count("reuse-buffers"),
               leave = changes.count("leave-default-stream");
    const size_t size_bytes = channel.samples * sizeof(float), power_bytes = BINS * sizeof(float);
    float *host_echo = host_floats(channel.samples), *host_power = host_floats(BINS);
    float *work[2], *echo = nullptr, *power = nullptr;
    for (float *&buffer : work)
        CHECK(cudaMalloc(&buffer, size_bytes));
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    auto filter_all = [&](cudaStream_t where) {
        for (int pass = 0; pass < channel.passes; pass++)
            filter<<<channel.blocks, BLOCK, 0, where>>>(work[pass % 2], work[1 - pass % 2],
                                                        channel.samples, channel.taps);
    };
    cudaGraphExec_t filters = nullptr;
    if (changes.count("cuda-graphs")) {
        cudaStream_t side;
        cudaGraph_t graph;
        CHECK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
        CHECK(cudaStreamBeginCapture(side, cudaStreamCaptureModeRelaxed));
        filter_all(side);
        CHECK(cudaStreamEndCapture(side, &graph));
        CHECK(cudaGraphInstantiateWithFlags(&filters, graph, 0));
    }

    for (slot->last = now();; slot->last = now(), slot->frames = slot->frames + 1) {
        while (slot->paused)
            usleep(20000);
        if (!reuse || !echo) {
            CHECK(cudaMalloc(&echo, size_bytes));
            CHECK(cudaMalloc(&power, power_bytes));
        }
        CHECK(cudaMemcpyAsync(echo, host_echo, size_bytes, cudaMemcpyHostToDevice, stream));
        CHECK(leave ? cudaMemsetAsync(power, 0, power_bytes, stream)
                    : cudaMemset(power, 0, power_bytes));
        window<<<channel.samples / BLOCK, BLOCK, 0, stream>>>(echo, work[0], channel.samples);
        if (filters) {
            CHECK(cudaGraphLaunch(filters, stream));
        } else {
            filter_all(stream);
        }
        integrate<<<channel.samples / BLOCK, BLOCK, 0, stream>>>(work[channel.passes % 2], power);
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpyAsync(host_power, power, power_bytes, cudaMemcpyDeviceToHost, stream));
        CHECK(cudaStreamSynchronize(stream));
        if (!reuse) {
            CHECK(cudaFree(echo));
            CHECK(cudaFree(power));
        }
    }
}

int main(int argc, char **argv)
{
    const std::set<std::string> known = {"reuse-buffers", "leave-default-stream", "processes",
                                         "cuda-graphs", "pinned-copies"};
    std::istringstream words(argc > 1 ? argv[1] : "");
    for (std::string word; std::getline(words, word, '+'); changes.insert(word))
        if (!known.count(word)) {
            fprintf(stderr, "radar: the changes that it knows are");
            for (const std::string &change : known)
                fprintf(stderr, " %s", change.c_str());
            fprintf(stderr, "\n");
            return 1;
        }
    const char *path = getenv("STOPWATCH");
    void *shared = mmap(nullptr, 2 * sizeof(Slot), PROT_READ | PROT_WRITE,
                        MAP_SHARED | (path ? 0 : MAP_ANONYMOUS), path ? open(path, O_RDWR) : -1, 0);
    if (shared == MAP_FAILED) {
        perror("radar: STOPWATCH");
        return 1;
    }
    Slot *slots = static_cast<Slot *>(shared);
    if (!changes.count("processes"))
        std::thread(run, CHANNELS[1], &slots[1]).detach();
    else if (!fork())
        run(CHANNELS[1], &slots[1]);
    run(CHANNELS[0], &slots[0]);
}
