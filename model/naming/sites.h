/* Finds the user's own code in a stack. A site is the innermost frame of it, and is known by that
 * frame's link; 0 is none. Its callers are still there, so compare two with sites_same. */
#ifndef DSTOP_MODEL_NAMING_SITES_H
#define DSTOP_MODEL_NAMING_SITES_H

#include "model/trace/trace.h"

/* Returned by value, so that several can stand in one printf. Not yet sanitised. */
struct site_text {
    char text[200];
};

/* Whether the frame is Python's own, an installed package's, the system's or a framework's. */
bool sites_is_library(const struct trace *trace, uint32_t link);
/* A program that is itself installed as a package has no frame outside the libraries. Its own code
 * is then the outermost package in the stack that is no known framework. 0 where there is none. */
uint32_t sites_of(const struct trace *trace, uint32_t stack);
/* The site or else, for a thread that runs only libraries, the innermost frame that is not the C
 * library's or Python's threading. 0 only for an empty stack. */
uint32_t sites_or_library(const struct trace *trace, uint32_t stack);
bool sites_same_function(const struct trace *trace, uint32_t a, uint32_t b);
/* The same function, file and line, whoever called them. */
bool sites_same(const struct trace *trace, uint32_t a, uint32_t b);

/* "detect" or "Model.forward", with no parameters; for code with no symbol, its library. A
 * comprehension is called as the function around it. */
struct site_text sites_function(const struct trace *trace, uint32_t site);
/* The same with no Python class, which only 3.11 and later tell: "forward". */
struct site_text sites_plain_function(const struct trace *trace, uint32_t site);
/* "app.py:42"; with no line, "libmodel.so". */
struct site_text sites_place(const struct trace *trace, uint32_t site);
/* "detect at app.py:42", or "detect in libmodel.so". */
struct site_text sites_describe(const struct trace *trace, uint32_t site);

#endif
