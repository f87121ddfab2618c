#include "tracker.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "clock.h"
#include "log_file.h"
#include "stacks.h"

enum {
    /* A stack and the entry that uses it. */
    LONGEST_WRITE = (3 + HEAP_MOST_CALLERS + 4) * HEAP_LONGEST_NUMBER,
    DENSE_GAP_NS = 20000,
    DENSE_RUN = 64,
    CALLS_PER_READING = 16,
};

/* Serves one thread at a time, and passes to another when that ends. */
struct writer {
    struct heap_chunk *chunk;
    uint8_t *at, *limit;
    uint64_t time, address;
    uint64_t process_id;
    uint64_t dense_run, unread; /* see time_passed */
    struct quick_clock clock;
    struct writer *next_idle;
    struct stack_cache stacks;
};

/* In a page that a fork clears, so that a child never writes to its parent's slots. */
struct tracked_process {
    _Atomic uint64_t id;
    atomic_flag lock;
    struct writer *idle;
};

/* glibc has kept this since 2.32. */
extern char __libc_single_threaded __attribute__((weak));

_Thread_local struct tracked_thread this_thread __attribute__((tls_model("initial-exec")));

static struct {
    pthread_once_t once;
    struct heap_log_control *control; /* NULL if there is nothing to do */
    struct tracked_process *process;
    pthread_key_t exit_hook;
} tracker = {.once = PTHREAD_ONCE_INIT};

void *hidden_function(const char *name)
{
    bool outermost = track_enter();
    int saved = errno;
    void *function = dlsym(RTLD_NEXT, name);
    if (!function)
        dlerror();
    errno = saved;
    track_leave(outermost);
    return function;
}

static bool is_single_threaded(void)
{
    return &__libc_single_threaded && __libc_single_threaded;
}

static void lock_process(void)
{
    while (atomic_flag_test_and_set_explicit(&tracker.process->lock, memory_order_acquire))
        sched_yield();
}

static void unlock_process(void)
{
    atomic_flag_clear_explicit(&tracker.process->lock, memory_order_release);
}

__attribute__((noinline, cold)) static void release_writer(void)
{
    struct writer *writer = this_thread.writer;
    this_thread.writer = NULL;
    if (!writer)
        return;
    lock_process();
    writer->next_idle = tracker.process->idle;
    tracker.process->idle = writer;
    unlock_process();
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    bool outermost = track_enter();
    this_thread.exiting = true;
    release_writer();
    track_leave(outermost);
}

/* What the child inherits depends on which entries come after the fork. */
static void before_fork(void)
{
    if (this_thread.writer)
        this_thread.writer->unread = 0;
}

static void on_fork_child(void)
{
    if (tracker.process)
        memset(tracker.process, 0, sizeof *tracker.process);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, NULL, on_fork_child);
}

static void start_tracker(void)
{
    struct heap_log_control *control = log_file_open();
    if (!control || !(tracker.process = map_private(sizeof *tracker.process)) ||
        pthread_key_create(&tracker.exit_hook, on_thread_exit) != 0)
        return;
    /* From Linux 4.14 on, this also covers the forks that run no handlers. */
    madvise(tracker.process, sizeof *tracker.process, MADV_WIPEONFORK);
    tracker.control = control;
}

static void begin_chunk(struct writer *writer)
{
    writer->chunk->length = 0;
    atomic_signal_fence(memory_order_seq_cst);
    writer->chunk->time = writer->time;
    writer->address = 0;
    writer->at = (uint8_t *)(writer->chunk + 1);
    writer->limit = (uint8_t *)writer->chunk + tracker.control->slot_size - LONGEST_WRITE;
}

static struct writer *take_writer(void)
{
    lock_process();
    struct writer *writer = tracker.process->idle;
    if (writer)
        tracker.process->idle = writer->next_idle;
    unlock_process();
    if (!writer && !(writer = map_private(sizeof *writer)))
        log_file_stop();
    if (writer && !this_thread.exiting)
        pthread_setspecific(tracker.exit_hook, writer);
    return writer;
}

static bool give_new_slot(struct writer *writer)
{
    if (writer->chunk)
        log_file_unmap_slot(writer->chunk);
    uint64_t offset;
    writer->chunk = log_file_map_slot(&offset);
    if (!writer->chunk)
        return false;
    *writer->chunk = (struct heap_chunk){.pid = (uint32_t)getpid(), .home = offset};
    writer->process_id = tracker.process->id;
    writer->unread = 0;
    writer->time = monotonic_time();
    begin_chunk(writer);
    return true;
}

