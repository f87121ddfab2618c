/* spins CASE [MILLISECONDS]: loops that wait for another thread, and loops that only look so. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LINE __attribute__((aligned(128)))
#define APART __attribute__((noinline))
#define RELAXED memory_order_relaxed
#ifdef __aarch64__
#define PAUSE() __asm__ volatile("yield")
#else
#define PAUSE() __builtin_ia32_pause()
#endif

enum {
    ROUNDS = 1000,
    SLOTS = 8,
};

atomic_int stop LINE, flag LINE, gate LINE;
atomic_long total LINE, pending[2][16] LINE;
struct ticket_lock {
    atomic_uint next, serving;
} tickets LINE;
pthread_spinlock_t posix LINE;
struct ring {
    atomic_ulong head LINE, tail LINE;
    long slots[SLOTS];
} ring;
struct {
    atomic_int ready;
    atomic_long hits;
} beside LINE;
struct node {
    struct node *next;
    long key;
} nodes[ROUNDS] LINE;
char text[ROUNDS] LINE;
volatile long table[ROUNDS] LINE, limit = ROUNDS, workers = 2, sink[2][16] LINE;

#define GOES_ON (!atomic_load_explicit(&stop, RELAXED))

APART static void compute(long rounds)
{
    for (unsigned long x = 1; rounds--;) {
        x = x * 6364136223846793005ul + 1;
        __asm__ volatile("" : "+r"(x));
    }
}

/* Locks. */

APART void test_and_set(void)
{
    while (atomic_exchange(&gate, 1))
        ;
}

APART void test_first(void)
{
    while (atomic_exchange(&gate, 1))
        while (atomic_load_explicit(&gate, RELAXED))
            PAUSE();
}

APART void compare_and_swap(void)
{
    for (int expected = 0; !atomic_compare_exchange_strong(&gate, &expected, 1);)
        expected = 0;
}

APART void back_off(void)
{
    for (int delay = 4; atomic_exchange(&gate, 1); delay = delay < 256 ? 2 * delay : delay)
        for (int i = 0; i < delay; i++)
            PAUSE();
}

APART void yielding(void)
{
    while (atomic_exchange(&gate, 1))
        sched_yield();
}

APART void open_gate(void)
{
    atomic_store(&gate, 0);
}

APART void take_ticket(void)
{
    unsigned mine = atomic_fetch_add(&tickets.next, 1);
    while (atomic_load(&tickets.serving) != mine)
        PAUSE();
}

APART void serve_next(void)
{
    atomic_fetch_add(&tickets.serving, 1);
}

APART void take_posix(void)
{
    pthread_spin_lock(&posix);
    sink[0][0]++;
}

APART void give_posix(void)
{
    pthread_spin_unlock(&posix);
    sink[1][0]++;
}

/* Polls. */

APART void plain(void)
{
    while (!atomic_load(&flag))
        ;
}

APART static bool is_set(atomic_int *which)
{
    if (atomic_load(which))
        return true;
    return false;
}

APART static void relax(void)
{
    PAUSE();
}

APART void through_calls(void)
{
    while (!is_set(&flag))
        relax();
}

APART void bounded(void)
{
    for (int i = 0; i < 1000000; i++)
        if (atomic_load(&flag))
            break;
}

APART void handshake(void)
{
    for (int i = 0; i < 1000000 && !atomic_load(&flag); i++)
        ;
    atomic_store(&flag, 0);
}

APART void scanning(void)
{
    for (long sum = 0; !sum;) {
        sum = 0;
        for (long i = 0; i < workers; i++)
            sum += atomic_load(pending[i]);
    }
}

APART void clear_flag(void)
{
    atomic_store(&flag, 0);
    atomic_store(pending[1], 0);
}

APART void set_flag(void)
{
    atomic_store(pending[1], 1);
    atomic_store(&flag, 1);
}

APART void consume(void)
{
    unsigned long head = atomic_load_explicit(&ring.head, RELAXED);
    while (GOES_ON) {
        if (atomic_load(&ring.tail) == head)
            continue;
        sink[1][0] += ring.slots[head++ % SLOTS];
        atomic_store(&ring.head, head);
    }
}

APART void produce(void)
{
    unsigned long tail = atomic_load_explicit(&ring.tail, RELAXED);
    ring.slots[tail % SLOTS] = 1;
    atomic_store(&ring.tail, tail + 1);
}

APART void await_ready(void)
{
    while (!atomic_load(&beside.ready))
        ;
}

APART void hit(void)
{
    atomic_fetch_add(&beside.hits, 1);
}

/* No waits. */

APART void retry(void)
{
    long old = atomic_load(&total);
    while (!atomic_compare_exchange_weak(&total, &old, 3 * old + 1))
        ;
}

