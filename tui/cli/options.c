/* The table of options and its parser. Options may stand before or after a file. */
#include "tui/cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "model/analysis/results/results.h"
#include "model/base/text.h"
#include "model/base/units.h"

#define BLANKS " \t\r\n"
#define BETWEEN_PIDS BLANKS ","

static bool parse_switch(const char *text, void *field)
{
    (void)text;
    *(bool *)field = true;
    return true;
}

static bool parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return text[0] != '\0';
}

static bool parse_once(const char *text, void *field)
{
    return !*(const char **)field && parse_text(text, field);
}

static bool parse_time(const char *text, void *field)
{
    return units_parse_time(text, field);
}

static bool parse_length(const char *text, void *field)
{
    return units_parse_time(text, field) && *(int64_t *)field > 0;
}

/* Reads digits and steps over them. Gives 0 unless they make a number from 1 to `most`. */
static long take_number(const char **text, long most)
{
    if (**text < '0' || **text > '9')
        return 0;
    char *end;
    errno = 0;
    long number = strtol(*text, &end, 10);
    *text = end;
    return errno == 0 && number <= most ? number : 0;
}

static bool parse_pids(const char *text, void *field)
{
    struct options *options = field;
    while (*(text += strspn(text, BETWEEN_PIDS))) {
        long pid = take_number(&text, INT32_MAX);
        if (pid == 0 || !ARRAY_PUSH(options->pids, (int32_t)pid))
            return false;
    }
    return true;
}

static bool parse_model(const char *text, void *field)
{
    struct options *options = field;
    return text[0] != '\0' && ARRAY_PUSH(options->models, text);
}

/* The name may hold '=', which the rate cannot. */
static bool parse_rate(const char *text, void *field)
{
    struct options *options = field;
    const char *sign = strrchr(text, '=');
    struct expected_rate rate = {text, sign ? (int)(sign - text) : 0, 0};
    while (rate.name_length > 0 && text[rate.name_length - 1] == ' ')
        rate.name_length--;
    return rate.name_length > 0 && units_parse_rate(sign + 1, &rate.rate_hz) && rate.rate_hz > 0 &&
           ARRAY_PUSH(options->rates, rate);
}

static int take_extent(const char **text)
{
    *text += strspn(*text, BLANKS);
    int extent = (int)take_number(text, 2000);
    *text += strspn(*text, BLANKS);
    return extent;
}

static bool parse_size(const char *text, void *field)
{
    struct options *options = field;
    options->columns = take_extent(&text);
    if (text_starts_with(text, "×"))
        text += strlen("×");
    else if (tolower((unsigned char)*text++) != 'x')
        return false;
    options->rows = take_extent(&text);
    return options->columns > 0 && options->rows > 0 && *text == '\0';
}

static bool parse_memory(const char *text, void *field)
{
    return units_parse_bytes(text, field) && *(uint64_t *)field >= 1 << 20;
}

/* Keeps `word` if the text spells it, in any case and with anything or nothing for its hyphens. */
static bool parse_word(const char *text, const char *word, void *field)
{
    for (const char *at = word;; at++, text++) {
        text += strspn(text, BLANKS "-_");
        at += *at == '-';
        if (tolower((unsigned char)*text) != *at)
            return false;
        if (*at == '\0')
            return parse_text(word, field);
    }
}

static bool parse_theme(const char *text, void *field)
{
    return parse_word(text, "dark", field) || parse_word(text, "light", field);
}

static bool parse_verdict(const char *text, void *field)
{
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
        if (parse_word(text, analysis_verdict_name(verdict), field))
            return true;
    return false;
}

#define FIELD(member) offsetof(struct options, member)
#define SWITCH(member) FIELD(member), parse_switch, NULL, 0
#define TEXT(member) FIELD(member), parse_text, "some text", 1
#define TIME(member) FIELD(member), parse_time, "a time such as 5, 2.5s, 500ms or 2m", 2
#define LENGTH(member) FIELD(member), parse_length, "a time above zero, such as 5, 500ms or 2m", 2

