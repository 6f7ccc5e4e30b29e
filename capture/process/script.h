/* What a process of the Python interpreter runs, by its command line. */
#ifndef DSTOP_CAPTURE_PROCESS_SCRIPT_H
#define DSTOP_CAPTURE_PROCESS_SCRIPT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* "app.py", or the module after -m. `arguments` each end in a NUL. False if the command is not
 * Python's, or names neither. */
bool script_of_command(const char *arguments, size_t arguments_bytes, char *name, size_t size);
/* The script, unless the process has given itself a name; otherwise `comm`, the kernel's name. */
void script_process_name(int32_t pid, const char *comm, char *name, size_t size);
/* Whether `comm` is only what the kernel calls Python, or a script that was run as a program. */
bool script_is_plain_name(int32_t pid, const char *comm);

#endif
