#include "cli/commands.h"

const struct command *const all_commands[] = {
    &record_command,
    NULL,
};
