/* The views need nothing newer than SQLite 3.31, and count time from the capture's zero. Each name
 * in braces stands for a list that is made from the descriptor tables. */
#include "model/formats/capture/sql_views.h"

#include <string.h>

#include "model/analysis/threads/states.h"
#include "model/trace/hardware.h"

/* clang-format off */
#define TEXT(id) "(SELECT nullif(value, '') FROM raw_text WHERE id = " id ")"
#define FROM_ZERO(time) time " - (SELECT zero_ns FROM raw_capture)"
#define TIMES                                                                                      \
    "  s.start + (SELECT base_ns - zero_ns FROM raw_capture) AS start_ns,\n"                       \
    "  s.start + s.length + (SELECT base_ns - zero_ns FROM raw_capture) AS end_ns,\n"              \
    "  s.length AS duration_ns"
/* The first columns, and the tables, of a view of one kind of lane. */
#define THREAD                                                                                     \
    "p.id AS process_id, p.pid, " TEXT("p.name") " AS process,\n  t.tid, " TEXT("t.name") " AS thread"
#define FROM_THREADS                                                                               \
    "FROM raw_slice s CROSS JOIN raw_lane l ON l.id = s.lane\n"                                    \
    "  CROSS JOIN raw_label b ON b.id = s.label CROSS JOIN raw_thread t ON t.id = l.owner\n"       \
    "  CROSS JOIN raw_process p ON p.id = t.process\n"
#define FROM_METERS                                                                                \
    "FROM raw_slice s CROSS JOIN raw_lane l ON l.id = s.lane\n"                                    \
    "  CROSS JOIN raw_label b ON b.id = s.label CROSS JOIN raw_meter m ON m.id = l.owner\n"
/* The recorded process that had this pid at that time. */
#define PROCESS_AT(pid, time)                                                                      \
    "(SELECT max(q.id) FROM raw_process q, raw_capture c WHERE q.pid = " pid "\n"                  \
    "    AND c.base_ns + " time " BETWEEN q.life_from_ns AND q.life_to_ns)"
/* A job's label has two arguments at most. */
#define JOB_ARGUMENT(name)                                                                         \
    "CASE '" name "' WHEN " TEXT("a.key") " THEN a.number\n"                                       \
    "    WHEN " TEXT("n.key") " THEN n.number END"
#define FRAME                                                                                      \
    "  " TEXT("f.function") " AS function,\n"                                                      \
    "  " TEXT("f.file") " AS file, nullif(f.line, 0) AS line,\n"                                   \
    "  " TEXT("f.module") " AS module"
#define MEMORY(kind)                                                                               \
    "CASE " kind " WHEN 1 THEN 'pageable' WHEN 2 THEN 'pinned' WHEN 3 THEN 'device'"               \
    " WHEN 4 THEN 'managed' END"

