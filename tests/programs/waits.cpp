/*
 * `waits locks`: for each kind of lock, hold_KIND sleeps with it while wait_KIND waits.
 * `waits idle`: each kind of idleness at once.
 * `waits busy`: rebuild works under the lock that lookup needs.
 * `waits switching THREADS ROUNDS`: threads pass a turn around, for the cost of watching.
 * Each prints the seconds that it waited for locks. The second argument is milliseconds.
 */
#include <atomic>
#include <barrier>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <functional>
#include <future>
#include <latch>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

using Clock = std::chrono::steady_clock;
static std::chrono::milliseconds length(400);
static std::atomic<long> waited_ns;
static std::vector<std::thread> threads;

struct Stopwatch {
    Clock::time_point start = Clock::now();
    void stop()
    {
        waited_ns += (Clock::now() - start).count();
    }
};

struct Account {
    long balance;
    std::mutex guard;
};

struct Catalogue {
    long version;
    std::shared_mutex index;
};

struct Ledger {
    long entries;
    pthread_mutex_t lock;
};

struct {
    long value;
    pthread_mutex_t lock;
} cache;

struct {
    long before;
    pthread_rwlock_t written, read;
} table;

pthread_mutex_t timed, robust, inheriting, stripes[8];
std::recursive_mutex nested;
int home_made;

APART void futex_take_lock(int *word)
{
    for (int was = __sync_val_compare_and_swap(word, 0, 1); was;
         was = __atomic_exchange_n(word, 2, __ATOMIC_ACQUIRE))
        syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 2, nullptr);
}

