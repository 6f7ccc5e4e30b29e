/* The calls that the agent records and the analysis knows. */
#include "model/naming/cuda_calls.h"
#include "tests/support/unit.h"

TEST(calls_that_can_hold_a_thread_or_a_stream_are_known)
{
    static const char *const names[] = {"cuGraphicsMapResources",
                                        "cuGraphicsUnmapResources",
                                        "cuGraphicsResourceGetMappedEglFrame",
                                        "cudaGraphicsGLRegisterImage",
                                        "cuEGLStreamConsumerAcquireFrame",
                                        "cuWaitExternalSemaphoresAsync",
                                        "cudaSignalExternalSemaphoresAsync_v2",
                                        "cudaStreamAddCallback",
                                        "cuLaunchHostFunc",
                                        "cuStreamWaitValue32_v2",
                                        "cuStreamWriteValue64_v2",
                                        "cuStreamBatchMemOp_v2",
                                        "cuLibraryLoadData",
                                        "cudaGraphLaunch"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_int_equal(cuda_calls_kind(names[i]), CALL_OTHER);
}

TEST(calls_that_wait_for_the_whole_device_are_memory_calls)
{
    static const char *const names[] = {"cuGraphicsEGLRegisterImage",
                                        "cuGraphicsUnregisterResource",
                                        "cudaHostUnregister",
                                        "cuMemHostUnregister",
                                        "cuModuleLoadData",
                                        "cuModuleUnload",
                                        "cudaFree",
                                        "cuMemAlloc_v2"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_int_equal(cuda_calls_kind(names[i]), CALL_MEMORY);
    assert_int_equal(cuda_calls_kind("cudaMallocAsync"), CALL_OTHER);
}

TEST(calls_that_run_nothing_cost_nothing)
{
    static const char *const names[] = {"cudaGetDevice", "cudaGetLastError", "cuCtxGetCurrent",
                                        "cudaGraphAddMemcpyNode", "cudaStreamIsCapturing"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_int_equal(cuda_calls_kind(names[i]), CALL_IGNORED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_that_can_hold_a_thread_or_a_stream_are_known),
        cmocka_unit_test(calls_that_wait_for_the_whole_device_are_memory_calls),
        cmocka_unit_test(calls_that_run_nothing_cost_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
