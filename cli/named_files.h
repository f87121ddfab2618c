/* Checks the files that a command line names, by the command's option tables, before any work. */
#pragma once

#include "cli/command.h"

/*
 * Inputs and folders must exist, and outputs be writable and replace no input or other output.
 * Reads the files of OPTION_TEXT_FILES, which named_files_release frees, whatever the result.
 */
bool named_files_take(const struct command *command, void *values, char **operands,
                      struct error *error);
void named_files_release(const struct command *command, void *values);
