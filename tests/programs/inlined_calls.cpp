// Spends its time two inlined calls below a function that is itself called from an inlined one.
#include <ctime>

#define INLINED inline __attribute__((always_inline))

namespace shop
{
volatile long total;

INLINED void add(long price)
{
    for (int i = 0; i < 1000000; i++)
        total = total + price;
}

INLINED void scan(long item)
{
    add(item + 1);
}

__attribute__((noinline)) void serve(long customer)
{
    scan(customer);
}

INLINED void open()
{
    for (long customer = 0; std::clock() < CLOCKS_PER_SEC / 50; customer++)
        serve(customer);
}
} // namespace shop

int main()
{
    shop::open();
}
