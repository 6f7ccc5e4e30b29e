/* The fake libcuda's calls for the self-test's graphs. Its own replay is built as fake_replay. The
 * work of a capture has run at once, so a replay leaves its result as it is. */
#define cuGraphLaunch fake_replay
#include "tests/fakes/cuda.h"
#undef cuGraphLaunch

int cuStreamBeginCapture_v2(void)
{
    return 0;
}

int cuStreamEndCapture(void)
{
    return 0;
}

int cuGraphInstantiate_v2(void **replayable)
{
    *replayable = replayable;
    return 0;
}

int cuGraphLaunch(void)
{
    return fake_replay(1000);
}
