/* Picks the command, parses its options, runs it, and prints its error. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "capture/counters/counter_helper.h"
#include "model/base/shell.h"
#include "model/base/text.h"
#include "tui/cli/command.h"
#include "tui/cli/pid_list.h"
#include "tui/cli/target_args.h"

#define X(name) extern const struct command command_##name;
COMMANDS
#undef X

#define X(name) &command_##name,
static const struct command *const commands[] = {COMMANDS NULL};
#undef X

static void print_overview(void)
{
    puts("dstop: a terminal timeline for GPU pipelines\n");
    for (size_t i = 0; commands[i]; i++)
        printf("  dstop %s %s\n      %s\n", commands[i]->name, commands[i]->usage,
               commands[i]->summary);
    puts("\nWith no command, dstop FILE is dstop open FILE, and dstop [TARGET] is dstop live.\n"
         "TARGET is -p PID..., --name TEXT, --all or -- COMMAND. A FILE of - is standard input.\n"
         "dstop COMMAND --help lists its options. dstop --version prints the version.");
}

static int write_form(const struct option_spec *spec, char *form, size_t size)
{
    return snprintf(form, size, "--%s %s", spec->name, spec->value ? spec->value : "");
}

static void print_help(const struct command *command)
{
    printf("dstop %s %s\n  %s\n\n", command->name, command->usage, command->summary);
    int width = 0;
    for (size_t i = 0; i < option_spec_count; i++)
        if (option_specs[i].group & command->groups)
            width = (int)max_ns(width, write_form(&option_specs[i], NULL, 0));
    for (size_t i = 0; i < option_spec_count; i++) {
        const struct option_spec *spec = &option_specs[i];
        if (!(spec->group & command->groups))
            continue;
        char form[48], letter[] = {'-', spec->letter, ',', '\0'};
        write_form(spec, form, sizeof form);
        printf("  %3s %-*s %s\n", spec->letter ? letter : "", width + 1, form, spec->help);
    }
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static enum status run(const struct command *command, char **arguments, struct error *error)
{
    struct options options;
    enum status status = STATUS_USAGE;
    if (!options_parse(&options, arguments, command->groups, command->files, error)) {
        status = STATUS_USAGE;
    } else if (options.help) {
        print_help(command);
        status = STATUS_DONE;
    } else if (options.file_count > command->files) {
        error_set(error, "did not expect '%s'%s", options.files[command->files],
                  command->groups & OPTIONS_COMMAND ? "; put -- before a command" : "");
    } else if (options.file_count < command->files) {
        error_set(error, "%s needs %s", command->name,
                  command->files == 1 ? "a file" : "two files");
    } else {
        status = pid_list_sift(&options, error) ? command->run(&options, error) : STATUS_FAILED;
    }
    if (status == STATUS_USAGE && error->text[0])
        error_set(error, "%s. See: dstop %s --help", error->text, command->name);
    options_release(&options);
    return status;
}

/* Whether the word is the name in another case, cut short, or with one slip of the fingers. */
static bool resembles(const char *word, const char *name)
{
    size_t same = 0;
    while (word[same] && tolower((unsigned char)word[same]) == name[same])
        same++;
    word += same;
    name += same;
    if (!word[0] || !name[0])
        return same >= 3 && strlen(word) <= 3;
    bool swapped = word[0] == name[1] && word[1] == name[0] && strcmp(word + 2, name + 2) == 0;
    return swapped || strcmp(word + 1, name + 1) == 0 || strcmp(word + 1, name) == 0 ||
           strcmp(word, name + 1) == 0;
}

static void explain_word(const char *word, struct error *error)
{
    const struct command *const *like = commands;
    while (*like && !resembles(word, (*like)->name))
        like++;
    error_set(error, "'%s' is not a command, and no file has that name", word);
    if (*like)
        error_set(error, "%s. Did you mean dstop %s? See: dstop --help", error->text,
                  (*like)->name);
    else if (word[0] && !word[strspn(word, "0123456789")])
        error_set(error, "%s. For that process, run: dstop -p %s", error->text, word);
    else
        error_set(error, "%s. A program is started with dstop -- %s. See: dstop --help",
                  error->text, word[0] ? shell_word(word).text : "COMMAND");
}

/* For a line that does not start with a command: open if it has a file, else live. */
static const struct command *imply_command(char **arguments, struct error *error)
{
    struct options options;
    bool parsed = options_parse(&options, arguments, ~0U, 1, error);
    const char *word = options.files[0];
    bool has_target = target_args_given(&options);
    options_release(&options);
    if (word && find_command(word))
        error_set(error, "the command comes before its options. See: dstop %s --help", word);
    else if (!word && !parsed)
        error_set(error, "%s. See: dstop --help", error->text);
    else if (!word || (has_target && word != arguments[1]))
        return &command_live;
    else if (strcmp(word, "-") == 0 || strpbrk(word, "./") || access(word, F_OK) == 0)
        return &command_open;
    else
        explain_word(word, error);
    return NULL;
}

/* The first word is the program's name. */
static enum status dispatch(char **arguments, struct error *error)
{
    const char *first = arguments[1] ? arguments[1] : "";
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0) {
        puts("dstop " DSTOP_VERSION);
        return STATUS_DONE;
    }
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0) {
        const struct command *topic = arguments[2] ? find_command(arguments[2]) : NULL;
        if (topic)
            print_help(topic);
        else
            print_overview();
        return STATUS_DONE;
    }
    const struct command *command = find_command(first);
    if (command)
        return run(command, arguments + 1, error);
    command = imply_command(arguments, error);
    return command ? run(command, arguments, error) : STATUS_USAGE;
}

int main(int count, char **arguments)
{
    if (count == 3 && strcmp(arguments[0], HARDWARE_HELPER_NAME) == 0)
        counter_helper_run(arguments[1], arguments[2]);
    struct error error = {""};
    enum status status = count > 0 ? dispatch(arguments, &error) : STATUS_USAGE;
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == STATUS_DONE) {
        error_set(&error, "cannot write to standard output: %s", strerror(errno));
        status = STATUS_FAILED;
    }
    if (status != STATUS_DONE && error.text[0]) {
        char clean[sizeof error.text * 3];
        fprintf(stderr, "dstop: %s\n", text_clean(error.text, clean, sizeof clean));
    }
    return (int)status;
}
