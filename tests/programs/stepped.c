/* A short single-threaded run through many shapes of access, to be followed step by step. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct node {
    struct node *next;
    volatile long sum, count;
    unsigned char bytes[40];
};

static volatile long counters[8];
static long left, right;
static _Thread_local volatile long own;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#define KEPT __attribute__((noinline))

KEPT static void indexed(int which, int rounds)
{
    for (int i = 0; i < rounds; i++)
        counters[which]++;
}

KEPT static void through_pointer(struct node *node, int rounds)
{
    for (int i = 0; i < rounds; i++) {
        node->sum += node->bytes[i % 40];
        node->count++;
    }
}

KEPT static void either(int side, int rounds)
{
    for (int i = 0; i < rounds; i++) {
        if (side)
            __atomic_fetch_add(&left, 1, __ATOMIC_SEQ_CST);
        else
            __atomic_fetch_add(&right, 1, __ATOMIC_SEQ_CST);
        own++;
    }
}

KEPT static long walk(const struct node *node)
{
    long total = 0;
    for (; node; node = node->next)
        total += node->count;
    return total;
}

KEPT static void dispatch(struct node *node, int kind)
{
    switch (kind) {
    case 0:
        node->sum = 1;
        /* fall through */
    case 1:
        node->count = 2;
        break;
    case 2:
        counters[1] = 3;
        /* fall through */
    case 3:
        counters[2] = 4;
        break;
    case 4:
        node->bytes[3] = 5;
        break;
    default:
        own = 6;
    }
}

#define FALLING(n)                                                                                 \
    case (n):                                                                                      \
        node->bytes[n] = 1
#define FOUR_FALLING(n)                                                                            \
    FALLING(n);                                                                                    \
    FALLING((n) + 1);                                                                              \
    FALLING((n) + 2);                                                                              \
    FALLING((n) + 3)

/* Enough cases for every compiler to make a table, whose address it may load before the loop. */
KEPT static void cascade(volatile struct node *node, int rounds)
{
    for (int i = 0; i < rounds; i++) {
        switch (i * 5 % 19) {
            FOUR_FALLING(0);
            FOUR_FALLING(4);
            FOUR_FALLING(8);
            FOUR_FALLING(12);
            FALLING(16);
        default:
            node->count++;
        }
    }
}

static int by_value(const void *a, const void *b)
{
    return *(const unsigned char *)a - *(const unsigned char *)b;
}

int main(int argc, char **argv)
{
    (void)argv;
    struct node *list = NULL;
    for (int i = 0; i < 6; i++) {
        struct node *node = calloc(1, sizeof *node);
        if (!node)
            abort();
        for (int k = 0; k < 40; k++)
            node->bytes[k] = (unsigned char)(k * 37 + i);
        pthread_mutex_lock(&lock);
        node->next = list;
        list = node;
        pthread_mutex_unlock(&lock);
        dispatch(node, i * argc);
    }
    indexed(argc + 2, 20 * argc);
    through_pointer(list, 20 * argc);
    either(argc, 20 * argc);
    cascade(list, 19 * argc);
    qsort(list->bytes, 12, 1, by_value);
    memmove(list->next->bytes, list->bytes, 33 * (size_t)argc);
    return walk(list) < 0;
}
