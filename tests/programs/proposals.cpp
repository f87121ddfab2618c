// Classes for which a proposal is hard to write. Planted recordings point at them; it is never run.
#include <atomic>

template <class Count> struct Queue {
    virtual ~Queue() = default;
    std::atomic<Count> head, tail;
};

alignas(64) Queue<unsigned long> queue;

int main()
{
}
