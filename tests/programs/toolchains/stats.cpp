// With LIBRARY, the constructor and a variable; without, their user. Never run.
#define ADD(place) __atomic_fetch_add(&(place), 1, __ATOMIC_SEQ_CST)

namespace app
{
struct Stats {
    Stats();
    long left, right;
};

extern Stats shared, *current;
long describe(long value);
} // namespace app

#ifdef LIBRARY
app::Stats::Stats() : left(0), right(0)
{
}

alignas(64) app::Stats app::shared;
app::Stats *app::current;

long app::describe(long value)
{
    return value;
}
#else
alignas(64) app::Stats own;

extern "C" void add_left()
{
    ADD(own.left);
    ADD(app::shared.left);
}

extern "C" void add_right()
{
    ADD(own.right);
}

extern "C" void add_to_argument(app::Stats *stats)
{
    ADD(stats->left);
}

extern "C" void add_to_current()
{
    ADD(app::current->right);
}

int main(int count, char **)
{
    return app::describe(count) > 1;
}
#endif
