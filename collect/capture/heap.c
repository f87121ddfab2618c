#include "collect/capture/heap.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "collect/preload/fitness.h"
#include "symbols/heap/heap_format.h"

#define LIBRARY_NAME "libauxc2c-heap.so"
/* The dynamic loader splits LD_PRELOAD at these, and has no way to quote them. */
#define PRELOAD_SEPARATORS " :"
#define LOG_IN_MESSAGES "the heap log (TMPDIR chooses its folder)"
#define LARGEST_LOG (UINT64_C(1) << 30)

enum {
    HIGHEST_DESCRIPTOR = 1024, /* any higher would enlarge the table that each fork copies */
    HANDED_DESCRIPTORS = 2,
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

static enum fitness check_program(const char *path, struct warnings *warnings)
{
    static const char *const obstacles[] = {
        [FITNESS_STATIC] = "is statically linked",
        [FITNESS_FOREIGN] = "is built for another C library or architecture",
        [FITNESS_SANITIZED] = "runs with a sanitizer",
    };
    const char *preload = getenv("LD_PRELOAD");
    enum fitness fitness = preload && is_sanitizer_library(preload)
                               ? FITNESS_SANITIZED
                               : fitness_of_path(AT_FDCWD, path);
    if (fitness != FITNESS_FIT)
        warnings_add(warnings,
                     "%s %s, so --heap cannot track its allocations. Its heap data is still named "
                     "by type where there is debug information.",
                     path, obstacles[fitness]);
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

/*
 * Takes over `fd`, and gives one that the program inherits. Under the usual limit on descriptors it
 * lies just beyond that, where it takes no number from the program.
 */
static int move_out_of_the_way(int fd)
{
    struct rlimit usual = {0};
    getrlimit(RLIMIT_NOFILE, &usual);
    uint64_t lowest = min_u64(usual.rlim_cur, HIGHEST_DESCRIPTOR);
    struct rlimit raised = {usual.rlim_max, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &raised);
    int high = fcntl(fd, F_DUPFD, (int)min_u64(lowest, usual.rlim_max - HANDED_DESCRIPTORS));
    setrlimit(RLIMIT_NOFILE, &usual);
    close(fd);
    return high;
}

static bool describe_file(const char *path, int fd, struct handed_file *file, struct error *error)
{
    struct stat status;
    if (fd < 0 || (fd ? fstat(fd, &status) : stat(path, &status)) != 0)
        return FAIL_ERRNO(error, "%s: cannot be handed to the program", path);
    *file = (struct handed_file){(uint64_t)fd, status.st_dev, status.st_ino};
    return true;
}

/* The lock needs an opening of its own: the program would keep one that it shared. */
static bool lock_log(struct heap_tracking *tracking)
{
    tracking->lock = open(descriptor_path_of(tracking->log).text, O_RDWR | O_CLOEXEC);
    return fcntl(tracking->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

static bool create_log(struct heap_tracking *tracking, struct handed_file *file,
                       struct error *error)
{
    /* The kernel tells the name that it once had with each mapping of a slot. */
    int fd = temporary_file_ending_in("-" HEAP_LOG_NAME, error);
    if (fd < 0)
        return false;
    tracking->log = move_out_of_the_way(fd);
    if (!describe_file(LOG_IN_MESSAGES, tracking->log, file, error))
        return false;
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    struct heap_log_control control = {
        .version = HEAP_LOG_VERSION,
        .slot_size = heap_slot_size((uint64_t)getpagesize()),
        .size_limit = min_u64(LARGEST_LOG, limit.rlim_cur),
        .trust_counter = kernel_trusts_counter(),
        .is_locked = lock_log(tracking),
    };
    atomic_init(&control.size, control.slot_size);
    return file_write_all(tracking->log, LOG_IN_MESSAGES, &control, sizeof control, error);
}

/* Root's program may become another user before it runs the next. */
static bool all_can_reach(char *path)
{
    bool open_to_all = true;
    for (char *slash = path; open_to_all && (slash = strchr(slash + 1, '/'));) {
        struct stat status;
        *slash = '\0';
        open_to_all = stat(path, &status) == 0 && (status.st_mode & S_IXOTH);
        *slash = '/';
    }
    return open_to_all;
}

/* Where its path will not do, the library is loaded through a descriptor. */
static bool offer_library(struct heap_tracking *tracking, char *path, struct handed_file *file,
                          struct error *error)
{
    if (strpbrk(path, PRELOAD_SEPARATORS) || (geteuid() == 0 && !all_can_reach(path)))
        tracking->library = move_out_of_the_way(open(path, O_RDONLY | O_CLOEXEC));
    return describe_file(path, tracking->library, file, error);
}

static bool set_variables(struct heap_tracking *tracking, const char *library,
                          const struct heap_handover *handover, struct error *error)
{
    const char *own = getenv("LD_PRELOAD");
    struct buffer preload = {0}, numbers = {0};
    buffer_printf(&preload, "LD_PRELOAD=%s%s%s",
                  tracking->library ? descriptor_path_of(tracking->library).text : library,
                  own ? ":" : "", own ? own : "");
    buffer_printf(&numbers, HEAP_LOG_VARIABLE "=%" PRIu64, handover->recorder);
    const struct handed_file files[] = {handover->log, handover->library};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        buffer_printf(&numbers, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64, files[i].fd, files[i].device,
                      files[i].inode);
    tracking->settings[0] = preload.bytes;
    tracking->settings[1] = numbers.bytes;
    tracking->environment.items = tracking->settings;
    tracking->environment.count = COUNT_OF(tracking->settings);
    return (!preload.failed && !numbers.failed) || FAIL_MEMORY(error);
}

bool heap_tracking_begin(struct heap_tracking *tracking, const char *path,
                         struct warnings *warnings, struct error *error)
{
    char *library = find_library(error);
    if (!library)
        return false;
    enum fitness fitness = check_program(path, warnings);
    tracking->excused = fitness != FITNESS_FIT;
    struct heap_handover handover = {.recorder = (uint64_t)getpid()};
    bool ok =
        fitness > FITNESS_STATIC || (create_log(tracking, &handover.log, error) &&
                                     offer_library(tracking, library, &handover.library, error) &&
                                     set_variables(tracking, library, &handover, error));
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
    uint64_t slot_size = heap_slot_size((uint64_t)getpagesize());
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
    /* Processes that outlive the recording hold the file, and should not hold its room. */
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)slot_size, (off_t)end);
    buffer_free(&part);
    return ok;
}

bool heap_tracking_finish(struct heap_tracking *tracking, struct perf_writer *writer,
                          struct warnings *warnings, struct error *error)
{
    struct heap_log_control control;
    int fd = tracking->log;
    if (fd <= 0)
        return true;
    if (!file_read_at(fd, LOG_IN_MESSAGES, 0, &control, sizeof control, error))
        return false;
    if (control.stopped_at)
        warnings_add(warnings, "The heap log stopped early, as %s. Later samples have no blocks.",
                     control.size >= control.size_limit
                         ? "it reached its size limit; record a shorter run"
                         : "the program could not write to it; is TMPDIR full?");
    else if (control.size <= control.slot_size && !tracking->excused)
        warnings_add(warnings, "--heap saw no allocations. A program that is static or set-uid, or "
                               "has an allocator built in, cannot be tracked.");
    const uint64_t stop = UINT64_MAX;
    return (pwrite(fd, &stop, sizeof stop, offsetof(struct heap_log_control, stopped_at)) > 0 ||
            FAIL_ERRNO(error, "%s: cannot write", LOG_IN_MESSAGES)) &&
           move_chunks(fd, &control, control.stopped_at, writer, error);
}

void heap_tracking_free(struct heap_tracking *tracking)
{
    const int descriptors[] = {tracking->log, tracking->lock, tracking->library};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] > 0)
            close(descriptors[i]);
    for (size_t i = 0; i < tracking->environment.count; i++)
        free(tracking->settings[i]);
    *tracking = (struct heap_tracking){0};
}
