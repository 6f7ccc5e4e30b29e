/* Words for commands that a message suggests, so that the command can be pasted. */
#ifndef DSTOP_MODEL_BASE_SHELL_H
#define DSTOP_MODEL_BASE_SHELL_H

/* Returned by value, so that several can stand in one printf: shell_word(path).text */
struct shell_word {
    char text[4200];
};

/* The text as one word, in quotes if it needs them. One that is too long is cut. */
struct shell_word shell_word(const char *text);
/* The same for a path, which then cannot be taken for an option. "-" alone stays. */
struct shell_word shell_path(const char *path);
/* The same, with `extension` in place of its last one. */
struct shell_word shell_renamed(const char *path, const char *extension);

#endif