APART void futex_drop_unlock(int *word)
{
    __atomic_store_n(word, 0, __ATOMIC_RELEASE);
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

static void linger(std::latch &taken)
{
    taken.count_down();
    usleep(length.count() * 1000);
}

/* The volatile store keeps a function from ending in a jump, which would hide it. */
static volatile int done;

#define KIND(name, parameter, hold, release, take, drop)                                           \
    APART void hold_##name(std::latch &taken, parameter)                                           \
    {                                                                                              \
        hold;                                                                                      \
        linger(taken);                                                                             \
        release;                                                                                   \
        done = __COUNTER__;                                                                        \
    }                                                                                              \
    APART void wait_##name(parameter)                                                              \
    {                                                                                              \
        Stopwatch watch;                                                                           \
        take;                                                                                      \
        watch.stop();                                                                              \
        drop;                                                                                      \
        done = __COUNTER__;                                                                        \
    }
#define MUTEX(name, parameter, lock)                                                               \
    KIND(name, parameter, pthread_mutex_lock(lock), pthread_mutex_unlock(lock),                    \
         pthread_mutex_lock(lock), pthread_mutex_unlock(lock))

static const timespec far_off = {time(nullptr) + 3600, 0};

MUTEX(plain, int, &cache.lock)
MUTEX(robust, int, &robust)
MUTEX(inheriting, int, &inheriting)
MUTEX(stripe, int i, &stripes[i])
MUTEX(shared, Ledger *ledger, &ledger->lock)
KIND(timed, int, pthread_mutex_lock(&timed), pthread_mutex_unlock(&timed),
     pthread_mutex_timedlock(&timed, &far_off), pthread_mutex_unlock(&timed))
KIND(written, int, pthread_rwlock_wrlock(&table.written), pthread_rwlock_unlock(&table.written),
     pthread_rwlock_rdlock(&table.written), pthread_rwlock_unlock(&table.written))
KIND(read, int, pthread_rwlock_rdlock(&table.read), pthread_rwlock_unlock(&table.read),
     pthread_rwlock_wrlock(&table.read), pthread_rwlock_unlock(&table.read))
KIND(account, Account *account, std::lock_guard held(account->guard), account->balance++,
     std::lock_guard held(account->guard), account->balance--)
KIND(catalogue, Catalogue *catalogue, std::unique_lock held(catalogue->index), catalogue->version++,
     std::shared_lock held(catalogue->index), done = (int)catalogue->version)
KIND(nested, int, nested.lock(), nested.unlock(), nested.lock(), nested.unlock())
KIND(home_made, int, futex_take_lock(&home_made), futex_drop_unlock(&home_made),
     futex_take_lock(&home_made), futex_drop_unlock(&home_made))

template <typename T>
static void contend(void (*hold)(std::latch &, T), void (*wait)(T), T argument)
{
    auto taken = std::make_shared<std::latch>(1);
    threads.emplace_back([=] { hold(*taken, argument); });
    threads.emplace_back([=] {
        taken->wait();
        wait(argument);
    });
}

static void initialise(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    set(&attributes, value);
    pthread_mutex_init(mutex, &attributes);
}

static void contend_across_processes()
{
    auto *ledger = static_cast<Ledger *>(
        mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    initialise(&ledger->lock, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    if (fork() == 0) {
        std::latch taken(1);
        hold_shared(taken, ledger);
        __atomic_store_n(&ledger->entries, 1, __ATOMIC_RELAXED);
        _exit(0);
    }
    threads.emplace_back([=] {
        while (!__atomic_load_n(&ledger->lock.__data.__owner, __ATOMIC_RELAXED) &&
               !__atomic_load_n(&ledger->entries, __ATOMIC_RELAXED))
            usleep(100);
        wait_shared(ledger);
        wait(nullptr);
    });
}

static void locks()
{
    contend_across_processes();
    initialise(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    initialise(&inheriting, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    contend(hold_plain, wait_plain, 0);
    contend(hold_robust, wait_robust, 0);
    contend(hold_inheriting, wait_inheriting, 0);
    contend(hold_timed, wait_timed, 0);
    contend(hold_stripe, wait_stripe, 2);
    contend(hold_stripe, wait_stripe, 5);
    contend(hold_written, wait_written, 0);
    contend(hold_read, wait_read, 0);
    contend(hold_account, wait_account, new Account);
    contend(hold_catalogue, wait_catalogue, new Catalogue);
    contend(hold_nested, wait_nested, 0);
    contend(hold_home_made, wait_home_made, 0);
}

/* The barriers wait in their second round, and the atomic for a change from 2: both as a mutex
 * would. */
static void idle()
{
    static std::mutex mutex, desk;
    static std::condition_variable condition, bell;
    static std::barrier meeting(2);
    static std::latch gate(1);
    static std::binary_semaphore ticket(0);
    static std::atomic<int> state(2);
    static std::promise<void> promise;
    static std::once_flag once;
    static pthread_barrier_t barrier;
    static sem_t semaphore;
    static int ends[2];
    static bool is_over, has_closed;
    pthread_barrier_init(&barrier, nullptr, 2);
    sem_init(&semaphore, 0, 0);
    done = pipe(ends);
    auto twice = [](auto meet) { meet(), meet(); };
    auto rest = [] { std::this_thread::sleep_for(length); };
    std::function<void()> idlers[] = {
        [] {
            std::unique_lock held(mutex);
            condition.wait(held, [] { return is_over; });
        },
        [] {
            std::unique_lock held(mutex);
            while (!is_over)
                condition.wait_for(held, std::chrono::milliseconds(7));
        },
        [=] { twice([] { pthread_barrier_wait(&barrier); }); },
        [=] { twice([] { meeting.arrive_and_wait(); }); },
        [] {
            volatile char secret[] = "Zq7#Kx2!Zq7#Kx2!";
            gate.wait();
            done = secret[0];
        },
        [] { ticket.acquire(); },
        [] {
            std::unique_lock held(desk);
            while (!has_closed)
                bell.wait(held);
        },
        [end = Clock::now() + length] {
            for (; !has_closed; usleep(500)) {
                std::lock_guard held(desk);
                has_closed = Clock::now() > end;
                bell.notify_one();
            }
        },
        [] { state.wait(2); },
        [] { promise.get_future().wait(); },
        [] { sem_wait(&semaphore); },
        [] { done = (int)read(ends[0], &ends[1], 1); },
        [=] { std::call_once(once, rest); },
        [=] { std::call_once(once, rest); },
        [=] { std::thread(rest).join(); },
    };
    for (auto &idler : idlers)
        threads.emplace_back(idler);
    pthread_barrier_wait(&barrier);
    meeting.arrive_and_wait();
    rest();
    pthread_barrier_wait(&barrier);
    meeting.arrive_and_wait();
    gate.count_down();
    ticket.release();
    state = 0;
    state.notify_all();
    promise.set_value();
    sem_post(&semaphore);
    close(ends[1]);
    std::lock_guard held(mutex);
    is_over = true;
    condition.notify_all();
}

static APART long crunch(long value, long rounds)
{
    while (rounds--)
        asm volatile("" : "+r"(value = value * 31 + 7));
    return value;
}

APART void rebuild()
{
    pthread_mutex_lock(&cache.lock);
    cache.value = crunch(cache.value, 2000000);
    pthread_mutex_unlock(&cache.lock);
    usleep(200);
    done = 0;
}

APART void lookup()
{
    Stopwatch watch;
    pthread_mutex_lock(&cache.lock);
    watch.stop();
    done = (int)cache.value;
    pthread_mutex_unlock(&cache.lock);
    usleep(200);
    done = 1;
}

static void busy()
{
    for (auto work : {rebuild, lookup})
        threads.emplace_back([work, end = Clock::now() + length] {
            while (Clock::now() < end)
                work();
        });
}

static void switching(int count, long rounds)
{
    auto *turns = new sem_t[count];
    for (int i = 0; i < count; i++)
        sem_init(&turns[i], 0, i == 0 || i == count / 2);
    for (int i = 0; i < count; i++)
        threads.emplace_back([=] {
            for (long round = 0; round < rounds / count; round++) {
                sem_wait(&turns[i]);
                done = (int)crunch(round, 2000);
                sem_post(&turns[(i + 1) % count]);
            }
        });
}

int main(int argc, char **argv)
{
    std::string mode = argc > 1 ? argv[1] : "";
    if (argc == 3)
        length = std::chrono::milliseconds(std::stol(argv[2]));
    if (mode == "locks")
        locks();
    else if (mode == "idle")
        idle();
    else if (mode == "busy")
        busy();
    else if (mode == "switching" && argc == 4)
        switching(std::stoi(argv[2]), std::stol(argv[3]));
    else
        return 2;
    for (auto &thread : threads)
        thread.join();
    printf("%.6f\n", (double)waited_ns / 1e9);
}
