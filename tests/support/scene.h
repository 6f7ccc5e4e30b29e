/* A small made-up trace with one of everything that a screen can show, and a viewer on it. */
#ifndef DSTOP_TESTS_SUPPORT_SCENE_H
#define DSTOP_TESTS_SUPPORT_SCENE_H

#include "tui/viewer/viewer.h"

/* Each frame lasts 10 ms: detector on the GPU from 1 to 4, then classifier from 5 to 8. */
#define SCENE_FRAME_NS (10 * MS_NS)

struct scene {
    struct options options;
    struct trace *trace;
    struct viewer *viewer;
    struct grid grid;
    const char *name; /* stands in for the first model, its kernel, thread and process */
    int frames;
    char *text;
};

void scene_open(struct scene *scene, enum viewer_mode mode, const char *name, int frames);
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
