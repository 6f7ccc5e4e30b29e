// C++ threads that wait in the standard library, each at a line that its comment names.
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <future>
#include <mutex>
#include <sys/prctl.h>
#include <thread>
#include <unistd.h>

namespace camera {

struct Stage {
    std::mutex held, guard;
    std::condition_variable never;
    std::promise<int> unkept;
    volatile int turns = 0;

    __attribute__((noinline)) void nap(int length_ms)
    {
        std::this_thread::sleep_for(std::chrono::milliseconds(length_ms)); // nap
        turns = turns + 1;
    }

    __attribute__((noinline)) void lock()
    {
        std::lock_guard<std::mutex> hold(held); // lock
        turns = turns + 1;
    }

    __attribute__((noinline)) void wait()
    {
        std::unique_lock<std::mutex> hold(guard);
        never.wait(hold, [this] { return turns < 0; }); // wait
    }

    __attribute__((noinline)) void get()
    {
        turns = unkept.get_future().get(); // get
    }
};

} // namespace camera

template <typename Turn> static void start(const char *name, Turn turn)
{
    std::thread([=] {
        prctl(PR_SET_NAME, name);
        for (;;)
            turn();
    }).detach();
}

int main()
{
    static camera::Stage stage;
    stage.held.lock();
    start("nap", [] { stage.nap(stage.turns % 2 + 3); });
    start("lock", [] { stage.lock(); });
    start("wait", [] { stage.wait(); });
    start("get", [] { stage.get(); });
    std::puts("ready");
    std::fflush(stdout);
    while (std::getchar() != EOF)
        continue;
    _exit(0);
}
