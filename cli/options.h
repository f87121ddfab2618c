/* Reads a command line by the command's option tables. */
#pragma once

#include "cli/command.h"

/* One of a command's options, with where its value goes and the letter that is left to it. */
struct bound_option {
    const struct option_spec *spec;
    const struct option_group *group;
    char letter;
};

/* Steps through the options that a command really has; start with a zeroed `option`. */
bool options_next(const struct command *command, struct bound_option *option);
bool option_takes_value(const struct option_spec *spec);
bool option_names_file(const struct option_spec *spec);
/* Where in the command's `values` the option's own is. */
void *option_value(const struct bound_option *option, void *values);

/*
 * Fills `values` from `words`, which ends with NULL and is left holding just the operands.
 * Sets `*wants_help`, and stops, at -h or --help.
 */
bool options_parse(const struct command *command, char **words, void *values, bool *wants_help,
                   struct error *error);