static const char *const definitions[] = {
    "capture AS SELECT format, version,\n"
    "  CASE origin{origin names} END AS origin,\n"
    "  nullif(zero_unix_ns, 0) AS zero_unix_ns, from_ns - zero_ns AS start_ns,\n"
    "  to_ns - zero_ns AS end_ns, NOT finished AS cut_short\n"
    "FROM raw_capture, writer",

    "processes AS SELECT p.id AS process_id, pid, nullif(parent_pid, 0) AS parent_pid,\n"
    "  " TEXT("p.name") " AS name,\n"
    "  " TEXT("p.command") " AS command, flags & 1 AS mps\n"
    "FROM raw_process p",

    "threads AS SELECT p.id AS process_id, pid, tid, " TEXT("t.name") " AS name\n"
    "FROM raw_thread t JOIN raw_process p ON p.id = t.process",

    "gpus AS SELECT number AS gpu, " TEXT("g.name") " AS name,\n"
    "  " TEXT("g.uuid") " AS uuid, nullif(sm_count, 0) AS sm_count\n"
    "FROM raw_gpu g",

    "streams AS SELECT p.id AS process_id, pid, g.number AS gpu, context, s.number AS stream,\n"
    "  " TEXT("s.name") " AS name, priority,\n"
    "  CASE kind WHEN 1 THEN 'blocking' WHEN 2 THEN 'non-blocking' WHEN 3 THEN 'default' END\n"
    "    AS kind\n"
    "FROM raw_stream s JOIN raw_process p ON p.id = s.process LEFT JOIN raw_gpu g ON g.id = s.gpu",

    "events AS SELECT\n"
    "  CASE b.kind{kind names} END AS kind,\n"
    "  p.id AS process_id, p.pid, " TEXT("p.name") " AS process,\n"
    "  t.tid, " TEXT("t.name") " AS thread,\n"
    "  g.number AS gpu, m.context, m.number AS stream,\n"
    "  CASE WHEN b.flags & 4\n"
    "    THEN ifnull(CAST(substr(CAST(n.value AS BLOB), 1, number_at) AS TEXT), '') || s.arg ||\n"
    "      ifnull(CAST(substr(CAST(n.value AS BLOB), number_at + 1) AS TEXT), '')\n"
    "    ELSE n.value END AS name,\n"
    TIMES ",\n"
    "  CASE WHEN b.kind IN ({correlated kinds}) THEN nullif(s.arg, 0) END AS correlation,\n"
    "  CASE WHEN b.kind IN ({timed kinds}) THEN s.arg * 1000 END AS cpu_ns,\n"
    "  b.flags & 3 != 0 AS cut, s.label\n"
    "FROM raw_slice s CROSS JOIN raw_label b ON b.id = s.label\n"
    "  CROSS JOIN raw_lane l ON l.id = s.lane CROSS JOIN raw_process p ON p.id = l.process\n"
    "  CROSS JOIN raw_text n ON n.id = b.name\n"
    "  LEFT JOIN raw_thread t ON l.kind IN ({thread lanes}) AND t.id = l.owner\n"
    "  LEFT JOIN raw_stream m ON l.kind IN ({stream lanes}) AND m.id = l.owner\n"
    "  LEFT JOIN raw_gpu g ON g.id = m.gpu\n"
    "WHERE l.kind IN ({thread lanes}, {stream lanes})",

    "ranges AS SELECT e.kind, process_id, pid, process, tid, thread, e.name,\n"
    "  CASE WHEN b.flags & 4 THEN " TEXT("b.name") " ELSE e.name END AS pattern,\n"
    "  " TEXT("b.domain") " AS domain,\n"
    "  " TEXT("b.category") " AS category,\n"
    "  start_ns, end_ns, duration_ns, cut\n"
    "FROM events e CROSS JOIN raw_label b ON b.id = e.label WHERE e.kind IN ('range', 'span')",

    "calls AS SELECT process_id, pid, process, tid, thread, name, start_ns, end_ns, duration_ns,\n"
    "  correlation, (SELECT nullif(stack, 0) FROM raw_label WHERE id = label) AS stack\n"
    "FROM events WHERE kind = 'call'",

    /* With min(), the other columns come from the same row: the outermost call. */
    "work AS SELECT e.kind, e.process_id, pid, process, gpu, context, stream, e.name,\n"
    "  e.start_ns, e.end_ns, duration_ns, e.correlation, c.name AS call, c.tid, c.thread,\n"
    "  c.launch_ns, max(e.start_ns - c.end_ns, 0) AS queue_ns, label\n"
    "FROM events e LEFT JOIN (\n"
    "  SELECT process_id, correlation, min(start_ns) AS launch_ns, end_ns, name, tid, thread\n"
    "  FROM calls GROUP BY process_id, correlation\n"
    ") c ON c.process_id = e.process_id AND c.correlation = e.correlation\n"
    "WHERE e.kind IN ('kernel', 'copy', 'memset', 'graph')",

    "kernels AS SELECT process_id, pid, process, gpu, context, w.stream, w.name, start_ns, end_ns,\n"
    "  duration_ns, correlation, call, tid, thread, launch_ns, queue_ns, grid_x, grid_y, grid_z,\n"
    "  block_x, block_y, block_z, registers, shared_bytes, flags & 8 != 0 AS in_graph\n"
    "FROM work w CROSS JOIN raw_label b ON b.id = w.label WHERE w.kind = 'kernel'",

    "copies AS SELECT process_id, pid, process, gpu, context, w.stream, start_ns, end_ns,\n"
    "  duration_ns, correlation, call, tid, thread, launch_ns, queue_ns, size_bytes,\n"
    "  CASE direction WHEN 1 THEN 'host-to-device' WHEN 2 THEN 'device-to-host'\n"
    "    WHEN 3 THEN 'device-to-device' WHEN 4 THEN 'host-to-host' WHEN 5 THEN 'peer' END\n"
    "    AS direction,\n"
    "  " MEMORY("from_memory") " AS from_memory,\n"
    "  " MEMORY("to_memory") " AS to_memory\n"
    "FROM work w CROSS JOIN raw_label b ON b.id = w.label WHERE w.kind = 'copy'",

    "frames AS SELECT f.id + 1 AS id, nullif(caller, 0) AS caller,\n"
    FRAME "\n"
    "FROM raw_frame f",

    /* A caller is stored before what it calls, so this ends even in a damaged file. Older SQLite
     * ignores a DISTINCT in the first part of a recursion, but not one in a subquery. */
    "stack_frames AS WITH RECURSIVE chain(stack, depth, link) AS (\n"
    "  SELECT stack, 0, stack FROM (SELECT DISTINCT stack FROM raw_label WHERE stack > 0)\n"
    "  UNION ALL SELECT stack, depth + 1, caller FROM chain JOIN raw_frame f ON f.id = link - 1\n"
    "  WHERE caller BETWEEN 1 AND f.id\n"
    ") SELECT stack, depth,\n"
    FRAME "\n"
    "FROM chain JOIN raw_frame f ON f.id = link - 1",

    "stacks AS SELECT " THREAD ",\n"
    TIMES ", nullif(b.stack, 0) AS stack,\n"
    FRAME "\n"
    FROM_THREADS
    "  LEFT JOIN raw_frame f ON f.id = b.stack - 1\n"
    "WHERE l.kind = {stack lane}",

    /* The waker is found as in model/analysis/threads/states.c. */
    "states AS SELECT " THREAD ",\n"
    "  CASE b.kind{state names} END AS state,\n"
    "  " TEXT("b.name") " AS call,\n"
    TIMES ",\n"
    "  b.flags & 32 != 0 AS sampled, b.flags & 3 != 0 AS cut, nullif(b.event, 0) AS futex,\n"
    "  CASE s.arg WHEN 0 THEN NULL WHEN 2147483646 THEN 'outside' WHEN 2147483647 THEN 'interrupt'\n"
    "    ELSE 'thread' END AS woken_by,\n"
    "  CASE WHEN w.id NOTNULL THEN p.pid WHEN s.arg BETWEEN 1 AND 2147483645 THEN (\n"
    "    SELECT q.pid FROM raw_thread o CROSS JOIN raw_process q ON q.id = o.process\n"
    "    WHERE o.tid = s.arg\n"
    "      AND q.life_from_ns <= s.start + s.length + (SELECT base_ns FROM raw_capture)\n"
    "    ORDER BY q.id DESC) END AS waker_pid,\n"
    "  CASE WHEN s.arg BETWEEN 1 AND 2147483645 THEN s.arg END AS waker_tid\n"
    FROM_THREADS
    "  LEFT JOIN raw_thread w ON w.process = p.id AND w.tid = s.arg\n"
    "WHERE l.kind = {state lane}",

    "gil AS SELECT CASE b.kind{kind names} END AS kind,\n"
    "  " THREAD ",\n"
    TIMES "\n"
    FROM_THREADS
    "WHERE l.kind = {gil lane}",

    "samples AS SELECT " TEXT("m.key") " AS meter,\n"
    "  s.start + (SELECT base_ns - zero_ns FROM raw_capture) AS time_ns,\n"
    "  (s.arg - (s.arg >> 31 << 32)) * 1.0 / divisor AS value, " TEXT("m.unit") " AS unit,\n"
    "  p.id AS process_id, p.pid, s.length AS duration_ns\n"
    FROM_METERS
    "  LEFT JOIN raw_process p ON p.id = m.process - 1\n"
    "WHERE l.kind = {meter lane} AND b.kind = {sample kind}",

    "residency AS SELECT " PROCESS_AT("s.arg", "s.start + s.length / 2") " AS process_id,\n"
    "  nullif(s.arg, 0) AS pid, " TEXT("b.name") " AS process, b.event AS context,\n"
    TIMES "\n"
    FROM_METERS
    "WHERE l.kind = {engine lane} AND b.kind = {resident kind}",

    "jobs AS SELECT engine, process_id, pid, j.process, j.tid, " TEXT("t.name") " AS thread,\n"
    "  start_ns, end_ns, duration_ns,\n"
    "  CASE WHEN j.tid THEN start_ns - queue_ns END AS submit_ns,\n"
    "  CASE WHEN j.tid THEN queue_ns END AS queue_ns\n"
    "FROM (SELECT *, " PROCESS_AT("k.pid", "start - queue_ns") " AS process_id FROM (\n"
    "  SELECT replace(" TEXT("m.key") ", '" HARDWARE_JOBS "', '') AS engine,\n"
    "  " JOB_ARGUMENT("pid") " AS pid,\n"
    "  " JOB_ARGUMENT("tid") " AS tid,\n"
    "  " TEXT("b.name") " AS process, s.start, s.arg * 1000 AS queue_ns,\n"
    TIMES "\n"
    FROM_METERS
    "  LEFT JOIN raw_argument a ON a.id = b.arguments - 1\n"
    "  LEFT JOIN raw_argument n ON n.id = a.next - 1\n"
    "WHERE l.kind = {engine lane} AND b.kind = {job kind}) k) j\n"
    "  LEFT JOIN raw_thread t ON t.process = process_id AND t.tid = j.tid",

    "hardware_losses AS SELECT " TEXT("m.key") " AS meter,\n"
    TIMES ", nullif(s.arg, 0) AS count\n"
    FROM_METERS
    "WHERE l.kind IN ({meter lane}, {engine lane})\n"
    "  AND b.kind IN ({lost samples kind}, {lost records kind})",

    "coverage AS SELECT p.id AS process_id, pid, CASE source{source names} END AS source,\n"
    "  " FROM_ZERO("from_ns") " AS start_ns,\n"
    "  " FROM_ZERO("to_ns") " AS end_ns\n"
    "FROM raw_coverage c JOIN raw_process p ON p.id = c.process WHERE to_ns > from_ns",

    "losses AS SELECT p.id AS process_id, pid, tid, " FROM_ZERO("from_ns") " AS start_ns,\n"
    "  " FROM_ZERO("to_ns") " AS end_ns, count\n"
    "FROM raw_loss l JOIN raw_process p ON p.id = l.process\n"
    "  LEFT JOIN raw_thread t ON t.id = l.thread",

    "notes AS SELECT " TEXT("n.key") " AS id, pid,\n"
    "  CASE level WHEN 0 THEN 'info' WHEN 1 THEN 'warning' ELSE 'incomplete' END AS level,\n"
    "  " TEXT("n.text") " AS text\n"
    "FROM raw_note n LEFT JOIN raw_process p ON p.id = n.process",
};
/* clang-format on */

