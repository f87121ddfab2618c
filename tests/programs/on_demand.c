/*
 * Two threads whose behaviour can be changed while they run, by making files in the folder that is
 * given: with "apples" or "pears" they falsely share that struct, with "lock" they wait for a
 * mutex, and with "end" the program exits. It prints what would wreck a screen.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

struct crate {
    _Alignas(128) atomic_long left;
    atomic_long right;
};

struct crate apples, pears;
pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static _Alignas(128) atomic_int apple_rounds, pear_rounds, takes_lock;

static void *work(void *is_right)
{
    for (;;) {
        int for_apples = apple_rounds, for_pears = pear_rounds;
        for (int i = 0; i < for_apples; i++)
            atomic_fetch_add(is_right ? &apples.right : &apples.left, 1);
        for (int i = 0; i < for_pears; i++)
            atomic_fetch_add(is_right ? &pears.right : &pears.left, 1);
        if (takes_lock) {
            pthread_mutex_lock(&gate);
            usleep(20000);
            pthread_mutex_unlock(&gate);
            usleep(1000);
        }
        for (volatile int i = 0; i < 100; i++)
            continue;
    }
    return is_right;
}

static int has(int folder, const char *name)
{
    return faccessat(folder, name, F_OK, 0) == 0;
}

int main(int count, char **words)
{
    pthread_t thread;
    int folder = count > 1 ? open(words[1], O_RDONLY) : -1;
    if (folder < 0 || pthread_create(&thread, NULL, work, NULL) != 0 ||
        pthread_create(&thread, NULL, work, &folder) != 0)
        return 1;
    while (!has(folder, "end")) {
        apple_rounds = has(folder, "apples") ? 100 : 0;
        pear_rounds = has(folder, "pears") ? 500 : 0;
        takes_lock = has(folder, "lock");
        fputs("\033[2Jnoise\n", stderr);
        usleep(10000);
    }
    puts("last words");
    return 7;
}
