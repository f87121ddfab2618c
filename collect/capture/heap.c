#include "collect/capture/heap.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "symbols/binary/elf_file.h"
#include "symbols/heap/heap_format.h"

#define LIBRARY_NAME "libauxc2c-heap.so"
/* The dynamic loader splits LD_PRELOAD at these, and has no way to quote them. */
#define PRELOAD_SEPARATORS " :"
#define LARGEST_LOG (UINT64_C(1) << 30)

enum {
    SMALLEST_SLOT = 32768,
    PART_SIZE = 1 << 20,
};

static char *find_library(struct error *error)
{
    static const char *const places[] = {"/", "/../lib*/auxc2c/", "/../lib*/*/auxc2c/"};
    char *self = realpath("/proc/self/exe", NULL), *found = NULL;
    if (!self) {
        error_set_errno(error, "--heap cannot find " LIBRARY_NAME ": /proc/self/exe");
        return NULL;
    }
    *strrchr(self, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++) {
        struct buffer pattern = {0};
        for (const char *letter = self; *letter; letter++)
            buffer_printf(&pattern, "%s%c", strchr("*?[\\", *letter) ? "\\" : "", *letter);
        buffer_printf(&pattern, "%s" LIBRARY_NAME, places[i]);
        glob_t matches = {0};
        if (!pattern.failed && glob(pattern.bytes, 0, NULL, &matches) == 0)
            found = realpath(matches.gl_pathv[0], NULL);
        globfree(&matches);
        buffer_free(&pattern);
    }
    if (!found)
        error_set(error, ERROR_SYSTEM,
                  "--heap needs " LIBRARY_NAME " in %s or %s/../lib/auxc2c; install it, or leave "
                  "--heap out",
                  self, self);
    free(self);
    return found;
}

static bool needs_address_sanitizer(Elf *elf)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_section_named(elf, ".dynamic", &header), NULL);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        const char *name =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
        if (name && text_starts_with(name, "libasan"))
            return true;
    }
    return false;
}

/* The base name of the file's dynamic loader; empty if it is static. */
static void read_loader_name(const struct elf_file *file, char *name, size_t size)
{
    Elf *elf = elf_file_begin(file);
    GElf_Phdr header;
    char path[512] = "";
    for (int i = 0; elf && gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_INTERP)
            elf_file_read(file, header.p_offset, path,
                          (size_t)min_u64(header.p_filesz, sizeof path - 1));
    snprintf(name, size, "%s", text_base_name(path));
    elf_end(elf);
}

enum fitness {
    FIT,
    STATIC, /* it ignores the tracker, but what it starts may not */
    HARMED, /* it would complain of the tracker, or not start at all */
};

static enum fitness check_program(const char *path, struct warnings *warnings)
{
    struct elf_file *program = elf_file_open(path), *self = elf_file_open("/proc/self/exe");
    const char *obstacle = NULL;
    enum fitness fitness = FIT;
    if (program && self) {
        char loader[512], own_loader[512];
        read_loader_name(program, loader, sizeof loader);
        read_loader_name(self, own_loader, sizeof own_loader);
        Elf *elf = elf_file_begin(program);
        if (!loader[0])
            obstacle = "is statically linked";
        else if (own_loader[0] && strcmp(loader, own_loader) != 0)
            obstacle = "is built for another C library or architecture";
        else if (elf && needs_address_sanitizer(elf))
            obstacle = "is built with AddressSanitizer";
        elf_end(elf);
        fitness = !obstacle ? FIT : loader[0] ? HARMED : STATIC;
    }
    if (obstacle)
        warnings_add(warnings,
                     "%s %s, so --heap cannot track its allocations. Its heap data is still named "
                     "by type where there is debug information.",
                     path, obstacle);
    elf_file_close(program);
    elf_file_close(self);
    return fitness;
}

/* The kernel keeps time by the cycle counter only after checking that the CPUs agree on it. */
static bool kernel_trusts_counter(void)
{
    struct buffer name = {0};
    struct error ignored;
    file_slurp("/sys/devices/system/clocksource/clocksource0/current_clocksource", 64, &name,
               &ignored);
    bool trusted = strcmp(buffer_text(&name), "tsc\n") == 0 ||
                   strcmp(buffer_text(&name), "arch_sys_counter\n") == 0;
    buffer_free(&name);
    return trusted;
}

