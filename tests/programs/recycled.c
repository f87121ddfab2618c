/* Two threads map a private buffer each, again and again, and the kernel gives them one address. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum {
    SIZE = 65536,
    USES = 2000,
};

static void *work(void *slot)
{
    unsigned seed = slot != NULL;
    while (clock() < CLOCKS_PER_SEC) {
        long *buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (buffer == MAP_FAILED)
            exit(1);
        for (int i = USES / 2 + rand_r(&seed) % USES; i > 0; i--)
            __atomic_fetch_add(&buffer[slot != NULL], 1, __ATOMIC_SEQ_CST);
        munmap(buffer, SIZE);
        for (volatile int i = rand_r(&seed) % (4 * USES); i > 0; i--)
            continue;
    }
    return NULL;
}

int main(void)
{
    pthread_t other;
    if (pthread_create(&other, NULL, work, &other))
        return 1;
    work(NULL);
    return pthread_join(other, NULL);
}
