#include "cli/named_files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/input_file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/vec.h"
#include "cli/console.h"
#include "cli/options.h"

enum {
    LARGEST_TEXT_FILE = 64 << 20,
};

struct named_file {
    const char *option; /* NULL for an operand */
    const char *path;
    bool is_output;
    bool is_programs; /* the recorded program's business, except that it must stay */
};

typedef VEC(struct named_file) named_file_list;

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool check_input(const char *path, struct error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return true;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return FAIL_ERRNO(error, "%s: cannot open", path);
    return !S_ISDIR(status.st_mode) ||
           FAIL(error, ERROR_USAGE, "%s: is a folder, not a file", path);
}

static bool check_folder(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return FAIL_ERRNO(error, "%s: cannot open", path);
    if (!S_ISDIR(status.st_mode))
        return FAIL(error, ERROR_USAGE, "%s: is not a folder", path);
    return access(path, X_OK) == 0 || FAIL_ERRNO(error, "%s: cannot open", path);
}

/* A recorder makes its cache only when it has something to keep. */
static bool check_cache(const struct command *command, const char *option, const char *path,
                        struct error *error)
{
    if (access(path, F_OK) == 0 || errno != ENOENT)
        return check_folder(path, error);
    if (!command->runs_program)
        console_note("warning: --%s %s: no such folder, so nothing is found there", option, path);
    return true;
}

static bool read_text_file(struct text_file *file, struct error *error)
{
    struct input_file input;
    bool ok = input_file_open(&input, file->path, (struct input_kind){LARGEST_TEXT_FILE, NULL},
                              NULL, error) &&
              input_file_read_text(&input, LARGEST_TEXT_FILE, &file->text, error);
    input_file_close(&input);
    return ok;
}

static bool add(named_file_list *files, struct named_file file, struct error *error)
{
    return VEC_PUSH(files, file) || FAIL_MEMORY(error);
}

static bool take_text_files(named_file_list *files, const char *option, struct text_files *given,
                            struct error *error)
{
    for (struct text_file *file = given->items; file < given->items + given->count; file++)
        if (!read_text_file(file, error) ||
            !add(files, (struct named_file){.option = option, .path = file->path}, error))
            return false;
    return true;
}

static bool take_option(const struct command *command, const struct option_spec *spec, void *value,
                        named_file_list *files, struct error *error)
{
    if (spec->type == OPTION_TEXT_FILES)
        return take_text_files(files, spec->name, value, error);
    const char *given = *(const char **)value;
    struct named_file file = {.option = spec->name, .path = given ? given : USUAL_RECORDING};
    switch (spec->type) {
    case OPTION_RECORDING:
        return add(files, file, error);
    case OPTION_NEW_RECORDING:
        file.is_output = true;
        return add(files, file, error);
    case OPTION_OUTPUT:
        file.is_output = true;
        return !given || add(files, file, error);
    case OPTION_PATH:
        return !given || (check_input(given, error) && add(files, file, error));
    case OPTION_FOLDER:
        return !given || check_folder(given, error);
    default:
        return !given || check_cache(command, spec->name, given, error);
    }
}

/* Any word of a program's command line, or what follows its "=", may name a file that it needs. */
static bool take_operands(const struct command *command, char **operands, named_file_list *files,
                          struct error *error)
{
    /* What cannot be run has an exit status of its own, and then nothing is written. */
    if (command->runs_program && *operands && access(*operands, X_OK) != 0)
        operands++;
    for (; *operands; operands++) {
        const char *equals = strchr(*operands, '=');
        struct named_file file = {.path = *operands, .is_programs = command->runs_program};
        if (file.is_programs && equals && !is_regular(file.path))
            file.path = equals + 1;
        if ((!file.is_programs || is_regular(file.path)) && !add(files, file, error))
            return false;
    }
    return !command->runs_program ||
           add(files, (struct named_file){.path = "/dev/stdin", .is_programs = true}, error);
}

static bool harms(const char *output, const char *input)
{
    if (strcmp(text_base_name(input), "snapshot.ini") != 0)
        return output_file_harms(output, input);
    /* That file stands for its whole folder. */
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(text_base_name(input) - input), input);
    return output_file_harms(output, input) || output_file_harms(output, folder);
}

static bool check_pair(const struct named_file *file, const struct named_file *other,
                       struct error *error)
{
    if (!file->is_output)
        return other->is_output || strcmp(file->path, "-") != 0 || strcmp(other->path, "-") != 0 ||
               FAIL(error, ERROR_USAGE, "standard input can stand for only one file");
    if (!harms(file->path, other->path))
        return true;
    if (other->is_output)
        return FAIL(error, ERROR_USAGE, "--%s %s would replace what --%s writes; name another file",
                    file->option, file->path, other->option);
    return FAIL(error, ERROR_USAGE, "--%s %s would replace the input %s; name another file",
                file->option, file->path, other->path);
}

static bool check_together(const named_file_list *files, struct error *error)
{
    VEC_EACH (file, files) {
        if (file->is_programs)
            continue;
        VEC_EACH (other, files)
            if (other != file && !check_pair(file, other, error))
                return false;
        if (!file->is_output && is_regular(file->path) && output_file_harms("-", file->path))
            return FAIL(error, ERROR_USAGE,
                        "standard output goes to the input %s; redirect it to another file",
                        file->path);
    }
    return true;
}

/* Where the recording goes by default is for the recorder to find out. */
static bool check_outputs(const struct command *command, void *values, struct error *error)
{
    for (struct bound_option option = {0}; options_next(command, &option);) {
        if (option.spec->type != OPTION_OUTPUT && option.spec->type != OPTION_NEW_RECORDING)
            continue;
        const char *path = *(const char **)option_value(&option, values);
        if (path && !output_file_check(path, error))
            return false;
    }
    return true;
}

bool named_files_take(const struct command *command, void *values, char **operands,
                      struct error *error)
{
    named_file_list files = {0};
    bool ok = true;
    for (struct bound_option option = {0}; ok && options_next(command, &option);) {
        if (!option_names_file(option.spec))
            continue;
        ok = take_option(command, option.spec, option_value(&option, values), &files, error);
        if (!ok)
            error_set(error, error->kind, "--%s %s", option.spec->name, error->message);
    }
    ok = ok && take_operands(command, operands, &files, error) && check_together(&files, error) &&
         check_outputs(command, values, error);
    VEC_FREE(&files);
    return ok;
}

void named_files_release(const struct command *command, void *values)
{
    for (struct bound_option option = {0}; options_next(command, &option);) {
        if (option.spec->type != OPTION_TEXT_FILES)
            continue;
        struct text_files *given = option_value(&option, values);
        for (size_t i = 0; i < given->count; i++)
            buffer_free(&given->items[i].text);
    }
}
