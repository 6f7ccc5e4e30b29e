/* A small made-up trace with one of everything that a screen can show, and a viewer on it. */
#ifndef DSTOP_TESTS_SUPPORT_SCENE_H
#define DSTOP_TESTS_SUPPORT_SCENE_H

#include "tui/viewer/viewer.h"

/* Each frame lasts 10 ms: detector on the GPU from 1 to 4, then classifier from 5 to 8. */
#define SCENE_FRAME_NS (10 * MS_NS)

#define SHOWS(text, part)                                                                          \
    do {                                                                                           \
        const char *shown = (text);                                                                \
        if (!strstr(shown, part))                                                                  \
            fail_msg("'%s' is not in:\n%s", part, shown);                                          \
    } while (0)
#define LACKS(text, part)                                                                          \
    do {                                                                                           \
        const char *shown = (text);                                                                \
        if (strstr(shown, part))                                                                   \
            fail_msg("'%s' is in:\n%s", part, shown);                                              \
    } while (0)

struct scene {
    struct options options;
    struct trace *trace;
    struct viewer *viewer;
    struct grid grid;
    const char *name; /* stands in for the first model, its kernel, thread and process */
    int frames;
    void (*add_frame)(struct scene *scene, int frame);
    char *text;
};

void scene_open(struct scene *scene, enum viewer_mode mode, const char *name, int frames);
/* Python threads with states and samples, and neither ranges nor a GPU. In each frame, in ms:
 *
 *   camera      0 sleeps, 2 runs, 3 waits on a lock until detector frees it at 10
 *   detector    0 waits on a lock for camera, 2.5 runs, 5 waits for the GIL, 7.5 for a core, 8 runs
 *   classifier  0 waits for I/O from outside, 2.5 for the GIL, 5 runs and collects, 7.5 sleeps
 *
 * MainThread waits throughout, and heartbeat only sleeps. `name` stands in for suppress_boxes. */
void scene_open_threads(struct scene *scene, enum viewer_mode mode, const char *name, int frames);
/* A stack from "main app.py:9 detect app.py:41", outermost first. Files other than app.py are
 * Python's own. */
uint32_t scene_stack(struct scene *scene, const char *frames);
void scene_close(struct scene *scene);
/* Adds frames, and tells the viewer. */
void scene_grow(struct scene *scene, int frames);
void scene_update(struct scene *scene);
void scene_draw(struct scene *scene, int columns, int rows);
/* Presses the keys, and returns the screen as text, at the size last drawn or else 100x40. */
const char *scene_press(struct scene *scene, const char *keys);
/* The time area of the first row whose label holds `label`. Good until the next call. */
const char *scene_row(struct scene *scene, const char *label);

#endif
