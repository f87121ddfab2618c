/* The man page and the shell completions, made from the command table when the program is built. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/options.h"

static void print_roff(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if ((!i || text[i - 1] == '\n') && (text[i] == '.' || text[i] == '\''))
            fputs("\\&", stdout);
        if (text[i] == '\n' && i + 1 < length && text[i + 1] == '\n')
            fputs("\n.PP", stdout);
        else if (text[i] == '-' || text[i] == '\\')
            fputs(text[i] == '-' ? "\\-" : "\\e", stdout);
        else
            putchar(text[i]);
    }
}

static void print_roff_line(const char *prefix, const char *text)
{
    size_t length = strlen(text);
    fputs(prefix, stdout);
    print_roff(text, length - text_ends_with(text, "\n"));
    putchar('\n');
}

static void print_man_option(const struct bound_option *option)
{
    const struct option_spec *spec = option->spec;
    fputs(".TP\n", stdout);
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    fputs("\\fB\\-\\-", stdout);
    print_roff(spec->name, strlen(spec->name));
    fputs("\\fR", stdout);
    if (spec->value_name)
        printf(option_takes_value(spec) ? " \\fI%s\\fR" : "[=\\fI%s\\fR]", spec->value_name);
    print_roff_line("\n", spec->help ? spec->help : "");
}

static void print_command_page(const struct command *command)
{
    printf(".TH AUXC2C\\-%s 1 \"\" \"auxc2c " AUXC2C_VERSION "\"\n.SH NAME\nauxc2c\\-%s",
           command->name, command->name);
    print_roff_line(" \\- ", command->summary);
    printf(".SH SYNOPSIS\n.B auxc2c %s\n", command->name);
    print_roff_line("[OPTIONS] ", command->operands ? command->operands : "");
    print_roff_line(".SH DESCRIPTION\n",
                    command->description ? command->description : command->summary);
    fputs(".SH OPTIONS\n", stdout);
    const char *title = "Options";
    for (struct bound_option option = {0}; options_next(command, &option);) {
        if (option.group->title && strcmp(title, option.group->title) != 0)
            print_roff_line(".SS ", title = option.group->title);
        print_man_option(&option);
    }
    if (command->examples) {
        print_roff_line(".SH EXAMPLES\n.nf\n", command->examples);
        fputs(".fi\n", stdout);
    }
    fputs(".SH SEE ALSO\n.BR auxc2c (1)\n", stdout);
}

static void print_main_page(void)
{
    fputs(
        ".TH AUXC2C 1 \"\" \"auxc2c " AUXC2C_VERSION "\"\n"
        ".SH NAME\nauxc2c \\- find the data that CPU cores fight over\n"
        ".SH SYNOPSIS\n.B auxc2c\n.I COMMAND\n[OPTIONS]\n"
        ".SH DESCRIPTION\nauxc2c finds false and true sharing, names the fields, and says what to "
        "change. It reads PEBS, IBS, Arm SPE, Intel PT and CoreSight recordings, and samples with "
        "a timer where there is no PMU. Start with\n.B auxc2c run \\-\\- ./program\n"
        ".SH COMMANDS\n",
        stdout);
    for (const struct command *const *command = all_commands; *command; command++) {
        printf(".TP\n.BR auxc2c\\-%s (1)\n", (*command)->name);
        print_roff_line("", (*command)->summary);
    }
    fputs(".SH EXIT STATUS\n.TP\n0\nDone.\n"
          ".TP\n1\n\\-\\-fail\\-on was met, or diff found something new or worse.\n"
          ".TP\n2\nBad usage, input that cannot be read, or a source that cannot start.\n"
          ".TP\n3\nA verdict was asked of a recording that could not have shown contention.\n"
          ".PP\nrecord and run pass on the status of a program that fails.\n"
          ".SH ENVIRONMENT\n.TP\n.B NO_COLOR\nTurns colour off.\n"
          ".TP\n.B EDITOR\nWhat the viewer opens a source line in.\n"
          ".TP\n.B TMPDIR\nWhere pipes, compressed recordings and archives are unpacked.\n"
          ".TP\n.B DEBUGINFOD_URLS\nServers to ask for missing binaries. Without it, nothing is "
          "fetched.\n.SH SEE ALSO\n.BR perf\\-c2c (1)\n",
          stdout);
}

/* The choices of an option whose value is named "a|b|c", separated by spaces. */
static bool print_choices(const struct option_spec *spec, const char *before, const char *after)
{
    if (!spec->value_name || !strchr(spec->value_name, '|'))
        return false;
    fputs(before, stdout);
    for (const char *at = spec->value_name; *at; at++)
        putchar(*at == '|' ? ' ' : *at);
    fputs(after, stdout);
    return true;
}

