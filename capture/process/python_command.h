/* What a process of the Python interpreter runs, by its command line. */
#ifndef DSTOP_CAPTURE_PROCESS_PYTHON_COMMAND_H
#define DSTOP_CAPTURE_PROCESS_PYTHON_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* "app.py", or the module after -m. `arguments` each end in a NUL. False if the command is not
 * Python's, or names neither. */
bool python_command_script(const char *arguments, size_t arguments_bytes, char *name, size_t size);
/* The script, unless the process has given itself a name; otherwise `comm`, the kernel's name. */
void python_command_process_name(int32_t pid, const char *comm, char *name, size_t size);
/* Whether `comm` is only what the kernel calls Python, or a script that was run as a program. */
bool python_command_is_plain_name(int32_t pid, const char *comm);

#endif
