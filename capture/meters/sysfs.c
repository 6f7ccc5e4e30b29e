/* A table of probes. Each finds its files by pattern, since they move between releases, and none
 * is required. All paths stand under tegra_root(). The sampler's thread. */
#include "capture/meters/sysfs.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/platform/tegra.h"
#include "capture/process/proc.h"

#define DEBUG_FILES "/sys/kernel/debug"
#define MEMORY_CLOCK DEBUG_FILES "/bpmp/debug/clk/emc/rate"
#define THOR_MEMORY_CLOCK "/sys/class/devfreq/bwmgr/cur_freq"
#define ENGINE(name) DEBUG_FILES "/tegra-host1x/actmon/" name "/module*/usage"
#define ZONES "/sys/devices/virtual/thermal/thermal_zone*"
#define COOLERS "/sys/devices/virtual/thermal/cooling_device*"

enum {
    OFFLINE_MILLIDEGREES = -256000,
    OVERCURRENT_ALARMS = 3,
    PATH_BYTES = sizeof((struct gauge *)0)->paths[0],
};

enum measure {
    SHARE,
    CLOCK,
    DEGREES,
    WATTS,
    SWITCH,
    NUMBER,
    MEBIBYTES
};

static const struct {
    const char *unit;
    int32_t divisor, full_scale;
    int64_t period_ns;
} measures[] = {
    [SHARE] = {"%", 10, 1000, GAUGE_FAST_NS},
    [CLOCK] = {"MHz", 1000, 0, GAUGE_FAST_NS},
    [DEGREES] = {"°C", 1000, 0, GAUGE_SLOW_NS},
    [WATTS] = {"W", 1000, 0, GAUGE_SLOW_NS},
    [SWITCH] = {"", 1, 1, GAUGE_FAST_NS},
    [NUMBER] = {"", 1, 0, GAUGE_SLOW_NS},
    [MEBIBYTES] = {"MiB", GAUGE_STEPS_A_MIB, 0, GAUGE_SLOW_NS},
};

struct sysfs_probe {
    const char *key, *name;
    enum measure measure;
    bool (*read)(struct gauge *gauge, int32_t *value);
    /* Fills in the gauge's paths. */
    bool (*find)(const struct sysfs_probe *probe, struct gauge *gauge);
    const char *patterns[3];
    unsigned nth;
    bool optional; /* many boards have none, so its absence is not worth a line */
};

static bool read_text(struct gauge *gauge, const char *path, char *text, size_t size)
{
    if (proc_read(text, size, "%s", path) >= 0)
        return true;
    snprintf(gauge->absent, sizeof gauge->absent, "cannot read %s: %s%s", path, strerror(errno),
             errno == EACCES ? ". Run dstop with sudo" : "");
    return false;
}

static bool parse_number(struct gauge *gauge, const char *text, int64_t *number)
{
    char *end;
    *number = strtoll(text, &end, 10);
    if (end != text && (!*end || *end == ' ' || *end == '\n') && *number > -(INT64_C(1) << 40) &&
        *number < INT64_C(1) << 40)
        return true;
    snprintf(gauge->absent, sizeof gauge->absent, "%s holds no usable number", gauge->paths[0]);
    return false;
}

static bool read_number(struct gauge *gauge, int which, int64_t *number)
{
    char text[64];
    return read_text(gauge, gauge->paths[which], text, sizeof text) &&
           parse_number(gauge, text, number);
}

static bool give(struct gauge *gauge, int64_t number, int64_t least, int64_t most, int32_t *value)
{
    *value = (int32_t)number;
    if (number < least || number > most)
        snprintf(gauge->absent, sizeof gauge->absent, "%s gives a value that cannot be right",
                 gauge->paths[0]);
    return number >= least && number <= most;
}

static bool read_share(struct gauge *gauge, int32_t *value)
{
    int64_t share;
    return read_number(gauge, 0, &share) && give(gauge, share, 0, 1000, value);
}

static bool read_clock(struct gauge *gauge, int32_t *value)
{
    int64_t hertz;
    return read_number(gauge, 0, &hertz) && give(gauge, hertz / 1000, 0, INT32_MAX, value);
}

