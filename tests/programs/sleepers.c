/* Has argv[1] threads, which do nothing. Prints a line once they exist, and ends with its input. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *rest(void *unused)
{
    pause();
    return unused;
}

int main(int count, char **words)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    for (long left = count > 1 ? strtol(words[1], NULL, 10) : 1; left > 1; left--) {
        pthread_t thread;
        if (pthread_create(&thread, &small, rest, NULL) != 0)
            return 1;
    }
    dprintf(STDOUT_FILENO, "ready\n");
    return getchar() != EOF;
}
