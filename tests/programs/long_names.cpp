// A falsely shared global whose name and type are far wider than a screen.
#include <utility>

namespace company::product::storage::details
{
template <typename Numbers> struct Big {
    long hits, misses;
};

template <typename Numbers> Big<Numbers> tally;

long *used = &tally<std::make_integer_sequence<int, 2000>>.hits;
} // namespace company::product::storage::details

int main()
{
}