static bool read_switch(struct gauge *gauge, int32_t *value)
{
    int64_t state;
    return read_number(gauge, 0, &state) && give(gauge, state > 0, 0, 1, value);
}

static bool read_active(struct gauge *gauge, int32_t *value)
{
    char text[64];
    if (!read_text(gauge, gauge->paths[0], text, sizeof text))
        return false;
    bool known = strstr(text, "active") || strstr(text, "suspend") || strstr(text, "resuming");
    return give(gauge, known ? strncmp(text, "active", 6) == 0 : -1, 0, 1, value);
}

static bool read_temperature(struct gauge *gauge, int32_t *value)
{
    int64_t millidegrees;
    if (!read_number(gauge, 0, &millidegrees))
        return false;
    if (millidegrees != OFFLINE_MILLIDEGREES)
        return give(gauge, millidegrees, -100000, 200000, value);
    snprintf(gauge->absent, sizeof gauge->absent, "the sensor is offline");
    return false;
}

/* The activity is in kHz, and the clock in Hz. */
static bool read_memory_load(struct gauge *gauge, int32_t *value)
{
    int64_t activity, clock;
    if (!read_number(gauge, 0, &activity) || !read_number(gauge, 1, &clock))
        return false;
    int64_t share = clock > 0 ? activity * 1000000 / clock : -1;
    return give(gauge, share > 1000 ? 1000 : share, 0, 1000, value); /* the clock just fell */
}

static bool read_power(struct gauge *gauge, int32_t *value)
{
    int64_t millivolts, milliamps;
    int32_t checked;
    return read_number(gauge, 0, &millivolts) && read_number(gauge, 1, &milliamps) &&
           give(gauge, millivolts, 0, 100000, &checked) &&
           give(gauge, millivolts * milliamps / 1000, 0, 10000000, value);
}

/* The events since the last reading, so it needs two. The counts start again with the firmware. */
static bool read_overcurrent(struct gauge *gauge, int32_t *value)
{
    char path[PATH_BYTES + 32], text[64];
    int64_t total = 0, count;
    for (int alarm = 1; alarm <= OVERCURRENT_ALARMS; alarm++) {
        snprintf(path, sizeof path, "%s/oc%d_event_cnt", gauge->paths[0], alarm);
        if (alarm > 1 && access(path, F_OK) != 0)
            continue;
        if (!read_text(gauge, path, text, sizeof text) || !parse_number(gauge, text, &count))
            return false;
        total += count;
    }
    int64_t events = total - gauge->previous[0];
    bool usable = gauge->previous[1] && events >= 0;
    gauge->previous[0] = total;
    gauge->previous[1] = true;
    return usable && give(gauge, events, 0, INT32_MAX, value);
}

static bool read_mode(struct gauge *gauge, int32_t *value)
{
    char text[128];
    int64_t mode;
    if (!read_text(gauge, gauge->paths[0], text, sizeof text))
        return false;
    const char *at = strstr(text, "pmode:");
    return parse_number(gauge, at ? at + strlen("pmode:") : "", &mode) &&
           give(gauge, mode, 0, 9999, value);
}

/* The fourth and fifth of the first eight figures are idle time. It needs two readings. */
static bool read_cpu_load(struct gauge *gauge, int32_t *value)
{
    char text[256], *at = text + strlen("cpu");
    int64_t total = 0, busy = 0;
    if (!read_text(gauge, gauge->paths[0], text, sizeof text) || strncmp(text, "cpu ", 4) != 0)
        return false;
    for (int field = 0; field < 8; field++) {
        int64_t ticks = strtoll(at, &at, 10) & ((INT64_C(1) << 48) - 1);
        total += ticks;
        busy += field == 3 || field == 4 ? 0 : ticks;
    }
    int64_t passed = total - gauge->previous[0], used = busy - gauge->previous[1];
    bool usable = gauge->previous[0] > 0 && passed > 0 && used >= 0 && used <= passed;
    gauge->previous[0] = total;
    gauge->previous[1] = busy;
    if (total == 0)
        snprintf(gauge->absent, sizeof gauge->absent, "this kernel keeps no account of CPU time");
    return usable && give(gauge, used * 1000 / passed, 0, 1000, value);
}

