#include "cli/help.h"

#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"

enum {
    PAGE_WIDTH = 79,
    HELP_COLUMN = 28,
};

/* Fills lines from `indent`, where the output already stands. An empty line starts a paragraph. */
static void print_wrapped(FILE *out, const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > PAGE_WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (text_starts_with(text, "\n\n"))
            column = fprintf(out, "\n\n%*s", indent, "") - 2;
        text += strspn(text, " \n");
    }
    fputc('\n', out);
}

static void print_option(FILE *out, const struct bound_option *option)
{
    const struct option_spec *spec = option->spec;
    int column = option->letter ? fprintf(out, "  -%c, --%s", option->letter, spec->name)
                                : fprintf(out, "      --%s", spec->name);
    if (spec->value_name)
        column += option_takes_value(spec) ? fprintf(out, " %s", spec->value_name)
                                           : fprintf(out, "[=%s]", spec->value_name);
    if (column + 2 > HELP_COLUMN)
        column = fprintf(out, "\n") - 1;
    fprintf(out, "%*s", HELP_COLUMN - column, "");
    print_wrapped(out, spec->help ? spec->help : "", HELP_COLUMN);
}

static void print_examples(FILE *out, const char *examples)
{
    fputs("\nExamples:\n", out);
    while (*examples) {
        int length = (int)strcspn(examples, "\n");
        fprintf(out, "  %.*s\n", length, examples);
        examples += length + (examples[length] == '\n');
    }
}

void help_command(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: auxc2c %s [OPTIONS]%s%s\n\n", command->name, command->operands ? " " : "",
            command->operands ? command->operands : "");
    print_wrapped(out, command->description ? command->description : command->summary, 0);
    const char *title = NULL;
    for (struct bound_option option = {0}; options_next(command, &option);) {
        const char *own_title = option.group->title ? option.group->title : "Options";
        if (text_compare(title, own_title) != 0)
            fprintf(out, "\n%s:\n", own_title);
        title = own_title;
        print_option(out, &option);
    }
    if (command->examples)
        print_examples(out, command->examples);
}

void help_overview(FILE *out)
{
    fputs("Usage: auxc2c COMMAND [OPTIONS]\n\n"
          "Finds the data that CPU cores fight over, and says what to change.\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *command = all_commands; *command; command++)
        print_wrapped(out, (*command)->summary, fprintf(out, "  %-12s", (*command)->name));
    print_examples(out, "# Find the false sharing in a program\n"
                        "auxc2c run -- ./server\n"
                        "# Analyse what 'perf c2c record' wrote\n"
                        "auxc2c report -i perf.data\n");
    fputs("\n'auxc2c COMMAND --help' lists a command's options; --version prints the version.\n",
          out);
}
