/* A module for vmlinux.c. */
struct queue {
    long head, tail;
};

struct queue ring __attribute__((aligned(64)));
extern long net_statistics;

void push(void)
{
    __asm__ volatile("lock incq %0\n.Lin_push:" : "+m"(ring.head));
}

void pop(void)
{
    __asm__ volatile("lock incq %0\n.Lin_pop:" : "+m"(ring.tail));
}

void count_in_kernel(void)
{
    __asm__ volatile("lock incq %0\n.Lin_count_in_kernel:" : "+m"(net_statistics));
}
