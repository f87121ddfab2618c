#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/named_files.h"
#include "cli/options.h"
#include "cli/suggest.h"

static const struct command *find_command(const char *name)
{
    struct suggestion suggestion = {.typed = name, .length = strlen(name)};
    for (const struct command *const *command = all_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        suggestion_consider(&suggestion, (*command)->name);
    }
    if (suggestion.best)
        console_fail("unknown command '%s'; did you mean '%s'?", name, suggestion.best);
    else
        console_fail("unknown command '%s'; 'auxc2c --help' lists the commands", name);
    return NULL;
}

static int invoke(const struct command *command, char **words, bool wants_help)
{
    struct error error = {0};
    void *values = calloc(1, max_u64(command->values_size, 1));
    int status = EXIT_DONE;
    if (!values)
        return console_fail("out of memory");
    if (!options_parse(command, words, values, &wants_help, &error))
        status = console_fail("%s (see 'auxc2c %s --help')", error.message, command->name);
    else if (wants_help)
        help_command(stdout, command);
    else if (!named_files_take(command, values, words, &error))
        status = console_fail("%s", error.message);
    else
        status = command->run(values, words);
    named_files_release(command, values);
    free(values);
    return status;
}

static int dispatch(char **words)
{
    if (!*words) {
        help_overview(stderr);
        return EXIT_TROUBLE;
    }
    if (strcmp(*words, "--version") == 0 || strcmp(*words, "-V") == 0) {
        puts("auxc2c " AUXC2C_VERSION);
        return EXIT_DONE;
    }
    bool wants_help =
        strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0 || strcmp(*words, "help") == 0;
    if (wants_help && !*++words) {
        help_overview(stdout);
        return EXIT_DONE;
    }
    const struct command *command = find_command(*words);
    return command ? invoke(command, words + 1, wants_help) : EXIT_TROUBLE;
}

static void do_nothing(int number)
{
    (void)number;
}

/* Makes the write fail instead of ending us. Unlike SIG_IGN, a recorded program inherits nothing.
 */
static void survive(int number)
{
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART}, before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction(number, &action, NULL);
}

int main(int count, char **words)
{
    survive(SIGPIPE);
    survive(SIGXFSZ);
    int status = dispatch(words + (count > 0));
    /* A reader that has seen enough, such as head, is no failure; a full disk is. */
    if (fflush(stdout) != 0 && errno != EPIPE && status != EXIT_TROUBLE)
        return console_fail("cannot write the output: %s", strerror(errno));
    return status;
}