_Static_assert(LABEL_SAMPLED == 32 && WAKER_OUTSIDE == 2147483646 && WAKER_INTERRUPT == 2147483647,
               "the view of states has these numbers");

static void source_names(sqlite3_str *sql, unsigned unused)
{
    (void)unused;
    for (unsigned id = 0; id < SOURCE_COUNT; id++)
        sqlite3_str_appendf(sql, " WHEN %u THEN %Q", id, source_descriptors[id].name);
}

static void kind_names(sqlite3_str *sql, unsigned unused)
{
    (void)unused;
    for (unsigned id = 0; id < SLICE_KINDS; id++)
        sqlite3_str_appendf(sql, " WHEN %u THEN %Q", id, slice_descriptors[id].name);
}

static void state_names(sqlite3_str *sql, unsigned unused)
{
    (void)unused;
    for (unsigned id = 0; id < SLICE_KINDS; id++)
        if (slice_descriptors[id].lane == LANE_STATE)
            sqlite3_str_appendf(sql, " WHEN %u THEN %Q", id,
                                states_name(slice_descriptors[id].state));
}

static void plain_number(sqlite3_str *sql, unsigned number)
{
    sqlite3_str_appendf(sql, "%u", number);
}

static void origin_names(sqlite3_str *sql, unsigned unused)
{
    (void)unused;
    for (unsigned id = 0; id < ORIGIN_COUNT; id++)
        sqlite3_str_appendf(sql, " WHEN %u THEN %Q", id, origin_descriptors[id].name);
}