/* Whatever is needed before the thread can write: NULL if it cannot. */
static struct writer *prepare_writer(void)
{
    /* The loader allocates before there is an environment to find the log by. */
    if (!environ && !tracker.control)
        return NULL;
    pthread_once(&tracker.once, start_tracker);
    if (!tracker.control || tracker.control->stopped_at)
        return NULL;
    uint64_t none = 0;
    if (!tracker.process->id)
        atomic_compare_exchange_strong(&tracker.process->id, &none, ++tracker.control->last_id);
    if (!this_thread.writer)
        this_thread.writer = take_writer();
    struct writer *writer = this_thread.writer;
    if (!writer || (writer->process_id != tracker.process->id && !give_new_slot(writer)))
        return NULL;
    if (writer->at > writer->limit) {
        if (!log_file_append(writer->chunk))
            return NULL;
        begin_chunk(writer);
    }
    return writer;
}

__attribute__((noinline, cold)) static struct writer *prepare_keeping_errno(void)
{
    int saved = errno;
    struct writer *writer = prepare_writer();
    errno = saved;
    return writer;
}

ALWAYS_INLINE bool is_ready(const struct writer *writer)
{
    return writer && writer->at <= writer->limit &&
           writer->process_id == atomic_load_explicit(&tracker.process->id, memory_order_relaxed) &&
           !atomic_load_explicit(&tracker.control->stopped_at, memory_order_relaxed);
}

/* Gives the stack an id. */
static uint64_t write_stack(struct writer *writer, const struct callers *callers)
{
    uint64_t id = ++tracker.control->last_id;
    uint8_t *at = heap_put_number(writer->at, HEAP_STACK);
    at = heap_put_number(heap_put_number(at, id), callers->count);
    for (size_t i = 0; i < callers->count; i++) {
        uint64_t before = i ? callers->addresses[i - 1] : 0;
        at = heap_put_number(at, heap_fold_sign(callers->addresses[i] - before));
    }
    writer->at = at;
    return id;
}

ALWAYS_INLINE uint64_t stack_id(struct writer *writer)
{
    struct callers callers;
    uint64_t *id = stack_identify(&writer->stacks, (uintptr_t)this_thread.site, &callers);
    if (!*id)
        *id = write_stack(writer, &callers);
    return *id;
}

/*
 * Nothing contends for the heap of a process with one thread, so there the order of the entries
 * matters and their exact times do not. In a dense run of calls most then go without a reading.
 */
ALWAYS_INLINE uint64_t time_passed(struct writer *writer, enum heap_entry entry)
{
    if (writer->unread && entry <= HEAP_FREE && is_single_threaded()) {
        writer->unread--;
        return 1;
    }
    uint64_t now =
        tracker.control->trust_counter ? quick_clock_read(&writer->clock) : monotonic_time();
    /* No two entries of a thread have one time, so that the reader can order them by it. */
    uint64_t passed = now > writer->time ? now - writer->time : 1;
    writer->dense_run = passed < DENSE_GAP_NS ? writer->dense_run + 1 : 0;
    writer->unread = writer->dense_run > DENSE_RUN ? CALLS_PER_READING - 1 : 0;
    return passed;
}

ALWAYS_INLINE void write_entry(enum heap_entry entry, const void *address, size_t size)
{
    struct writer *writer = this_thread.writer;
    if (__builtin_expect(!is_ready(writer), 0))
        writer = prepare_keeping_errno();
    if (!writer)
        return;
    bool begins = entry == HEAP_ALLOCATE || entry == HEAP_MAP;
    uint64_t stack = begins ? stack_id(writer) : 0;
    uint64_t passed = time_passed(writer, entry);
    uint8_t *at = heap_put_number(writer->at, passed << HEAP_ENTRY_BITS | entry);
    at = heap_put_number(at, heap_fold_sign((uintptr_t)address - writer->address));
    if (entry != HEAP_FREE)
        at = heap_put_number(at, size);
    if (begins)
        at = heap_put_number(at, stack);
    writer->time += passed;
    writer->address = (uintptr_t)address;
    writer->at = at;
    /* The length comes last, so that a kill leaves only whole entries. */
    atomic_signal_fence(memory_order_release);
    writer->chunk->length = (uint32_t)(at - (uint8_t *)(writer->chunk + 1));
    if (this_thread.exiting)
        release_writer();
}

void track_allocation(const void *block, size_t size)
{
    write_entry(HEAP_ALLOCATE, block, size);
}

void track_free(const void *block)
{
    write_entry(HEAP_FREE, block, 0);
}

void track_mapping(enum heap_entry entry, const void *address, size_t size)
{
    write_entry(entry, address, size);
}
