// Workers read a setting that never changes, but it sits beside a counter that the producer bumps.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>

struct JobQueue {
    std::atomic<long> batch_size{8};
    std::atomic<long> submitted{0};
};

static void produce(JobQueue *queue, long jobs)
{
    for (long i = 0; i < jobs; i++)
        queue->submitted.fetch_add(1);
}

static long consume(const JobQueue *queue, long jobs)
{
    long handled = 0;
    for (long i = 0; i < 8 * jobs; i++)
        handled += queue->batch_size.load(std::memory_order_relaxed);
    return handled;
}

int main(int count, char **arguments)
{
    long jobs = count > 1 ? std::strtol(arguments[1], nullptr, 10) : 80000000;
    auto queue = std::make_unique<JobQueue>();
    std::thread producer(produce, queue.get(), jobs);
    long handled = consume(queue.get(), jobs);
    producer.join();
    std::fprintf(stderr, "submitted %ld, handled %ld\n", queue->submitted.load(), handled);
}