static void print_bash_command(const struct command *command)
{
    printf("    %s)\n        options='--help", command->name);
    for (struct bound_option option = {0}; options_next(command, &option);)
        printf(" --%s", option.spec->name);
    fputs("'\n", stdout);
    for (struct bound_option option = {0}; options_next(command, &option);) {
        if (print_choices(option.spec, "        choices='", "'\n"))
            printf("        [[ $previous == --%s ]] && words=$choices\n", option.spec->name);
    }
    fputs("        ;;\n", stdout);
}

static void print_bash(void)
{
    fputs("_auxc2c()\n{\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]}\n"
          "    local options= choices= words=\n    case ${COMP_WORDS[1]} in\n",
          stdout);
    for (const struct command *const *command = all_commands; *command; command++)
        print_bash_command(*command);
    fputs("    esac\n    [[ $word == -* ]] && words=$options\n"
          "    ((COMP_CWORD == 1)) && words='--help --version",
          stdout);
    for (const struct command *const *command = all_commands; *command; command++)
        printf(" %s", (*command)->name);
    fputs("'\n    COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n}\n"
          "complete -o default -F _auxc2c auxc2c\n",
          stdout);
}

/* Up to the first clause's end, and without what is syntax to zsh. */
static void print_zsh_text(const char *text)
{
    for (; *text && *text != ';' && !text_starts_with(text, " (") && !text_starts_with(text, ". ");
         text++)
        if (!strchr("'[]:\\\n", *text))
            putchar(*text);
}

static void print_zsh_option(const struct bound_option *option)
{
    const struct option_spec *spec = option->spec;
    bool takes_value = option_takes_value(spec);
    const char *joiner = takes_value ? "=" : spec->type == OPTION_OPTIONAL_TEXT ? "=-" : "";
    if (option->letter)
        printf("            '*'{-%c%s,--%s%s}'[", option->letter, takes_value ? "+" : "",
               spec->name, joiner);
    else
        printf("            '*--%s%s[", spec->name, joiner);
    print_zsh_text(spec->help ? spec->help : "");
    putchar(']');
    if (!*joiner || !print_choices(spec, ":value:(", ")"))
        fputs(option_names_file(spec) ? ":file:_files"
              : takes_value           ? ":value: "
              : *joiner               ? "::value: "
                                      : "",
              stdout);
    fputs("' \\\n", stdout);
}

static void print_zsh(void)
{
    fputs("#compdef auxc2c\n\nif ((CURRENT == 2)); then\n    local -a subcommands=(\n", stdout);
    for (const struct command *const *command = all_commands; *command; command++) {
        printf("        '%s:", (*command)->name);
        print_zsh_text((*command)->summary);
        fputs("'\n", stdout);
    }
    fputs("    )\n    _describe command subcommands\n    return\nfi\n\n"
          "shift words\n((CURRENT--))\ncase $words[1] in\n",
          stdout);
    for (const struct command *const *command = all_commands; *command; command++) {
        printf("    %s)\n        _arguments -S \\\n", (*command)->name);
        for (struct bound_option option = {0}; options_next(*command, &option);)
            print_zsh_option(&option);
        printf("            '--help[Show the options]'%s ;;\n",
               (*command)->runs_program ? " '*::command:_normal'"
               : (*command)->operands   ? " '*:file:_files'"
                                        : "");
    }
    fputs("esac\n", stdout);
}

static int print_named_page(const char *name)
{
    for (const struct command *const *command = all_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0) {
            print_command_page(*command);
            return EXIT_DONE;
        }
    }
    return console_fail("unknown command '%s'; 'auxc2c --help' lists the commands", name);
}

static int run_generate(void *values, char **operands)
{
    (void)values;
    const char *what = operands[0] ? operands[0] : "";
    if (strcmp(what, "man") == 0 && operands[1])
        return print_named_page(operands[1]);
    if (strcmp(what, "man") == 0)
        print_main_page();
    else if (strcmp(what, "bash") == 0)
        print_bash();
    else if (strcmp(what, "zsh") == 0)
        print_zsh();
    else
        return console_fail("generate takes bash, zsh, man or man COMMAND");
    return EXIT_DONE;
}

const struct command generate_command = {
    .name = "generate",
    .operands = "bash|zsh|man [COMMAND]",
    .summary = "Print a shell completion or a man page",
    .description =
        "Prints the completion script for a shell, or a man page. Installing auxc2c puts "
        "all of them in place; this is for a copy that is not installed.",
    .examples = "# Complete auxc2c's options in this shell\n"
                "source <(auxc2c generate bash)\n",
    .run = run_generate,
};
