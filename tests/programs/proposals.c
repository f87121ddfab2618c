/* Types for which a proposal is hard to write. Planted recordings point at them; it is never run.
 */
#include <pthread.h>

struct link {
    unsigned rx_busy : 1, rx_count : 31;
    unsigned tx_busy : 1, tx_count : 31;
    struct {
        short local, remote;
    } ports[2];
    union {
        int code;
        float weight;
    };
    void (*on_close)(struct link *, int);
};

struct ring {
    long head, tail, mask;
};

_Alignas(64) struct link link;
_Alignas(64) int histogram[2][4];
_Alignas(64) long queue[8];
_Alignas(64) pthread_spinlock_t locks[4];

/* `head` and `tail` end one line, and `mask` starts the next. */
_Alignas(64) struct {
    long before[6];
    struct ring ring;
} late;

_Alignas(128) struct {
    _Alignas(64) long count;
} padded[4];

/* Nothing says that it starts a line; its section does so by chance. */
__attribute__((section("alone"))) long lucky[32];
__asm__(".section alone, \"aw\"; .balign 128; .text");

int main(void)
{
    return 0;
}
