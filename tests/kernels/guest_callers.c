/* guest_callers file|apart|module SECONDS: a thread on each CPU keeps calling the kernel. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/loop.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void *read_on(void *descriptor)
{
    char byte;
    while (pread(*(int *)descriptor, &byte, 1, 0) == 1)
        ;
    exit(1);
}

/* The loop module takes one mutex of its own for this, and the waiters queue by per-CPU nodes. */
static void *ask_on(void *descriptor)
{
    while (ioctl(*(int *)descriptor, LOOP_CTL_GET_FREE) >= 0)
        ;
    exit(1);
}

static int open_for(const char *mode)
{
    if (strcmp(mode, "module") == 0)
        return open("/dev/loop-control", O_RDWR);
    int descriptor = open("/tmp", O_TMPFILE | O_RDWR, 0600);
    return write(descriptor, "x", 1) == 1 ? descriptor : -1;
}

int main(int argument_count, char **arguments)
{
    static int descriptors[CPU_SETSIZE];
    if (argument_count != 3)
        return 2;
    const char *mode = arguments[1];
    for (size_t cpu = 0; cpu < (size_t)sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        pthread_t thread;
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(cpu, &cpus);
        descriptors[cpu] = cpu && strcmp(mode, "file") == 0 ? descriptors[0] : open_for(mode);
        if (pthread_create(&thread, NULL, strcmp(mode, "module") == 0 ? ask_on : read_on,
                           &descriptors[cpu]) != 0 ||
            pthread_setaffinity_np(thread, sizeof cpus, &cpus) != 0)
            return 1;
    }
    sleep((unsigned)strtoul(arguments[2], NULL, 10));
    return 0;
}