const struct option_spec option_specs[] = {
    {"pid", 'p', "PID", OPTIONS_PID, "processes, with their descendants: 4112,4120 or $(pgrep app)",
     0, parse_pids, "process ids such as 4112 or 4112,4120", 1},
    {"name", 0, "TEXT", OPTIONS_TARGET, "the processes whose name or command holds TEXT",
     TEXT(name)},
    {"all", 0, NULL, OPTIONS_TARGET, "every process that uses CUDA", SWITCH(all)},
    {"keep", 0, NULL, OPTIONS_TARGET, "leave a command that dstop started running", SWITCH(keep)},
    {"duration", 'd', "TIME", OPTIONS_RECORD, "how long to record (5s; with a command, to its end)",
     LENGTH(duration_ns)},
    {"delay", 0, "TIME", OPTIONS_RECORD, "wait this long first", TIME(delay_ns)},
    {"when", 0, "TRIGGER", OPTIONS_RECORD | OPTIONS_LIVE,
     "wait for 'gap>150ms' or 'NAME>40ms', and keep the time around it", FIELD(when_text),
     parse_once, "one trigger, such as 'gap>150ms' or 'infer>40ms'", 1},
    {"output", 'o', "FILE", OPTIONS_OUTPUT, "where to write; - is standard output", TEXT(output)},
    {"force", 'f', NULL, OPTIONS_OUTPUT, "replace an existing output", SWITCH(force)},
    {"format", 0, "KIND", OPTIONS_FORMAT, "json, json.gz, csv, folded or db; else by the name",
     TEXT(format)},
    {"light", 0, NULL, OPTIONS_TARGET, "record GPU work only, at the least cost", SWITCH(light)},
    {"counters", 0, NULL, OPTIONS_TARGET, "sample SM activity, tensor cores and memory bandwidth",
     SWITCH(counters)},
    {"no-copies", 0, NULL, OPTIONS_TARGET, "do not record copies", SWITCH(no_copies)},
    {"copies", 0, NULL, OPTIONS_TARGET, "record copies under CUPTI 11.4 too, which can crash",
     SWITCH(copies)},
    {"no-memsets", 0, NULL, OPTIONS_TARGET, "do not record memsets", SWITCH(no_memsets)},
    {"no-calls", 0, NULL, OPTIONS_TARGET, "do not record CUDA calls", SWITCH(no_calls)},
    {"no-cupti", 0, NULL, OPTIONS_TARGET, "do not load CUPTI: no GPU lanes", SWITCH(no_cupti)},
    {"no-elements", 0, NULL, OPTIONS_TARGET, "do not time GStreamer elements", SWITCH(no_elements)},
    {"no-stacks", 0, NULL, OPTIONS_TARGET, "do not record call sites or stack samples",
     SWITCH(no_stacks)},
    {"no-meters", 0, NULL, OPTIONS_TARGET, "do not read the board's meters", SWITCH(no_meters)},
    {"keep-cupti", 0, NULL, OPTIONS_TARGET, "leave CUPTI attached after the window",
     SWITCH(keep_cupti)},
    {"cupti", 0, "FILE", OPTIONS_PID, "the libcupti to use where a process has loaded none",
     TEXT(cupti)},
    {"history", 0, "TIME", OPTIONS_LIVE, "how much the save key writes (30s)", LENGTH(history_ns)},
    {"memory", 0, "SIZE", OPTIONS_MEMORY, "the most memory for events, such as 512M or 2G",
     FIELD(memory_bytes), parse_memory, "a size of 1M or more, such as 512M or 2G", 2},
    {"from", 0, "TIME", OPTIONS_SPAN, "start here, counted from the start of the file",
     TIME(from_ns)},
    {"to", 0, "TIME", OPTIONS_SPAN, "end here", TIME(to_ns)},
    {"model", 0, "TEXT", OPTIONS_MODEL,
     "name a model by range, stream, thread, function or file:line; repeat it", 0, parse_model,
     "some text", 1},
    {"json", 0, NULL, OPTIONS_JSON, "write JSON", SWITCH(json)},
    {"expect", 0, "VERDICT", OPTIONS_EXPECT, "exit with 3 unless this is the verdict",
     FIELD(expect), parse_verdict,
     "parallel, partly-parallel, uncontended, time-sliced, serial, single or unknown", 2},
    {"expect-rate", 0, "NAME=HZ", OPTIONS_EXPECT, "exit with 3 if that model or stage runs slower",
     0, parse_rate, "a name and a rate above zero, such as detector=30 or 'stream 13=29.97fps'", 4},
    {"size", 0, "COLSxROWS", OPTIONS_SHOW, "the screen's size (120x36)", 0, parse_size,
     "columns and rows such as 120x36, up to 2000 each", 3},
    {"view", 0, "NAME", OPTIONS_SHOW, "the name on a tab, such as verdict or top; or help",
     TEXT(view)},
    {"keys", 0, "KEYS", OPTIONS_SHOW, "press these keys first", TEXT(keys)},
    {"ascii", 0, NULL, OPTIONS_SCREEN, "draw with ASCII only", SWITCH(ascii)},
    {"no-color", 0, NULL, OPTIONS_SCREEN, "draw without colour, as NO_COLOR does",
     SWITCH(no_color)},
    {"no-mouse", 0, NULL, OPTIONS_SCREEN, "leave the mouse to the terminal", SWITCH(no_mouse)},
    {"theme", 0, "THEME", OPTIONS_SCREEN, "the terminal's background: dark or light", FIELD(theme),
     parse_theme, "dark or light", 1},
    {"self-test", 0, NULL, OPTIONS_DOCTOR, "record a small pipeline and check the result",
     SWITCH(self_test)},
    {"help", 'h', NULL, ~0U, "show this help", SWITCH(help)},
};

