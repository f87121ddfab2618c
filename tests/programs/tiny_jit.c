/*
 * tiny_jit map|dump: two threads run generated code that bumps adjacent counters. Half-way it is
 * replaced, at the same address, by code that bumps two others. It is named in a perf map or
 * jitdump.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct pair {
    long left, right;
} __attribute__((aligned(128)));

struct {
    struct pair early, late;
} counters;

static void (*generated)(long *counter, long times);
static int dump = -1;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void open_dump(void)
{
    char path[32];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    dump = open(path, O_CREAT | O_TRUNC | O_RDWR, 0600);
    uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, (uint32_t)getpid()};
    write(dump, header, sizeof header);
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0) == MAP_FAILED)
        perror(path);
}

static void announce(const char name[16], const void *code, size_t size)
{
    if (dump >= 0) {
        uint64_t load[7] = {(56 + 16 + size) << 32, now(),           0,
                            (uintptr_t)code,        (uintptr_t)code, size};
        write(dump, load, sizeof load);
        write(dump, name, 16);
        write(dump, code, size);
        return;
    }
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx generated bump\n", (unsigned long)code, size);
    fclose(map);
}

static void generate(void *page, uint32_t displacement, const char name[16])
{
    /* again: lock incq displacement(%rdi); dec %rsi; jnz again; ret */
    uint8_t code[] = {0xf0, 0x48, 0xff, 0x87, 0, 0, 0, 0, 0x48, 0xff, 0xce, 0x75, 0xf3, 0xc3};
    memcpy(code + 4, &displacement, 4);
    memcpy(page, code, sizeof code);
    memcpy(&generated, &page, sizeof page);
    announce(name, page, sizeof code);
}

static void *work(void *counter)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0, turn = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && turn++ % 2 == (counter == &counters.early.left))
            CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    for (uint64_t end = now() + 300000000; now() < end;)
        generated(counter, 10000);
    return NULL;
}

static void run_both(void)
{
    pthread_t left, right;
    pthread_create(&left, NULL, work, &counters.early.left);
    pthread_create(&right, NULL, work, &counters.early.right);
    pthread_join(left, NULL);
    pthread_join(right, NULL);
}

int main(int count, char **words)
{
    if (count > 1 && strcmp(words[1], "dump") == 0)
        open_dump();
    printf("%d\n", getpid());
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    generate(page, 0, (char[16]){"bump_early"});
    run_both();
    usleep(200000);
    generate(page, sizeof(struct pair), (char[16]){"bump_late"});
    run_both();
    return 0;
}
