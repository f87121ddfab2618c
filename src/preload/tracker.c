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
};

/* Serves one thread at a time, and passes to another when that ends. */
struct writer {
    struct heap_chunk *chunk;
    uint8_t *at, *limit;
    uint64_t time, address;
    uint64_t process_id;
    struct quick_clock clock;
    struct writer *next_idle;
    struct stack_cache stacks;
};

/* In a page that a fork clears, so that a child never writes to its parent's slots. */
struct process {
    _Atomic uint64_t id;
    atomic_flag lock;
    struct writer *idle;
};

_Thread_local struct tracked_thread this_thread __attribute__((tls_model("initial-exec")));

static struct {
    pthread_once_t once;
    struct heap_log_control *control; /* NULL if there is nothing to do */
    struct process *process;
    pthread_key_t exit_hook;
} tracker = {.once = PTHREAD_ONCE_INIT};

void *hidden_function(void *_Atomic *cache, const char *name)
{
    void *const missing = (void *)cache;
    void *function = atomic_load_explicit(cache, memory_order_relaxed);
    if (!function) {
        bool outermost = track_enter();
        int saved = errno;
        function = dlsym(RTLD_NEXT, name);
        if (!function) {
            dlerror();
            function = missing;
        }
        atomic_store_explicit(cache, function, memory_order_relaxed);
        errno = saved;
        track_leave(outermost);
    }
    return function == missing ? NULL : function;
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

static void release_writer(void)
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

static void on_fork_child(void)
{
    memset(tracker.process, 0, sizeof *tracker.process);
}

static void start_tracker(void)
{
    struct heap_log_control *control = log_file_open();
    if (!control || !(tracker.process = map_private(sizeof *tracker.process)) ||
        pthread_key_create(&tracker.exit_hook, on_thread_exit) != 0)
        return;
    /* The kernel's way also covers forks that run no handlers, but came only with Linux 4.14. */
    if (madvise(tracker.process, sizeof *tracker.process, MADV_WIPEONFORK) != 0)
        pthread_atfork(NULL, NULL, on_fork_child);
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
    writer->time = monotonic_time();
    begin_chunk(writer);
    return true;
}

/* Whatever is needed before the thread can write: NULL if it cannot. */
__attribute__((noinline)) static struct writer *prepare_writer(void)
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

static bool is_ready(const struct writer *writer)
{
    return writer && writer->at <= writer->limit &&
           writer->process_id == atomic_load_explicit(&tracker.process->id, memory_order_relaxed) &&
           !atomic_load_explicit(&tracker.control->stopped_at, memory_order_relaxed);
}

static uint64_t stack_id(struct writer *writer)
{
    struct callers callers;
    uint64_t *id = stack_identify(&writer->stacks, (uintptr_t)this_thread.site, &callers);
    if (*id)
        return *id;
    *id = ++tracker.control->last_id;
    uint8_t *at = heap_put_number(writer->at, HEAP_STACK);
    at = heap_put_number(heap_put_number(at, *id), callers.count);
    for (size_t i = 0; i < callers.count; i++) {
        uint64_t before = i ? callers.addresses[i - 1] : 0;
        at = heap_put_number(at, heap_fold_sign(callers.addresses[i] - before));
    }
    writer->at = at;
    return *id;
}

void track(enum heap_entry entry, const void *address, size_t size)
{
    struct writer *writer = this_thread.writer;
    if (!is_ready(writer)) {
        int saved = errno;
        writer = prepare_writer();
        errno = saved;
        if (!writer)
            return;
    }
    bool begins = entry == HEAP_ALLOCATE || entry == HEAP_MAP;
    uint64_t stack = begins ? stack_id(writer) : 0;
    uint64_t now =
        tracker.control->trust_counter ? quick_clock_read(&writer->clock) : monotonic_time();
    /* No two entries of a thread have one time, so that the reader can order them by it. */
    uint64_t passed = now > writer->time ? now - writer->time : 1;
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
