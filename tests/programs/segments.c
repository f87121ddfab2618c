/*
 * segments KIND: two processes, each on its own CPU, count in neighbouring words of a segment that
 * they map at different addresses. They stop when standard input ends. Exits with 77 where the
 * kind is not to be had.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIZE = 2 << 20,
    KEY = 0x61786332,
};

struct votes {
    long ayes, noes;
};

static void need(int is_met)
{
    if (!is_met) {
        perror("segments");
        exit(77);
    }
}

static void take_cpu(int nth)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static int open_file(const char *kind)
{
    int file;
    if (strcmp(kind, "posix") == 0) {
        char name[64];
        snprintf(name, sizeof name, "/auxc2c-segments-%d", getpid());
        file = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
        shm_unlink(name);
    } else {
        file = memfd_create("votes", strcmp(kind, "huge") == 0 ? MFD_HUGETLB : 0);
    }
    need(file >= 0 && ftruncate(file, SIZE) == 0);
    return file;
}

/* It goes when its last user does. */
static int make_sysv(key_t key)
{
    int id = shmget(key, SIZE, IPC_CREAT | IPC_EXCL | 0600);
    need(id >= 0 && shmat(id, NULL, SHM_RDONLY) != MAP_FAILED);
    shmctl(id, IPC_RMID, NULL);
    return id;
}

static struct votes *attach(const char *kind, int handle, int side)
{
    char *room = mmap(NULL, 8 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *place = room + (-(unsigned long)room & (SIZE - 1)) + side * 2 * SIZE;
    if (strcmp(kind, "namespaces") == 0) {
        need(unshare(CLONE_NEWIPC) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWIPC) == 0);
        return shmat(make_sysv(KEY), place, SHM_REMAP);
    }
    if (strcmp(kind, "sysv") == 0)
        return shmat(handle, place, SHM_REMAP);
    int sharing = strcmp(kind, "private") == 0 ? MAP_PRIVATE : MAP_SHARED;
    return mmap(place, SIZE, PROT_READ | PROT_WRITE, sharing | MAP_FIXED, handle, 0);
}

__attribute__((noinline)) static void vote_for(struct votes *votes)
{
    for (int i = 0; i < 100000; i++)
        __atomic_fetch_add(&votes->ayes, 1, __ATOMIC_RELAXED);
}

__attribute__((noinline)) static void vote_against(struct votes *votes)
{
    for (int i = 0; i < 100000; i++)
        __atomic_fetch_add(&votes->noes, 1, __ATOMIC_RELAXED);
}

int main(int count, char **words)
{
    const char *kind = words[count - 1];
    int handle = strcmp(kind, "sysv") == 0 ? make_sysv(IPC_PRIVATE) : open_file(kind);
    int side = fork() == 0;
    take_cpu(side);
    struct votes *votes = attach(kind, handle, side);
    need(votes != MAP_FAILED);
    printf("%p\n", (void *)votes);
    fflush(stdout);
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 0) == 0)
        (side ? vote_against : vote_for)(votes);
    wait(NULL);
    return 0;
}
