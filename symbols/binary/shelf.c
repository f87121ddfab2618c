#include "symbols/binary/shelf.h"

#include "symbols/machine_private.h"

enum {
    SPARE_FILES = 32,
    SPARE_NAMES = 4096, /* of files that were mapped, but never opened */
};

bool shelf_take_in(struct shelf *shelf, const struct perf_file *file,
                   const struct symbol_paths *paths, struct error *error)
{
    if (shelf->host)
        return true;
    struct symbol_paths own = *paths;
    own.shelf = NULL;
    once_init(&shelf->kallsyms.reading);
    shelf->host = perf_file_empty("", file->features.arch, error);
    if (!shelf->host || !binaries_init(&shelf->binaries, shelf->host, &own, NULL, error))
        return false;
    const char *release = file->features.os_release;
    return !release ||
           (shelf->host->features.os_release = intern_string(&shelf->binaries.paths, release)) ||
           FAIL_MEMORY(error);
}

void shelf_free(struct shelf *shelf)
{
    binaries_free(&shelf->binaries);
    symbol_table_free(&shelf->kallsyms.symbols);
    perf_file_close(shelf->host);
}

static size_t count_open(const struct binaries *binaries)
{
    size_t count = 0;
    VEC_EACH (binary, &binaries->all)
        count += (*binary)->file != NULL;
    return count;
}

bool shelf_is_cluttered(const struct shelf *shelf, const struct machine *machine)
{
    const struct binaries *held = &shelf->binaries, *used = &machine->binaries;
    return count_open(held) > 2 * count_open(used) + SPARE_FILES ||
           held->all.count > 2 * used->all.count + SPARE_NAMES;
}
