/* shapes CASE [MILLISECONDS]: sharing bugs in the forms that real projects had them. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LINE __attribute__((aligned(128)))
#define RELAXED memory_order_relaxed

enum {
    MOST_THREADS = 8,
    BATCH = 20000,
};

static struct {
    volatile long watermark;
    pthread_spinlock_t lock;
} LINE zone = {.watermark = 5};

static struct {
    volatile long generation, dirty;
} LINE device;

static struct bucket {
    atomic_int lock;
    long items;
} buckets[8] LINE;

static struct thread_stats {
    volatile long reads, writes, bytes;
} thread_stats[MOST_THREADS + 8] LINE;

static struct {
    atomic_long head, tail;
} LINE queue;

static struct padded_stats {
    volatile long reads;
} LINE padded_stats[MOST_THREADS];

static struct {
    char before[60];
    volatile long straddler;
    volatile int neighbour;
} __attribute__((packed)) LINE split;

static volatile long last_seen[16] LINE;
static atomic_long requests[16] LINE;
static pthread_mutex_t big_lock LINE = PTHREAD_MUTEX_INITIALIZER;
static volatile long *chunks[MOST_THREADS] LINE;
static volatile long *on_stack LINE;

#define REPEAT for (long i = 0; i < BATCH; i++)

static void field_beside_lock(int me)
{
    long sum = 0;
    REPEAT
    {
        if (me) {
            pthread_spin_lock(&zone.lock);
            pthread_spin_unlock(&zone.lock);
        } else {
            sum += zone.watermark;
        }
    }
    (void)sum;
}

static void silent_store(int me)
{
    REPEAT
    {
        if (me)
            device.dirty = 1;
        else
            (void)device.generation;
    }
}

static void lock_array(int me)
{
    struct bucket *bucket = &buckets[me];
    REPEAT
    {
        while (atomic_exchange(&bucket->lock, 1))
            ;
        bucket->items++;
        atomic_store_explicit(&bucket->lock, 0, memory_order_release);
    }
}

static void thread_slots(int me)
{
    REPEAT
    {
        thread_stats[me].reads++;
        thread_stats[me].bytes += i;
    }
}

static void only_stores(int me)
{
    REPEAT last_seen[me] = i;
}

static void queue_ends(int me)
{
    REPEAT atomic_fetch_add_explicit(me ? &queue.tail : &queue.head, 1, RELAXED);
}

static void straddle(int me)
{
    REPEAT
    {
        if (me)
            split.straddler++;
        else
            split.neighbour++;
    }
}

static void heap_chunks(int me)
{
    REPEAT++ *chunks[me];
}

static void stack_slots(int me)
{
    REPEAT on_stack[me]++;
}

static void one_counter(int me)
{
    (void)me;
    REPEAT atomic_fetch_add(&requests[0], 1);
}

static void one_lock(int me)
{
    (void)me;
    REPEAT
    {
        pthread_mutex_lock(&big_lock);
        pthread_mutex_unlock(&big_lock);
    }
}

static void padded_slots(int me)
{
    REPEAT padded_stats[me].reads++;
}

static unsigned long compute(unsigned long x, long rounds)
{
    while (rounds--) {
        x = x * 6364136223846793005ul + 1;
        __asm__ volatile("" : "+r"(x));
    }
    return x;
}

/* A statistic that is bumped without a lock, between stretches of private work. */
static void racy_statistic(int me)
{
    for (long i = 0; i < BATCH / 10; i++) {
        compute((unsigned long)me, 100);
        last_seen[0]++;
    }
}

/* As a compressor's workers do: long private work, then a short turn at a common checksum. */
static void short_turns(int me)
{
    compute((unsigned long)me, 4000000);
    pthread_mutex_lock(&big_lock);
    for (long i = 0; i < 5 * BATCH; i++)
        last_seen[i % 4] += i;
    pthread_mutex_unlock(&big_lock);
}

static const struct shape {
    const char *name;
    void (*batch)(int me);
    int threads;
} shapes[] = {
    {"field-beside-lock", field_beside_lock, 2},
    {"silent-store", silent_store, 2},
    {"lock-array", lock_array, 2},
    {"thread-slots", thread_slots, 2},
    {"many-threads", thread_slots, MOST_THREADS},
    {"only-stores", only_stores, 2},
    {"queue-ends", queue_ends, 2},
    {"straddle", straddle, 2},
    {"heap-chunks", heap_chunks, 2},
    {"stack-slots", stack_slots, 2},
    {"one-counter", one_counter, MOST_THREADS},
    {"one-lock", one_lock, 2},
    {"racy-statistic", racy_statistic, 2},
    {"short-turns", short_turns, 2},
    {"padded-slots", padded_slots, MOST_THREADS},
};

static const struct shape *shape LINE;
static atomic_int stop LINE;

static void *work(void *argument)
{
    while (!atomic_load_explicit(&stop, RELAXED))
        shape->batch((int)(long)argument);
    return NULL;
}

/* Small blocks lie side by side; of a few in a row, two are sure to share a line. */
static void allocate_neighbours(void)
{
    int tries = 8;
    do {
        chunks[0] = chunks[1];
        chunks[1] = calloc(1, sizeof(long));
        if (!chunks[1])
            exit(1);
    } while ((unsigned long)chunks[0] / 64 != (unsigned long)chunks[1] / 64 && --tries);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(argv[1], shapes[i].name) == 0)
            shape = &shapes[i];
    if (!shape) {
        fputs("usage: shapes CASE [MILLISECONDS]\n", stderr);
        return 2;
    }
    volatile long results[16] LINE = {0};
    on_stack = results;
    allocate_neighbours();
    pthread_spin_init(&zone.lock, PTHREAD_PROCESS_PRIVATE);

    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < shape->threads; i++)
        if (pthread_create(&threads[i], NULL, work, (void *)i))
            return 1;
    long milliseconds = argc > 2 ? strtol(argv[2], NULL, 10) : 300;
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
    atomic_store(&stop, 1);
    for (int i = 0; i < shape->threads; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