static void kinds_with(sqlite3_str *sql, unsigned trait)
{
    for (unsigned id = 0, count = 0; id < SLICE_KINDS; id++)
        if (kinds_slice_is(id, trait))
            sqlite3_str_appendf(sql, "%s%u", count++ ? ", " : "", id);
}

static void lanes_of(sqlite3_str *sql, unsigned owner)
{
    for (unsigned id = 0, count = 0; id < LANE_KINDS; id++)
        if (lane_descriptors[id].owner == owner && !kinds_lane_is(id, LANE_IS_HIDDEN))
            sqlite3_str_appendf(sql, "%s%u", count++ ? ", " : "", id);
}

static const struct {
    const char *name;
    void (*append)(sqlite3_str *sql, unsigned which);
    unsigned which;
} lists[] = {
    {"{source names}", source_names, 0},
    {"{kind names}", kind_names, 0},
    {"{state names}", state_names, 0},
    {"{origin names}", origin_names, 0},
    {"{correlated kinds}", kinds_with, SLICE_HAS_CORRELATION},
    {"{timed kinds}", kinds_with, SLICE_HAS_CPU_TIME},
    {"{thread lanes}", lanes_of, OWNER_THREAD},
    {"{stream lanes}", lanes_of, OWNER_STREAM},
    {"{meter lane}", plain_number, LANE_METER},
    {"{engine lane}", plain_number, LANE_ENGINE},
    {"{stack lane}", plain_number, LANE_STACKS},
    {"{state lane}", plain_number, LANE_STATE},
    {"{gil lane}", plain_number, LANE_GIL},
    {"{sample kind}", plain_number, SLICE_SAMPLE},
    {"{resident kind}", plain_number, SLICE_RESIDENT},
    {"{job kind}", plain_number, SLICE_JOB},
    {"{lost samples kind}", plain_number, SLICE_SAMPLES_LOST},
    {"{lost records kind}", plain_number, SLICE_ENGINE_LOST},
};

static void append_view(sqlite3_str *sql, const char *text)
{
    sqlite3_str_appendall(sql, "CREATE VIEW ");
    for (const char *brace; (brace = strchr(text, '{')); text = strchr(brace, '}') + 1) {
        sqlite3_str_append(sql, text, (int)(brace - text));
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            if (strncmp(brace, lists[i].name, strlen(lists[i].name)) == 0)
                lists[i].append(sql, lists[i].which);
    }
    sqlite3_str_appendf(sql, "%s;", text);
}

void sql_views_append(sqlite3_str *sql)
{
    for (size_t i = 0; i < COUNT_OF(definitions); i++)
        append_view(sql, definitions[i]);
}
