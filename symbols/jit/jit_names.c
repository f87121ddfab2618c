#include "symbols/jit/jit_names.h"
#include "base/search.h"
#include "perfdata/clock_map.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/id_list.h"
#include "base/text.h"
#include "symbols/archive/members.h"
#include "symbols/machine.h"
#include "symbols/own_text.h"

enum {
    /* Bounds a search among names that overlap, however a file piles them up. */
    MOST_OVERLAPS = 4096,
};

void jit_names_encode(struct buffer *out, const struct jit_name *name)
{
    buffer_printf(out, "%x %" PRIx64 " %" PRIx64 " %" PRIx64 " %.*s\n", name->pid, name->time,
                  name->start, name->size, (int)strcspn(name->name, "\r\n"), name->name);
}

void jit_names_add(struct jit_names *names, const struct jit_name *name)
{
    struct jit_entry entry = {.name = *name, .order = names->entries.count};
    entry.name.name = arena_strdup(&names->texts, name->name);
    names->failed |= !entry.name.name || !VEC_PUSH(&names->entries, entry);
}

static void add_name(void *context, const struct jit_name *name)
{
    jit_names_add(context, name);
}

static bool add_line(void *context, const char *line)
{
    uint64_t pid;
    struct jit_name name = {0};
    if (take_hex_field(&line, &pid) && take_hex_field(&line, &name.time) &&
        take_hex_field(&line, &name.start) && take_hex_field(&line, &name.size) && *line) {
        name.pid = (uint32_t)pid;
        name.name = line;
        add_name(context, &name);
    }
    return !((struct jit_names *)context)->failed;
}

static bool was_recorded_here(const struct perf_file *file)
{
    struct utsname here;
    return uname(&here) == 0 && text_compare(file->features.hostname, here.nodename) == 0;
}

static void read_map_files(struct jit_names *names, const struct perf_file *file, const char *root)
{
    id_list pids = {0};
    VEC_EACH (record, &file->sideband)
        if (record->type == RECORD_MMAP && (record->mmap.protection & PROT_EXEC) &&
            text_starts_with(record->mmap.path, "//anon"))
            names->failed |= !VEC_PUSH(&pids, record->pid);
    id_list_normalise(&pids);
    VEC_EACH (pid, &pids) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/tmp/perf-%u.map", root, *pid);
        int fd = file_open_regular(path);
        if (fd < 0)
            continue;
        perf_map_read(fd, *pid, add_name, names);
        close(fd);
    }
    VEC_FREE(&pids);
}

static int by_place(const void *left, const void *right)
{
    const struct jit_entry *a = left, *b = right;
    if (a->name.pid != b->name.pid)
        return compare_u64(a->name.pid, b->name.pid);
    if (a->name.start != b->name.start)
        return compare_u64(a->name.start, b->name.start);
    return compare_u64(a->order, b->order);
}

static bool read_outside(struct jit_names *names, const struct perf_file *file,
                         const struct symbol_paths *paths, struct error *error)
{
    const char *symfs = paths ? paths->symfs : NULL;
    int packed = members_open(paths ? paths->unpacked : NULL, MEMBER_JIT_NAMES, "");
    names->are_from_outside = true;
    if (packed < 0) {
        if (symfs || was_recorded_here(file))
            read_map_files(names, file, symfs ? symfs : "");
        return true;
    }
    struct buffer text = {0};
    bool ok = file_slurp_as(descriptor_path_of(packed).text, file->path, INT_MAX, &text, error);
    char *rest = text.bytes;
    for (const char *line; ok && (line = text_next_line(&rest));)
        add_line(names, line);
    buffer_free(&text);
    close(packed);
    return ok;
}

bool jit_names_load(struct jit_names *names, const struct perf_file *file,
                    const struct symbol_paths *paths, struct warnings *warnings,
                    struct error *error)
{
    if (!own_text_read(file, PART_JIT_NAMES, JIT_NAMES_VERSION, add_line, names, warnings, error))
        return false;
    if (!perf_file_part(file, PART_RECORDER, NULL) && !read_outside(names, file, paths, error))
        return false;
    VEC_SORT(&names->entries, by_place);
    VEC_EACH (entry, &names->entries) {
        if (!entry->name.runtime_code)
            entry->name.time = perf_file_time_of(file, entry->name.time);
        entry->reach = add_saturating(entry->name.start, entry->name.size);
        if (entry > names->entries.items && entry[-1].name.pid == entry->name.pid)
            entry->reach = max_u64(entry->reach, entry[-1].reach);
    }
    return !names->failed || FAIL_MEMORY(error);
}

void jit_names_free(struct jit_names *names)
{
    VEC_FREE(&names->entries);
    arena_free(&names->texts);
}

/* The latest name so far wins. Runtimes announce code a little late, so else the next to come. */
static bool is_better(const struct jit_entry *entry, const struct jit_entry *best, uint64_t time)
{
    /* What was read from the runtime itself has lines, which its files lack. */
    if (!entry->name.runtime_code != !best->name.runtime_code)
        return entry->name.runtime_code;
    bool has_begun = entry->name.time <= time;
    if (has_begun != (best->name.time <= time))
        return has_begun;
    if (entry->name.time == best->name.time)
        return entry->order > best->order;
    return has_begun == (entry->name.time > best->name.time);
}

const struct jit_name *jit_names_find(const struct jit_names *names, uint32_t pid, uint64_t time,
                                      uint64_t address)
{
    const struct jit_entry wanted = {.name = {.pid = pid, .start = address}, .order = SIZE_MAX};
    size_t low = 0;
    SEARCH_PAST(low, names->entries.count, by_place(&names->entries.items[low], &wanted) < 0);
    const struct jit_entry *best = NULL;
    for (size_t back = 1; back <= min_u64(low, MOST_OVERLAPS); back++) {
        const struct jit_entry *entry = &names->entries.items[low - back];
        if (entry->name.pid != pid || entry->reach <= address)
            break;
        if (address - entry->name.start < entry->name.size &&
            (!best || is_better(entry, best, time ? time : UINT64_MAX)))
            best = entry;
    }
    return best ? &best->name : NULL;
}
