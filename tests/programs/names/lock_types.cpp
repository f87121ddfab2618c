// Types whose names hold the letters of a lock, and locks whose names do not.
#include <atomic>
#include <mutex>
#include <pthread.h>

#include "expect.h"

struct Block;
struct Lock;
using guard_t = pthread_spinlock_t;

struct TicketLock {
    std::atomic<int> next, serving;
};

struct Pool {
    std::atomic<Block *> free_block;
    std::atomic<Lock *> holder;
    std::atomic<clock_t> clock;
    TicketLock ticket;
    guard_t guard;
    std::mutex gate;
} pool;

APART void scenarios()
{
    pool.free_block = nullptr;
    pool.holder = nullptr;
    pool.clock++;
    pool.ticket.serving++;
    pool.guard = 1;
    pool.gate.lock();
}

int main()
{
    EXPECT(pool.free_block, "other");
    EXPECT(pool.holder, "other");
    EXPECT(pool.clock, "other");
    EXPECT(pool.ticket, "lock");
    EXPECT(pool.guard, "lock");
    EXPECT(pool.gate, "lock");
    start_stepping();
    scenarios();
}