/* In the meter's steps; -1 where the line is missing or cannot be right. */
static int32_t meminfo_field(const char *text, const char *name)
{
    const char *at = strstr(text, name);
    char *end;
    int32_t steps;
    if (!at)
        return -1;
    uint64_t kibibytes = strtoull(at + strlen(name), &end, 10);
    return strncmp(end, " kB", 3) == 0 && kibibytes <= UINT64_MAX / 1024 &&
                   gauge_memory(kibibytes * 1024, &steps)
               ? steps
               : -1;
}

/* What is in use is what the kernel could not give to a new program: caches do not count. */
static bool read_memory_used(struct gauge *gauge, int32_t *value)
{
    char text[256];
    if (!read_text(gauge, gauge->paths[0], text, sizeof text))
        return false;
    int32_t total = meminfo_field(text, "MemTotal:");
    int32_t available = meminfo_field(text, "MemAvailable:");
    gauge->full_scale = total > 0 ? total : 0;
    return give(gauge, total > 0 && available >= 0 ? total - available : -1, 0, total, value);
}

static bool match(const char *pattern, size_t nth, char path[PATH_BYTES])
{
    char whole[2 * PATH_BYTES];
    glob_t found = {0};
    snprintf(whole, sizeof whole, "%s%s", tegra_root(), pattern);
    bool matched = glob(whole, 0, NULL, &found) == 0 && nth < found.gl_pathc &&
                   snprintf(path, PATH_BYTES, "%s", found.gl_pathv[nth]) < PATH_BYTES;
    globfree(&found);
    return matched;
}

static bool join(char path[PATH_BYTES], const char *folder, const char *file)
{
    return snprintf(path, PATH_BYTES, "%s/%s", folder, file) < PATH_BYTES;
}