const size_t option_spec_count = COUNT_OF(option_specs);

/* What getopt_long needs to know of one command's options. It gives FIRST_CODE plus an index into
 * the table, or else the letter. */
enum {
    FIRST_CODE = 256,
    OPERAND = 1
};

struct getopt_tables {
    struct option names[COUNT_OF(option_specs) + 1];
    char letters[2 * COUNT_OF(option_specs) + 3];
};

static void make_tables(struct getopt_tables *tables, unsigned groups)
{
    /* Operands come in their place, and a missing value is told from an unknown option. */
    *tables = (struct getopt_tables){.letters = "-:"};
    struct option *name = tables->names;
    char *letter = strchr(tables->letters, '\0');
    for (size_t i = 0; i < option_spec_count; i++) {
        const struct option_spec *spec = &option_specs[i];
        if (!(spec->group & groups))
            continue;
        *name++ = (struct option){spec->name, spec->value ? required_argument : no_argument, NULL,
                                  FIRST_CODE + (int)i};
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->value)
            *letter++ = ':';
    }
}

/* An abbreviation is no option: the next one that is added could take its meaning away. */
static const struct option_spec *find_spec(int code, const char *word, unsigned groups)
{
    for (size_t i = 0; code != 0 && i < option_spec_count; i++) {
        const struct option_spec *spec = &option_specs[i];
        if ((spec->group & groups) &&
            (code == spec->letter ||
             (code == FIRST_CODE + (int)i && strcspn(word + 2, "=") == strlen(spec->name))))
            return spec;
    }
    return NULL;
}

struct option_parser {
    struct options *options;
    char **words;
    unsigned groups;
    size_t files;
};

/* Whether a word can be more of the value before it, which the shell split at a space. */
static bool may_follow(const struct option_parser *parser, const char *value, const char *word)
{
    struct stat status;
    if (!word || word[0] == '-' || (strchr(value, '=') && strchr(word, '=')))
        return false;
    return parser->options->file_count >= parser->files || stat(word, &status) != 0 ||
           S_ISDIR(status.st_mode);
}

/* optarg and the next `more` words, with spaces between. The options own it. */
static const char *join(const struct option_parser *parser, int more)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    fputs(optarg, stream);
    for (int i = 0; i < more; i++)
        fprintf(stream, " %s", parser->words[optind + i]);
    if (fclose(stream) == 0 && ARRAY_PUSH(parser->options->joined, text))
        return text;
    free(text);
    return NULL;
}

