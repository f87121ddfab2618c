/* Compiled once for each function that NAME gives. Never run. */
#define ADD(place) __atomic_fetch_add(&(place), 1, __ATOMIC_SEQ_CST)

#ifdef LOCAL
void add_left(void)
{
    static long count;
    ADD(count);
}

void add_right(void)
{
    static long count;
    ADD(count);
}
#else
static long count;

void NAME(void)
{
    ADD(count);
}
#endif
