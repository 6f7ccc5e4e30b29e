/* Writes a capture of cameras that stall once a second, while another thread holds a lock.
 *
 *   make_stalls OUT SECONDS */
#include <stdio.h>
#include <stdlib.h>

#include "model/formats/capture/store.h"
#include "tests/support/sim.h"

enum {
    CAMERAS = 4,
    STAGES = 8,
    FRAMES_A_SECOND = 25,
    FRAME_MS = 32,
    STALL_MS = 200
};

static void add_second(struct sim *sim, uint32_t camera, uint32_t keeper)
{
    for (int frame = 0; frame < FRAMES_A_SECOND; frame++) {
        int64_t due_ns = sim_now_ns(sim, camera) + FRAME_MS * MS_NS;
        for (int stage = 0; stage < STAGES; stage++) {
            sim_push(sim, camera, (char[]){'=', (char)('a' + stage), '\0'}, -1);
            sim_compute(sim, camera, 1000);
            sim_pop(sim, camera);
        }
        if (frame == FRAMES_A_SECOND / 2) {
            sim_sleep_until(sim, keeper, sim_now_ns(sim, camera));
            sim_compute(sim, keeper, STALL_MS * 1000);
            sim_block_until(sim, camera, sim_now_ns(sim, keeper), SLICE_WAIT_LOCK, keeper);
        }
        sim_sleep_until(sim, camera, due_ns);
    }
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    struct sim sim;
    sim_open(&sim, 1, 0);
    sim.has_states = true;
    for (int i = 0; i < CAMERAS; i++) {
        uint32_t process = sim_process(&sim, PROCESS_NO_CUDA);
        uint32_t camera = sim_thread(&sim, process), keeper = sim_thread(&sim, process);
        sim_enter(&sim, camera, "detect", "app.py", 10);
        sim_enter(&sim, keeper, "reload", "app.py", 20);
        for (long second = strtol(words[2], NULL, 10); second > 0; second--)
            add_second(&sim, camera, keeper);
    }
    struct trace *trace = sim_finish(&sim);
    struct error error;
    bool saved = store_save(trace, trace->window, words[1], true, &error);
    if (!saved)
        fprintf(stderr, "%s\n", error.text);
    trace_close(trace);
    return !saved;
}
