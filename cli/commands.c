#include "cli/commands.h"

/* clang-format off */
const struct command *const all_commands[] = {
    &run_command,
    &record_command,
    &report_command,
    &top_command,
    &measure_command,
    &fix_command,
    &script_command,
    &inject_command,
    &dump_command,
    &info_command,
    &diff_command,
    &merge_command,
    &archive_command,
    &doctor_command,
    &generate_command,
    NULL,
};
/* clang-format on */
