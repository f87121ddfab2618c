#include "threads.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "log_file.h"

enum {
    CHECKS_PER_NEW_THREAD = 8,
    SEARCHED_BYTES = 1024,
};

struct threads threads;

/* The kernel knows the place, as it clears the id there at the thread's end; or else we look. */
static bool find_id_offset(void)
{
    const uint32_t id = (uint32_t)syscall(SYS_gettid), *place = NULL;
    if (syscall(SYS_prctl, PR_GET_TID_ADDRESS, &place) != 0 || !place || *place != id) {
        const uint32_t *block = (const uint32_t *)pthread_self();
        for (place = block; *place != id; place++)
            if (place == block + SEARCHED_BYTES / sizeof *place)
                return false;
    }
    threads.id_offset = (intptr_t)place - (intptr_t)thread_pointer();
    return true;
}

static void start_tracker(void)
{
    static atomic_bool started;
    /* The loader allocates before there is an environment to find the log by. */
    if (atomic_load(&started) || !environ || atomic_exchange(&started, true))
        return;
    next_function(HOOK_malloc);
    if (linkage.has_sanitizer || !log_file_open() || !find_id_offset())
        return;
    struct thread_table *table = map_private(sizeof *table);
    if (table && syscall(SYS_madvise, table, sizeof *table, MADV_WIPEONFORK) == 0)
        threads.table = table;
}

static bool has_ended(uint32_t id)
{
    return syscall(SYS_getpgid, id) < 0 && errno == ESRCH;
}

static bool take_seat(struct thread_seat *seat, uint64_t owner, uint64_t identity)
{
    struct tracked_thread *thread = seat->thread;
    if (!thread || !atomic_compare_exchange_strong(&seat->owner, &owner, identity))
        return false;
    seat->kernel_id = (uint32_t)syscall(SYS_gettid);
    thread->busy = false;
    thread->being_deleted = NULL;
    thread->unread = 0;
    thread->owner = identity;
    return true;
}

/* The thread's own, or one whose thread has ended: as one must have, if its block is ours now. */
static struct thread_seat *find_seat(struct thread_table *table, uint64_t identity)
{
    uint32_t count = table->count < MOST_THREADS ? table->count : MOST_THREADS;
    struct thread_seat *heir = NULL;
    uint64_t former = 0;
    for (struct thread_seat *seat = table->seats; seat < table->seats + count; seat++) {
        uint64_t owner = seat->owner;
        if (owner == identity)
            return seat;
        if (owner >> THREAD_ID_BITS == identity >> THREAD_ID_BITS) {
            heir = seat;
            former = owner;
        }
    }
    if (heir && take_seat(heir, former, identity))
        return heir;
    for (uint32_t i = 0; i < count && i < CHECKS_PER_NEW_THREAD; i++) {
        struct thread_seat *seat = &table->seats[table->next_to_check++ % count];
        uint64_t owner = seat->owner;
        if (has_ended(owner % (1u << THREAD_ID_BITS)) && has_ended(seat->kernel_id) &&
            take_seat(seat, owner, identity))
            return seat;
    }
    return NULL;
}

static struct thread_seat *add_seat(struct thread_table *table, uint64_t identity)
{
    uint32_t index = table->count++;
    struct tracked_thread *thread = index < MOST_THREADS ? map_private(sizeof *thread) : NULL;
    if (!thread) {
        log_file_stop();
        return NULL;
    }
    struct thread_seat *seat = &table->seats[index];
    thread->owner = seat->owner = identity;
    seat->kernel_id = (uint32_t)syscall(SYS_gettid);
    seat->thread = thread;
    return seat;
}

static struct tracked_thread *seat_thread(void)
{
    start_tracker();
    struct thread_table *table = threads.table;
    if (!table || log_file_has_stopped())
        return NULL;
    uint64_t identity = thread_identity();
    struct thread_seat *seat = find_seat(table, identity);
    seat = seat ? seat : add_seat(table, identity);
    struct tracked_thread *thread = seat ? atomic_load(&seat->thread) : NULL;
    table->by_id[identity % MOST_THREADS] = thread;
    return thread;
}

__attribute__((cold)) struct tracked_thread *thread_find(void)
{
    int saved = errno;
    struct tracked_thread *thread = seat_thread();
    errno = saved;
    return thread;
}
