/* Loads the libpython that is named once a line comes, and runs a thread that enters Python only
 * for a callback, as a GStreamer probe or a Holoscan operator does. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>

static void *python;

static void *find(const char *name)
{
    return dlsym(python, name);
}

static void *stream(void *unused)
{
    int (*ensure)(void) = find("PyGILState_Ensure");
    int (*run)(const char *) = find("PyRun_SimpleString");
    void (*release)(int) = find("PyGILState_Release");
    prctl(PR_SET_NAME, "streaming");
    for (;;) {
        int state = ensure();
        run("probe()");
        release(state);
        for (clock_t began = clock(); clock() - began < CLOCKS_PER_SEC / 50;) {
        }
        nanosleep(&(struct timespec){0, 100000000}, NULL);
    }
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    puts("ready");
    fflush(stdout);
    getchar();
    if (count != 2 || !(python = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL)))
        return 1;
    ((void (*)(void))find("Py_Initialize"))();
    ((int (*)(const char *))find("PyRun_SimpleString"))(
        "import threading, time\ndef probe():\n  threading.current_thread()\n  time.sleep(0.05)\n");
    ((void *(*)(void))find("PyEval_SaveThread"))();
    pthread_create(&thread, NULL, stream, NULL);
    getchar();
    return 0;
}
