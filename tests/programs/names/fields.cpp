// Classes, containers, smart pointers and lambdas.
#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "expect.h"

namespace app
{
struct Base {
    virtual ~Base() = default;
    std::atomic<int> users{0};
};

struct Stats : Base {
    std::array<std::atomic<long>, 4> by_kind{};
    std::mutex guard;
    std::vector<long> totals = std::vector<long>(4);
    static std::atomic<long> created;
    void record(int kind);
};

std::atomic<long> Stats::created;
Stats stats;

APART void Stats::record(int kind)
{
    std::lock_guard<std::mutex> hold(guard);
    by_kind[kind]++;
    totals[kind] += kind;
    users.fetch_add(1);
    created++;
}
} // namespace app

struct Config {
    long limit;
};

struct Worker {
    long id;
    std::atomic<long> done;
};

namespace
{
std::vector<std::atomic<long>> counters(4);
}
std::shared_ptr<Config> config = std::make_shared<Config>();
volatile int one = 1;

APART void count(int me)
{
    counters[me]++;
}

APART void count_in(std::vector<std::atomic<long>> &hits, int me)
{
    hits[me].fetch_add(1, std::memory_order_relaxed);
}

APART void each(std::vector<Worker> &workers)
{
    for (Worker &worker : workers)
        worker.done++;
}

APART void each_listed(std::list<Worker> &workers)
{
    for (Worker &worker : workers)
        worker.id++;
}

APART void owned(const std::unique_ptr<Worker> &worker)
{
    worker->done.store(1);
}

APART void look(const std::shared_ptr<Config> &)
{
    one = 1;
}

APART void copy()
{
    std::shared_ptr<Config> mine = config;
    look(mine);
}

template <typename Function> APART void call(const Function &function)
{
    function();
    one = 1;
}

APART void in_parallel(std::vector<double> &parts, int me)
{
#pragma omp parallel num_threads(1)
    parts[me] += 1;
}

struct Inputs {
    std::vector<double> parts = std::vector<double>(2);
    app::Stats *stats = new app::Stats;
    std::vector<Worker> workers = std::vector<Worker>(3);
    std::unique_ptr<Worker> worker = std::make_unique<Worker>();
    std::list<Worker> listed = std::list<Worker>(2);
};

template <typename Function>
APART void scenarios(Inputs &inputs, std::vector<std::atomic<long>> &hits, const Function &lambda)
{
    app::stats.record(one);
    inputs.stats->record(one);
    count(one);
    count_in(hits, one);
    each(inputs.workers);
    each_listed(inputs.listed);
    owned(inputs.worker);
    copy();
    in_parallel(inputs.parts, one);
    call(lambda);
    one = 1;
}

int main()
{
    Inputs inputs;
    std::vector<std::atomic<long>> hits(4);
    std::vector<long> sums(4);
    int me = one;
    EXPECT(app::stats.by_kind[1], "app::stats.by_kind[1]");
    EXPECT(app::stats.guard, "app::stats.guard");
    EXPECT(app::stats.users, "app::stats.users");
    EXPECT(app::Stats::created, "app::Stats::created");
    EXPECT(inputs.stats->by_kind[1], "app::Stats.by_kind[]");
    EXPECT(inputs.stats->guard, "app::Stats.guard");
    EXPECT(inputs.stats->users, "app::Stats.users");
    EXPECT(inputs.stats->totals[1], "app::Stats.totals[]");
    EXPECT(counters[1], "counters[]");
    EXPECT(hits[1], "hits[]");
    EXPECT(inputs.workers[2].done, "Worker.done");
    EXPECT(inputs.worker->done, "Worker.done");
    EXPECT(inputs.listed.back().id, "Worker.id");
    EXPECT(sums[1], "sums[]");
    EXPECT(inputs.parts[1], "parts[]|Inputs.parts[]");
    // make_shared puts the two counts just before the object.
    EXPECT(reinterpret_cast<int *>(config.get())[-2], "reference count of Config");
    start_stepping();
    scenarios(inputs, hits, [&sums, me] { sums[me] += me; });
}
