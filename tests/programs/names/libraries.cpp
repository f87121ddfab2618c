// Boost's and oneTBB's concurrent containers, base classes, and what lambdas capture.
#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <memory>
#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/spin_mutex.h>

#include "expect.h"

struct Producer {
    APART void produce()
    {
        made++;
    }
    std::atomic<long> made{0};
};

struct Consumer {
    APART void consume()
    {
        used++;
    }
    std::atomic<long> used{0};
};

struct Stage : Producer, Consumer {
    boost::lockfree::spsc_queue<long, boost::lockfree::capacity<8>> ring;
    tbb::concurrent_queue<long> queue;
    tbb::spin_mutex guard;
    std::unique_ptr<long[]> cells{new long[4]()};
};

volatile int one = 1;

template <typename Function> APART void scenarios(Stage &stage, Function &lambda)
{
    stage.produce();
    stage.consume();
    stage.ring.push(1);
    stage.queue.push(1);
    tbb::spin_mutex::scoped_lock hold(stage.guard);
    stage.cells[one]++;
    lambda();
    one = 1;
}

// The test builds this with -fno-access-control.
int main()
{
    Stage &stage = *new Stage;
    auto lambda = [calls = 0L]() mutable APART { return ++calls; };
    auto *kept = new auto(lambda);
    EXPECT(stage.made, "Stage.made");
    EXPECT(stage.used, "Stage.used");
    EXPECT(stage.ring.write_index_, "Stage.ring.write_index_");
    EXPECT(stage.ring.read_index_, "Stage.ring.read_index_");
    EXPECT(stage.queue.my_queue_representation->tail_counter,
           "Stage.queue.my_queue_representation.tail_counter");
    EXPECT(stage.guard, "Stage.guard");
    EXPECT(stage.cells[1], "Stage.cells[]");
    EXPECT(*kept, "calls");
    start_stepping();
    scenarios(stage, *kept);
}
