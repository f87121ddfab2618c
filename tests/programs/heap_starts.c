/*
 * heap_starts WAY: runs itself again in that way. The child prints its environment, and what the
 * log must hold: "pid time address". Other ways: "threads" and "surroundings".
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *claim_block(void *unused)
{
    void *block = malloc(77);
    usleep(50);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    dprintf(1, "block %d %lld %zu\n", getpid(), now.tv_sec * 1000000000ll + now.tv_nsec,
            (size_t)block);
    return unused;
}

/* No two have one stack, and so no two have one control block. */
static void run_threads(void)
{
    const size_t count = 1000, size = 256 << 10;
    char *stacks = mmap(NULL, count * size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (size_t i = 0; i < count; i++) {
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stacks + i * size, size);
        pthread_create(&thread, &attributes, claim_block, NULL);
        pthread_join(thread, NULL);
    }
    char line[512];
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        if (strstr(line, "heap.log"))
            dprintf(1, "slot\n");
}

static void show_surroundings(void)
{
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    setenv("ONE_MORE", "1", 1);
    char *small = malloc(1), *large = malloc(1 << 20), *next = malloc(1 << 20);
    int descriptors = 0;
    while (dup(1) >= 0)
        descriptors++;
    printf("key %u, block at %zu, %td apart, %d descriptors\n", key, (size_t)small % 4096,
           large - next, descriptors);
}

int main(int count, char **arguments)
{
    char *self = arguments[0], *const again[] = {self, "it's", NULL}, *const none[] = {NULL};
    const char *way = arguments[count - 1];
    char command[4096];
    snprintf(command, sizeof command, "exec '%s' \"it's\"", self);
    pid_t child;
#define WAY(name) else if (strcmp(way, name) == 0)
    if (strcmp(way, "it's") == 0) {
        for (char **entry = environ; *entry; entry++)
            dprintf(1, "%s\n", *entry);
        claim_block(NULL);
    }
    WAY("threads") run_threads();
    WAY("surroundings") show_surroundings();
    WAY("execv") execv(self, again);
    WAY("execvp") execvp(self, again);
    WAY("execvpe") execvpe(self, again, environ);
    WAY("execl") execl(self, self, "it's", NULL);
    WAY("execlp") execlp(self, self, "it's", NULL);
    WAY("execle") execle(self, self, "it's", NULL, environ);
    WAY("fexecve") fexecve(open(self, O_RDONLY), again, environ);
    WAY("cleared") execve(self, again, none);
    WAY("spawn") posix_spawn(&child, self, NULL, NULL, again, environ);
    WAY("spawnp") posix_spawnp(&child, self, NULL, NULL, again, environ);
    WAY("system") return system(command);
    WAY("popen") return pclose(popen(command, "w"));
    WAY("closed")
    {
        for (int fd = 3; fd < 2000; fd++)
            syscall(SYS_close, fd);
        execv(self, again);
    }
    WAY("daemon")
    {
        closefrom(3);
        if (setuid(65534) == 0)
            execv(self, again);
    }
    else execv(way, arguments + 1);
    wait(NULL);
}
