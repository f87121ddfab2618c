/*
 * Two threads sort numbers by insertion and by qsort, and count their moves side by side on the
 * heap. Short enough to trace one instruction at a time.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ROUNDS = 6,
    NUMBERS = 60,
};

struct tally {
    volatile long moves;
};

static int ascending(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void insert(int *sorted, int count, int number, struct tally *tally)
{
    for (; count && sorted[count - 1] > number; count--) {
        sorted[count] = sorted[count - 1];
        tally->moves++;
    }
    sorted[count] = number;
}

static void *sort(void *tally)
{
    int numbers[NUMBERS], sorted[NUMBERS];
    uint64_t state = (uintptr_t)tally % 64 + 1;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < NUMBERS; i++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            numbers[i] = (int)(state >> 40);
            insert(sorted, i, numbers[i], tally);
        }
        qsort(numbers, NUMBERS, sizeof *numbers, ascending);
        if (memcmp(numbers, sorted, sizeof numbers) != 0)
            _exit(1);
    }
    return NULL;
}

int main(void)
{
    struct tally *tallies = calloc(2, sizeof *tallies);
    pthread_t other;
#ifdef __x86_64__
    __asm__ volatile("int3"); /* step_pt starts here */
#endif
    if (!tallies || pthread_create(&other, NULL, sort, &tallies[1]) != 0)
        _exit(1);
    sort(&tallies[0]);
    _exit(pthread_join(other, NULL));
}
