// containers CASE: sharing in the standard containers, class hierarchies and lambdas.
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#define APART __attribute__((noinline))

constexpr int ROUNDS = 100000;
using Count = std::atomic<long>;

template <typename Body> void on_two_threads(Body body)
{
    auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
    auto for_a_while = [&body, end](int me) {
        while (std::chrono::steady_clock::now() < end)
            body(me);
    };
    std::thread other(for_a_while, 1);
    for_a_while(0);
    other.join();
}

class Pool
{
  public:
    explicit Pool(int threads) : done(threads)
    {
    }
    void work(int me)
    {
        spin(done[me]);
    }

  private:
    APART static void spin(Count &mine)
    {
        for (int i = 0; i < ROUNDS; i++)
            mine++;
    }
    std::vector<Count> done;
};

struct alignas(64) Board {
    std::array<Count, 4> scores{};
};

struct alignas(64) Table {
    std::unique_ptr<Count[]> cells{new Count[2]()};
};

struct Producer {
    APART void produce()
    {
        made++;
    }
    Count made{0};
};

struct Consumer {
    APART void consume()
    {
        used++;
    }
    Count used{0};
};

struct alignas(64) Stage : Producer, Consumer {
};

template <typename Step> APART void repeat(Step &step, int me)
{
    for (int i = 0; i < ROUNDS; i++)
        step(me);
}

template <typename Step> void repeat_on_both(Step step)
{
    on_two_threads([&step](int me) { repeat(step, me); });
}

APART void run_stage(Stage &stage, int me)
{
    for (int i = 0; i < ROUNDS; i++)
        me ? stage.produce() : stage.consume();
}

struct alignas(128) Wide {
    Count value{0};
};

int main(int argc, char **argv)
{
    std::string name = argc > 1 ? argv[1] : "";
    if (name == "member-vector") {
        Pool pool(2);
        on_two_threads([&pool](int me) { pool.work(me); });
    } else if (name == "std-array") {
        repeat_on_both([board = std::make_shared<Board>()](int me) { board->scores[me]++; });
    } else if (name == "unique-array") {
        repeat_on_both([table = std::make_shared<Table>()](int me) { table->cells[me]++; });
    } else if (name == "base-classes") {
        auto stage = std::make_unique<Stage>();
        on_two_threads([&stage](int me) { run_stage(*stage, me); });
    } else if (name == "captures") {
        alignas(64) Count pair[8] = {};
        repeat_on_both([&pair](int me) { pair[me]++; });
    } else if (name == "one-capture") {
        alignas(64) Count total[8] = {};
        repeat_on_both([&total](int) { total[0]++; });
    } else if (name == "wide-array") {
        std::array<Wide, 2> wide;
        repeat_on_both([&wide](int me) { wide[me].value++; });
    } else {
        return std::fputs("usage: containers CASE\n", stderr), 2;
    }
}