/* The value is the longest run of words that makes one: "200 ms" needs no quotes. */
static bool take_value(const struct option_parser *parser, const struct option_spec *spec,
                       struct error *error)
{
    int more = 0;
    while (more + 1 < spec->most_words && may_follow(parser, optarg, parser->words[optind + more]))
        more++;
    for (; more >= 0; more--) {
        const char *text = more ? join(parser, more) : optarg;
        if (more && !text)
            return error_set(error, "out of memory");
        if (spec->parse(text, (char *)parser->options + spec->offset)) {
            optind += more;
            return true;
        }
    }
    return error_set(error, "--%s needs %s, not '%s'%s", spec->name, spec->wanted, optarg,
                     spec->parse == parse_pids ? "" : units_comma_advice(optarg));
}

/* Every word that starts as a pid does is one: no command with -p takes a file. */
static bool take_pids(const struct option_parser *parser, const struct option_spec *spec,
                      struct error *error)
{
    if (!optarg || !optarg[strspn(optarg, BETWEEN_PIDS)] ||
        (optarg[0] == '-' && !isdigit((unsigned char)optarg[1])))
        return error_set(error,
                         "-p has no process id after it. If $(pgrep ...) or a variable stood "
                         "there, it was empty: no such process is running");
    while (take_value(parser, spec, error)) {
        optarg = parser->words[optind];
        if (!optarg || !strchr("0123456789" BETWEEN_PIDS, optarg[0]))
            return true;
        optind++;
    }
    return false;
}

/* `code` is what getopt_long made of `word`. */
static bool take_option(const struct option_parser *parser, int code, const char *word,
                        struct error *error)
{
    const struct option_spec *spec =
        find_spec(code == '?' || code == ':' ? optopt : code, word, parser->groups);
    if (!spec)
        return error_set(error, "%s is not an option of this command", word);
    if (code == '?')
        return error_set(error, "--%s takes no value", spec->name);
    if (spec->parse == parse_pids)
        return take_pids(parser, spec, error);
    if (code == ':')
        return error_set(error, "%s needs %s", word, spec->wanted);
    return take_value(parser, spec, error);
}

static void take_file(struct options *options, const char *word)
{
    if (options->file_count < COUNT_OF(options->files))
        options->files[options->file_count++] = word;
}

static bool take_words(const struct option_parser *parser, struct error *error)
{
    struct options *options = parser->options;
    char **words = parser->words;
    struct getopt_tables tables;
    int count = 0, at = 1;
    while (words[count])
        count++;
    make_tables(&tables, parser->groups);
    optind = 0;
    for (int code; (code = getopt_long(count, words, tables.letters, tables.names, NULL)) != -1;
         at = optind) {
        if (code == OPERAND)
            take_file(options, optarg);
        else if (!take_option(parser, code, words[at], error))
            return false;
    }
    /* It has stopped at the end, or after "--". */
    if (words[at] && (parser->groups & OPTIONS_COMMAND)) {
        options->command = words + optind;
        return words[optind] || error_set(error, "-- needs a command after it");
    }
    for (at = optind; words[at]; at++)
        take_file(options, words[at]);
    return true;
}

bool options_parse(struct options *options, char **arguments, unsigned groups, size_t files,
                   struct error *error)
{
    *options = (struct options){.duration_ns = -1,
                                .delay_ns = -1,
                                .from_ns = -1,
                                .to_ns = -1,
                                .columns = 120,
                                .rows = 36,
                                .history_ns = 30 * SECOND_NS};
    if (!take_words(&(struct option_parser){options, arguments, groups, files}, error))
        return false;
    if (options->when_text && !condition_parse(options->when_text, &options->when, error))
        return false;
    if (options->to_ns >= 0 && options->to_ns <= max_ns(options->from_ns, 0))
        return error_set(error, "--to must be later than --from");
    if (options->command && (options->pids.count || options->name || options->all))
        return error_set(error, "give a command or running processes, not both");
    return true;
}

void options_release(struct options *options)
{
    for (size_t i = 0; i < options->joined.count; i++)
        free(options->joined.items[i]);
    free(options->joined.items);
    free(options->pids.items);
    free(options->models.items);
    free(options->rates.items);
}

struct span options_span(const struct options *options, int64_t zero_ns)
{
    return (struct span){options->from_ns < 0 ? TIME_MIN : zero_ns + options->from_ns,
                         options->to_ns < 0 ? TIME_MAX : zero_ns + options->to_ns};
}
