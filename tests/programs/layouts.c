/* Data for planted recordings to point at. It is never run. */
#include <pthread.h>

struct tally {
    long rx, tx;
};

struct shard {
    pthread_mutex_t lock;
    long hits;
};

struct node {
    long key, visits, spare[6];
};

struct settings {
    long limit;
    long produced;
    char name[16];
    long consumed;
};

_Alignas(64) struct tally tally;
_Alignas(64) struct settings settings;
_Alignas(64) long per_thread[64];
_Alignas(64) struct node nodes[10000];
_Alignas(64) struct {
    long size;
    struct shard shards[8];
} pool;

_Alignas(64) int narrow[16];

void update_both(void);

void update_both(void)
{
    __asm__ volatile("nop; nop; nop; nop");
}

#ifdef __aarch64__
__asm__(".text; saves_registers: stp x29, x30, [sp, -16]!; ret");
#else
__asm__(".text; saves_registers: push %rbp; ret");
#endif

int main(void)
{
    return 0;
}
