// idioms CASE: sharing as it comes about in everyday C++.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace
{

template <typename Body> void for_a_while(Body body)
{
    auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
    while (std::chrono::steady_clock::now() < end)
        for (int i = 0; i < 10000; i++)
            body();
}

template <typename Body> void on_two_threads(Body body)
{
    std::vector<std::thread> threads;
    for (int me = 0; me < 2; me++)
        threads.emplace_back([=] { for_a_while([&] { body(me); }); });
    for (auto &thread : threads)
        thread.join();
}

struct alignas(128) Padded {
    std::atomic<long> value{0};
};

struct Settings {
    long limit = 1;
};

void vector_of_atomics()
{
    std::vector<std::atomic<long>> hits(32);
    on_two_threads([counts = hits.data()](int me) { counts[16 + me]++; });
}

void padded_vector()
{
    std::vector<Padded> hits(2);
    on_two_threads([counts = hits.data()](int me) { counts[me].value++; });
}

void shared_ptr_copies()
{
    auto settings = std::make_shared<Settings>();
    on_two_threads([&settings](int) { std::shared_ptr<Settings> copy = settings; });
}

alignas(128) volatile double partial_sums[16];

void openmp_sums()
{
#pragma omp parallel for num_threads(2) schedule(static, 1)
    for (int part = 0; part < 2; part++)
        for_a_while([part] { partial_sums[part] = partial_sums[part] + 0.5; });
}

} // namespace

int main(int argc, char **argv)
{
    std::string name = argc > 1 ? argv[1] : "";
    if (name == "vector-of-atomics")
        vector_of_atomics();
    else if (name == "padded-vector")
        padded_vector();
    else if (name == "shared-ptr")
        shared_ptr_copies();
    else if (name == "openmp-sums")
        openmp_sums();
    else
        return std::fputs("usage: idioms CASE\n", stderr), 2;
}
