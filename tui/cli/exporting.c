/* A pipe is never tried, because its reader would see it end. */
#include "tui/cli/exporting.h"

#include <signal.h>
#include <sys/stat.h>

#include "model/base/array.h"
#include "model/io/output.h"

bool exporting_can_write(const char *path, bool replace, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return true;
    struct output *trial = output_open(path, replace ? OUTPUT_REPLACE : 0, error);
    bool opened = trial != NULL;
    output_close(trial);
    return opened;
}

static void cancel(int number)
{
    output_abandon();
    raise(number);
}

void exporting_clean_up_on_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = cancel, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}
