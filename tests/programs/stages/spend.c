/* The kernel watches the GPU's own clock, so it takes the same time on every GPU. */
#include "tests/programs/stages/spend.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "examples/demo/driver.h"

static const char ptx[] = ".version 6.0\n.target sm_53\n.address_size 64\n"
                          ".visible .entry spin(.param .u64 length) {\n"
                          "  .reg .u64 end, now; .reg .pred early;\n"
                          "  ld.param.u64 end, [length];\n"
                          "  mov.u64 now, %globaltimer;\n"
                          "  add.u64 end, end, now;\n"
                          "again:\n"
                          "  mov.u64 now, %globaltimer;\n"
                          "  setp.lt.u64 early, now, end;\n"
                          "  @early bra again;\n"
                          "  ret;\n"
                          "}\n";

static cuda_context context;
static cuda_function spin;

void spend_asleep(unsigned length_us)
{
    if (length_us > 0)
        usleep(length_us);
}

static int64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void spend_on_cpu(unsigned length_us)
{
    for (int64_t end_ns = cpu_ns() + length_us * INT64_C(1000); cpu_ns() < end_ns;)
        continue;
}

static void open_gpu(void)
{
    const char *problem = driver_open();
    if (problem) {
        fprintf(stderr, "no GPU: %s\n", problem);
        _exit(1);
    }
    cuda_module module;
    CUDA(cuDevicePrimaryCtxRetain(&context, 0));
    CUDA(cuCtxSetCurrent(context));
    CUDA(cuModuleLoadData(&module, ptx));
    CUDA(cuModuleGetFunction(&spin, module, "spin"));
}

void spend_on_gpu(unsigned length_us)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_gpu);
    uint64_t length_ns = length_us * UINT64_C(1000);
    CUDA(cuCtxSetCurrent(context));
    CUDA(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&length_ns}, NULL));
}

void spend_waiting_for_gpu(void)
{
    CUDA(cuStreamSynchronize(NULL));
}
