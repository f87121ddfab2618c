#include "naming/source_fit.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/text.h"
#include "naming/namer_state.h"
#include "symbols/binary/binaries.h"
#include "symbols/binary/elf_file.h"

struct fitting {
    struct name_store *store;
    Dwarf_Die unit;
    const struct source_lines *source;
    const char *same_file, *other_file; /* libdw's strings for the last of each that was met */
};

static bool is_the_file(struct fitting *fitting, const char *file)
{
    if (file && file != fitting->same_file && file != fitting->other_file &&
        !strcmp(text_base_name(file), text_base_name(fitting->source->recorded)))
        *(strcmp(die_full_path(fitting->store, &fitting->unit, file), fitting->source->recorded)
              ? &fitting->other_file
              : &fitting->same_file) = file;
    return file && file == fitting->same_file;
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* Its start or, from clang, its end. Compilers disagree on the columns of what is not ASCII. */
static bool is_at_token(const char *line, size_t column)
{
    for (size_t i = 0; i < column; i++)
        if (!line[i] || (line[i] & 0x80))
            return line[i];
    const char *at = line + column - 1;
    return !isspace((unsigned char)*at) &&
           (at == line || !is_word_character(*at) || !is_word_character(at[-1]) || at[1] == ';');
}

static bool rows_fit(struct fitting *fitting)
{
    const struct source_lines *source = fitting->source;
    enum language language = die_language(&fitting->unit);
    bool has_columns = language == LANGUAGE_C || language == LANGUAGE_CXX;
    Dwarf_Lines *rows;
    size_t count;
    if (dwarf_getsrclines(&fitting->unit, &rows, &count) != 0)
        return true;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        int number, column;
        if (!is_the_file(fitting, dwarf_linesrc(row, NULL, NULL)) ||
            dwarf_lineno(row, &number) != 0 || number <= 0 || dwarf_linecol(row, &column) != 0)
            continue;
        if ((size_t)number > source->lines.count)
            return false;
        const char *line = source->lines.items[number - 1];
        if (has_columns && column > 0 ? !is_at_token(line, (size_t)column)
                                      : !line[strspn(line, " \t")])
            return false;
    }
    return true;
}

static bool is_newer(struct binary *binary, int64_t modified)
{
    const struct elf_file *file = binary_file(binary);
    struct stat status;
    return file && file->path && stat(file->path, &status) == 0 && modified > status.st_mtime;
}

enum source_fit namer_source_fit(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip,
                                 const struct source_lines *source)
{
    struct fitting fitting = {.store = &namer->store, .source = source};
    struct site site;
    if (!namer_site(namer, pid, time, ip, &site) ||
        !debug_unit_at(site.module->info, site.address, &fitting.unit))
        return SOURCE_FITS;
    if (!rows_fit(&fitting))
        return SOURCE_DIFFERS;
    return is_newer(site.module->binary, source->modified) ? SOURCE_IS_NEWER : SOURCE_FITS;
}