APART void reread(void)
{
    long before;
    do
        before = atomic_load(&total);
    while (before != atomic_load(&total));
}

APART void draw_numbers(void)
{
    while (atomic_fetch_add(&total, 1) % ROUNDS)
        ;
}

APART void search(void)
{
    while (GOES_ON)
        for (long i = 0; i < ROUNDS && table[i] != 1; i++)
            ;
}

APART void chase(void)
{
    for (struct node *volatile *at = &nodes[0].next; *at && (*at)->key != 1;)
        at = &(*at)->next;
}

APART void length(void)
{
    for (const volatile char *at = text; *at; at++)
        ;
}

APART void delay(void)
{
    for (volatile long i = 0; i < limit; i++)
        ;
}

APART void idle_until_stopped(void)
{
    while (GOES_ON)
        for (int i = 0; i < ROUNDS; i++)
            __asm__ volatile("");
}

APART void count_until_stopped(void)
{
    long count = 0;
    while (GOES_ON)
        count++;
    sink[0][0] = count;
}

APART void compute_until_set(void)
{
    while (!atomic_load(&flag))
        compute(100);
}

APART void sum_until_set(void)
{
    long sum = 0;
    while (!atomic_load(&flag))
        sum += table[0];
    sink[0][0] = sum;
}

APART void never_changed(void)
{
    for (int i = 0; i < ROUNDS && !atomic_load(&beside.ready); i++)
        ;
}

/* Each thread calls its first function and then its second, with work in between if it `works`. */
static const struct spin_case {
    const char *name;
    struct role {
        void (*first)(void), (*second)(void);
        bool works;
    } roles[2];
} cases[] = {
#define BOTH(...)                                                                                  \
    {                                                                                              \
        {__VA_ARGS__},                                                                             \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define POLLING(function)                                                                          \
    {                                                                                              \
        {NULL, set_flag, true},                                                                    \
        {                                                                                          \
            function, clear_flag                                                                   \
        }                                                                                          \
    }
    {"test-and-set", BOTH(test_and_set, open_gate, true)},
    {"test-first", BOTH(test_first, open_gate, true)},
    {"compare-and-swap", BOTH(compare_and_swap, open_gate, true)},
    {"back-off", BOTH(back_off, open_gate, true)},
    {"yielding", BOTH(yielding, open_gate, true)},
    {"ticket", BOTH(take_ticket, serve_next, true)},
    {"posix", BOTH(take_posix, give_posix, true)},
    {"plain", POLLING(plain)},
    {"through-calls", POLLING(through_calls)},
    {"bounded", POLLING(bounded)},
    {"handshake", POLLING(handshake)},
    {"scanning", POLLING(scanning)},
    {"consumer", {{NULL, produce, true}, {consume}}},
    {"beside-a-counter", {{hit}, {await_ready}}},
    {"retry", BOTH(retry)},
    {"reread", {{retry}, {reread}}},
    {"draw-numbers", BOTH(draw_numbers)},
    {"search", BOTH(search)},
    {"chase", BOTH(chase)},
    {"length", BOTH(length)},
    {"delay", BOTH(delay)},
    {"idle-until-stopped", BOTH(idle_until_stopped)},
    {"count-until-stopped", BOTH(count_until_stopped)},
    {"compute-until-set", POLLING(compute_until_set)},
    {"sum-until-set", POLLING(sum_until_set)},
    {"never-changed", {{hit}, {never_changed}}},
};

static const struct spin_case *chosen LINE;
static atomic_int running LINE = 2;

/* Each thread takes a CPU of its own, which a busy machine's scheduler would not give it. */
static void take_cpu(int place)
{
    cpu_set_t allowed, one = {0};
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && place-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void *play(void *argument)
{
    const struct role *role = argument;
    take_cpu(role != chosen->roles);
    while (GOES_ON) {
        if (role->first)
            role->first();
        if (role->works)
            compute(2 * ROUNDS);
        if (role->second)
            role->second();
    }
    running--;
    return NULL;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            chosen = &cases[i];
    if (!chosen) {
        fputs("usage: spins CASE [MILLISECONDS]\n", stderr);
        return 2;
    }
    pthread_spin_init(&posix, PTHREAD_PROCESS_PRIVATE);
    memset(text, 'x', ROUNDS - 1);
    for (int i = 1; i < ROUNDS; i++)
        nodes[i - 1].next = &nodes[i];
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        if (pthread_create(&thread, NULL, play, (void *)&chosen->roles[i]))
            return 1;
    long milliseconds = argc > 2 ? strtol(argv[2], NULL, 10) : 300;
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
    atomic_store(&stop, 1);
    while (running) {
        atomic_store(&beside.ready, 1);
        set_flag();
        nanosleep(&(struct timespec){0, 1000000}, NULL);
    }
    return 0;
}
