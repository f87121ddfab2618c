#pragma once

#include "cli/command.h"

/* In the order that --help lists them; ends with NULL. */
extern const struct command *const all_commands[];

extern const struct command run_command;
extern const struct command record_command;
extern const struct command script_command;
extern const struct command inject_command;
extern const struct command dump_command;
extern const struct command info_command;
extern const struct command diff_command;
extern const struct command merge_command;
extern const struct command measure_command;
extern const struct command fix_command;
extern const struct command doctor_command;
extern const struct command generate_command;
extern const struct command archive_command;
extern const struct command report_command;
extern const struct command top_command;
