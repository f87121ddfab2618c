#include "cli/commands.h"

const struct command *const all_commands[] = {
    &record_command, &diff_command, &generate_command, &archive_command, NULL,
    &record_command,
    &report_command,
    &diff_command,
    &generate_command,
    NULL,
};