static bool create_log(struct heap_tracking *tracking, struct error *error)
{
    if (asprintf(&tracking->log_path, "%s/" HEAP_LOG_NAME, tracking->folder) < 0) {
        tracking->log_path = NULL;
        return FAIL_MEMORY(error);
    }
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    struct heap_log_control control = {
        .version = HEAP_LOG_VERSION,
        .slot_size = (uint32_t)max_u64(SMALLEST_SLOT, (uint64_t)getpagesize()),
        .size_limit = min_u64(LARGEST_LOG, limit.rlim_cur),
        .trust_counter = kernel_trusts_counter(),
    };
    atomic_init(&control.size, control.slot_size);
    int fd = open(tracking->log_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(error, "%s: cannot create", tracking->log_path);
    bool ok = file_write_all(fd, tracking->log_path, &control, sizeof control, error);
    close(fd);
    return ok;
}

/* Puts `value` before whatever list the variable holds, if it is one. */
static bool set_variable(struct heap_tracking *tracking, const char *name, const char *value,
                         bool is_list, struct error *error)
{
    const char *old = is_list ? getenv(name) : NULL;
    char *setting;
    if (asprintf(&setting, "%s=%s%s%s", name, value, old && *old ? ":" : "", old ? old : "") < 0)
        return FAIL_MEMORY(error);
    tracking->environment.items = tracking->settings;
    tracking->settings[tracking->environment.count++] = setting;
    return true;
}

static bool set_preload(struct heap_tracking *tracking, const char *library, struct error *error)
{
    if (!strpbrk(library, PRELOAD_SEPARATORS))
        return set_variable(tracking, "LD_PRELOAD", library, true, error);
    char *link;
    if (asprintf(&link, "%s/" LIBRARY_NAME, tracking->folder) < 0)
        return FAIL_MEMORY(error);
    bool ok = symlink(library, link) == 0 || FAIL_ERRNO(error, "%s: cannot create", link);
    if (ok && !strpbrk(link, PRELOAD_SEPARATORS))
        ok = set_variable(tracking, "LD_PRELOAD", link, true, error);
    else if (ok && !strpbrk(link, ":;"))
        ok = set_variable(tracking, "LD_LIBRARY_PATH", tracking->folder, true, error) &&
             set_variable(tracking, "LD_PRELOAD", LIBRARY_NAME, true, error);
    else if (ok)
        ok = FAIL(error, ERROR_USAGE, "the loader cannot take %s; set TMPDIR to a plainer path",
                  link);
    free(link);
    return ok;
}

/* The program may change its directory, so a relative TMPDIR will not do. */
static bool create_folder(struct heap_tracking *tracking, struct error *error)
{
    tracking->folder = temporary_folder_create(error);
    if (!tracking->folder)
        return false;
    char *absolute = realpath(tracking->folder, NULL);
    if (!absolute)
        return FAIL_ERRNO(error, "%s", tracking->folder);
    free(tracking->folder);
    tracking->folder = absolute;
    return true;
}

bool heap_tracking_begin(struct heap_tracking *tracking, const char *path,
                         struct warnings *warnings, struct error *error)
{
    char *library = find_library(error);
    if (!library)
        return false;
    enum fitness fitness = check_program(path, warnings);
    tracking->excused = fitness != FIT;
    bool ok = fitness == HARMED ||
              (create_folder(tracking, error) && create_log(tracking, error) &&
               set_variable(tracking, HEAP_LOG_VARIABLE, tracking->log_path, false, error) &&
               set_preload(tracking, library, error));
    free(library);
    return ok;
}

/* Appends the slot's chunk, if it holds one. A writer sets the length last, so that comes first. */
static void append_chunk(int fd, uint64_t offset, size_t slot_size, struct buffer *part)
{
    size_t start = part->size;
    uint8_t *slot = buffer_extend(part, slot_size);
    ssize_t got = slot ? pread(fd, slot, slot_size, (off_t)offset) : 0;
    size_t length = got >= (ssize_t)sizeof(struct heap_chunk) ? load_u32(slot) : 0;
    size_t size = sizeof(struct heap_chunk) + length;
    buffer_truncate(part, start + (length && size <= (size_t)got ? size : 0));
}

static bool move_chunks(int fd, const struct heap_log_control *control, uint64_t stopped_at,
                        struct perf_writer *writer, struct error *error)
{
    uint64_t end = min_u64(control->size, LARGEST_LOG);
    uint64_t slot_size = max_u64(SMALLEST_SLOT, (uint64_t)getpagesize());
    struct buffer part = {0};
    bool ok = true;
    for (uint64_t offset = slot_size; ok && offset < end;) {
        buffer_truncate(&part, 0);
        buffer_u64(&part, stopped_at);
        for (; offset < end && part.size < PART_SIZE; offset += slot_size)
            append_chunk(fd, offset, (size_t)slot_size, &part);
        ok = part.failed ? FAIL_MEMORY(error)
                         : perf_writer_add_part(writer, PART_HEAP, HEAP_LOG_VERSION, part.bytes,
                                                part.size, error);
    }
    buffer_free(&part);
    return ok;
}

bool heap_tracking_finish(struct heap_tracking *tracking, struct perf_writer *writer,
                          struct warnings *warnings, struct error *error)
{
    if (!tracking->log_path)
        return true;
    int fd = open(tracking->log_path, O_RDWR | O_CLOEXEC);
    struct heap_log_control control;
    if (fd < 0 || pread(fd, &control, sizeof control, 0) != (ssize_t)sizeof control) {
        warnings_add(warnings,
                     "The heap log %s was removed while the program ran, so heap blocks "
                     "have no names. TMPDIR chooses another folder for it.",
                     tracking->log_path);
        if (fd >= 0)
            close(fd);
        return true;
    }
    if (control.stopped_at)
        warnings_add(warnings, "The heap log stopped early, as %s. Later samples have no blocks.",
                     control.size >= control.size_limit
                         ? "it reached its size limit; record a shorter run"
                         : "the program could not write to it; is TMPDIR full?");
    else if (control.size <= control.slot_size && !tracking->excused)
        warnings_add(warnings, "--heap saw no allocations. A program that is static or set-uid, or "
                               "has an allocator built in, cannot be tracked.");
    const uint64_t stop = UINT64_MAX;
    bool ok = pwrite(fd, &stop, sizeof stop, offsetof(struct heap_log_control, stopped_at)) > 0 ||
              FAIL_ERRNO(error, "%s: cannot write", tracking->log_path);
    ok = ok && move_chunks(fd, &control, control.stopped_at, writer, error);
    close(fd);
    return ok;
}

void heap_tracking_free(struct heap_tracking *tracking)
{
    for (size_t i = 0; i < tracking->environment.count; i++)
        free(tracking->settings[i]);
    free(tracking->log_path);
    temporary_folder_destroy(tracking->folder);
    *tracking = (struct heap_tracking){0};
}