static bool file_matches(const char *folder, const char *file, const char *pattern)
{
    char text[128];
    proc_read(text, sizeof text, "%s/%s", folder, file);
    text[strcspn(text, "\n")] = '\0';
    return text[0] && fnmatch(pattern, text, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

static bool find_file(const struct sysfs_probe *probe, struct gauge *gauge)
{
    for (size_t i = 0; i < COUNT_OF(probe->patterns) && probe->patterns[i]; i++)
        if (match(probe->patterns[i], probe->nth, gauge->paths[0]))
            return true;
    return false;
}

static bool find_memory_load(const struct sysfs_probe *probe, struct gauge *gauge)
{
    if (!match(MEMORY_CLOCK, 0, gauge->paths[1]) && !match(THOR_MEMORY_CLOCK, 0, gauge->paths[1]))
        snprintf(gauge->paths[1], PATH_BYTES, "%s%s", tegra_root(), MEMORY_CLOCK);
    return find_file(probe, gauge);
}

/* Thor has two folders: gpu-gpc-0 for the cores, and gpu-nvd-0 for the video engines. */
static bool find_gpu_folder(char folder[PATH_BYTES])
{
    if (match("/sys/class/devfreq/gpu-gpc-0", 0, folder))
        return true;
    for (size_t i = 0; match("/sys/class/devfreq/*", i, folder); i++)
        if (file_matches(folder, "device/of_node/name", "@(ga10b|gv11b|gp10b|gb10b|*gpu*)"))
            return true;
    return false;
}

static bool find_gpu_file(const struct sysfs_probe *probe, struct gauge *gauge)
{
    char folder[PATH_BYTES], text[2048], *end;
    if (!find_gpu_folder(folder) || !join(gauge->paths[0], folder, probe->patterns[0]))
        return false;
    proc_read(text, sizeof text, "%s/available_frequencies", folder);
    for (char *at = text; probe->measure == CLOCK; at = end) {
        int64_t kilohertz = strtoll(at, &end, 10) / 1000;
        if (end == at)
            break;
        if (kilohertz > gauge->full_scale && kilohertz <= INT32_MAX)
            gauge->full_scale = (int32_t)kilohertz;
    }
    return access(gauge->paths[0], F_OK) == 0 || errno != ENOENT;
}

static bool find_typed(const struct sysfs_probe *probe, struct gauge *gauge)
{
    char folder[PATH_BYTES];
    for (size_t i = 0; match(probe->patterns[0], i, folder); i++)
        if (file_matches(folder, "type", probe->patterns[1]))
            return join(gauge->paths[0], folder, probe->measure == DEGREES ? "temp" : "cur_state");
    return false;
}

static void name_rail(struct gauge *gauge, const char *label)
{
    snprintf(gauge->name, sizeof gauge->name, "Power %.40s", label);
    snprintf(gauge->key, sizeof gauge->key, "power.%.40s", label);
    for (char *at = gauge->key; *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
}

/* Channels 1 to 3 are rails; a later one is the sum of the shunts' voltages. */
static bool find_rail(const struct sysfs_probe *probe, struct gauge *gauge)
{
    char folder[PATH_BYTES], label[41], file[32];
    unsigned seen = 0;
    for (size_t i = 0; match("/sys/class/hwmon/hwmon*", i, folder); i++) {
        for (int channel = 1; channel <= 3 && file_matches(folder, "name", "ina3221"); channel++) {
            proc_read(label, sizeof label, "%s/in%d_label", folder, channel);
            label[strcspn(label, "\n")] = '\0';
            if (!label[0] || strcmp(label, "NC") == 0 || seen++ != probe->nth)
                continue;
            name_rail(gauge, label);
            snprintf(file, sizeof file, "in%d_input", channel);
            bool joined = join(gauge->paths[0], folder, file);
            snprintf(file, sizeof file, "curr%d_input", channel);
            return joined && join(gauge->paths[1], folder, file);
        }
    }
    return false;
}

static bool find_monitor(const struct sysfs_probe *probe, struct gauge *gauge)
{
    for (size_t i = 0; match(probe->patterns[0], i, gauge->paths[0]); i++)
        if (file_matches(gauge->paths[0], "name", probe->patterns[1]))
            return true;
    return false;
}

/* The name stays true if the mode changes later: "Power mode (2 is 30W)". */
static bool find_mode(const struct sysfs_probe *probe, struct gauge *gauge)
{
    char text[65536], head[48];
    int32_t mode;
    if (!find_file(probe, gauge) || !read_mode(gauge, &mode))
        return gauge->paths[0][0] != '\0';
    proc_read(text, sizeof text, "%s/etc/nvpmodel.conf", tegra_root());
    snprintf(head, sizeof head, "\n< POWER_MODEL ID=%d NAME=", mode);
    const char *name = strstr(text, head);
    if (name) {
        name += strlen(head);
        snprintf(gauge->name, sizeof gauge->name, "%s (%d is %.*s)", probe->name, mode,
                 (int)strcspn(name, " >\n"), name);
    }
    return true;
}

#define DLA "/sys/bus/platform/devices/*nvdla*/power/runtime_status"
#define RAIL(n)                                                                                    \
    {                                                                                              \
        "power", "Power", WATTS, read_power, find_rail, {"/sys/class/hwmon"}, n, (n) > 0           \
    }

// clang-format off
static const struct sysfs_probe jetson_probes[] = {
    {"gpu.load", "GPU load", SHARE, read_share, find_gpu_file, {"device/load"}, 0, false},
    {"gpu.clock", "GPU clock", CLOCK, read_clock, find_gpu_file, {"cur_freq"}, 0, false},
    {"gpu.clock_limit", "GPU clock limit", CLOCK, read_clock, find_gpu_file, {"max_freq"}, 0, false},
    {"gpu.held_by_heat", "GPU held by heat", SWITCH, read_switch, find_typed,
     {COOLERS, "devfreq-*@(gpu|ga10b|gv11b|gpu-gpc-0)"}, 0, true},
    {"memory.load", "Memory load", SHARE, read_memory_load, find_memory_load,
     {DEBUG_FILES "/cactmon/mc_all", "/sys/kernel/actmon_avg_activity/mc_all",
      DEBUG_FILES "/bpmp/debug/actmon/mc_all_avg_activity"}, 0, false},
    {"memory.clock", "Memory clock", CLOCK, read_clock, find_file, {MEMORY_CLOCK, THOR_MEMORY_CLOCK},
     0, false},
    {"dla.active", "DLA 0 on", SWITCH, read_active, find_file, {DLA}, 0, false},
    {"dla1.active", "DLA 1 on", SWITCH, read_active, find_file, {DLA}, 1, true},
    {"decoder.load", "Decoder load", SHARE, read_share, find_file, {ENGINE("nvdec")}, 0, false},
    {"encoder.load", "Encoder load", SHARE, read_share, find_file, {ENGINE("nvenc")}, 0, false},
    {"vic.load", "VIC load", SHARE, read_share, find_file, {ENGINE("vic")}, 0, false},
    {"jpeg.load", "JPEG load", SHARE, read_share, find_file, {ENGINE("nvjpg")}, 0, true},
    {"ofa.load", "Optical flow load", SHARE, read_share, find_file, {ENGINE("ofa")}, 0, true},
    {"gpu.temperature", "GPU temperature", DEGREES, read_temperature, find_typed,
     {ZONES, "gpu-therm*"}, 0, false},
    {"cpu.temperature", "CPU temperature", DEGREES, read_temperature, find_typed,
     {ZONES, "cpu-therm*"}, 0, false},
    {"board.temperature", "Hottest sensor", DEGREES, read_temperature, find_typed,
     {ZONES, "tj-therm*"}, 0, true},
    RAIL(0), RAIL(1), RAIL(2), RAIL(3), RAIL(4), RAIL(5),
    {"power.overcurrent", "Over-current events", NUMBER, read_overcurrent, find_monitor,
     {"/sys/class/hwmon/hwmon*", "soctherm_oc"}, 0, true},
    {"power.mode", "Power mode", NUMBER, read_mode, find_mode, {"/var/lib/nvpmodel/status"}, 0,
     false},
};

static const struct sysfs_probe any_probes[] = {
    {"cpu.load", "CPU load", SHARE, read_cpu_load, find_file, {"/proc/stat"}, 0, false},
    {"memory.used", "Memory used", MEBIBYTES, read_memory_used, find_file, {"/proc/meminfo"}, 0,
     false},
};
// clang-format on

static void explain_absence(const struct sysfs_probe *probe, struct gauge *gauge)
{
    char path[PATH_BYTES];
    const char *where = probe->patterns[0];
    if (where[0] != '/')
        snprintf(gauge->absent, sizeof gauge->absent, "no GPU under /sys/class/devfreq has %s",
                 where);
    else if (strncmp(where, DEBUG_FILES, strlen(DEBUG_FILES)) == 0 &&
             !match(DEBUG_FILES "/*", 0, path))
        snprintf(gauge->absent, sizeof gauge->absent,
                 DEBUG_FILES " cannot be read. Run dstop with sudo, on the host");
    else
        snprintf(gauge->absent, sizeof gauge->absent, "this board or container has none at %s",
                 where);
}

static void add_gauge(gauge_list *gauges, const struct sysfs_probe *probe)
{
    struct gauge gauge = {.unit = measures[probe->measure].unit,
                          .divisor = measures[probe->measure].divisor,
                          .full_scale = measures[probe->measure].full_scale,
                          .period_ns = measures[probe->measure].period_ns};
    snprintf(gauge.key, sizeof gauge.key, "%s", probe->key);
    snprintf(gauge.name, sizeof gauge.name, "%s", probe->name);
    if (probe->find(probe, &gauge))
        gauge.read = probe->read;
    else
        explain_absence(probe, &gauge);
    if (gauge.read || !probe->optional)
        (void)ARRAY_PUSH(*gauges, gauge);
}

void sysfs_find(gauge_list *gauges)
{
    struct tegra_release release;
    char folder[PATH_BYTES];
    bool jetson = tegra_release(&release) || tegra_in_device_tree() || find_gpu_folder(folder);
    for (size_t i = 0; jetson && i < COUNT_OF(jetson_probes); i++)
        add_gauge(gauges, &jetson_probes[i]);
    for (size_t i = 0; i < COUNT_OF(any_probes); i++)
        add_gauge(gauges, &any_probes[i]);
}
