/* A library that makes a range as it is loaded. */
#include <nvtx3/nvToolsExt.h>

__attribute__((constructor)) static void work_once(void)
{
    nvtxRangePushA("brief");
    nvtxRangePop();
}
