/* The SQL views of a capture, for people with sqlite3. dstop itself never reads them. */
#ifndef DSTOP_MODEL_FORMATS_CAPTURE_SQL_VIEWS_H
#define DSTOP_MODEL_FORMATS_CAPTURE_SQL_VIEWS_H

#include <sqlite3.h>

/* Appends the statements that create them. */
void sql_views_append(sqlite3_str *sql);

#endif
