// Allocates in every way that --heap tracks, and prints what a reader of the log must then find:
// "NAME pid time address start size line", with a size of 0 where no block may be.
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <malloc.h>
#include <new>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

static unsigned long long now()
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

// The tracker's clock is good to well under a microsecond; this leaves it a wide margin.
static void linger()
{
    for (auto start = now(); now() - start < 50000;)
        ;
}

static void expect(const char *name, uintptr_t start, size_t size, int line)
{
    linger();
    dprintf(1, "%s %d %llu %lu %lu %zu %d\n", name, getpid(), now(), start + (size ? size - 1 : 0),
            start, size, line);
    linger();
}

static uintptr_t noted(const char *name, const void *block, size_t size, int line)
{
    expect(name, reinterpret_cast<uintptr_t>(block), size, line);
    return reinterpret_cast<uintptr_t>(block);
}

#define BLOCK(name, size, call) noted(name, call, size, __LINE__)
#define POINTER(address) reinterpret_cast<void *>(address)

struct alignas(128) Wide {
    char bytes[256];
};

static void c_forms()
{
    uintptr_t first = BLOCK("malloc", 2000, malloc(2000));
    BLOCK("calloc", 60, calloc(5, 12));
    free(POINTER(first));
    expect("freed", first + 1999, 0, 0);
    uintptr_t second = BLOCK("reused", 1990, malloc(1990));
    int line = __LINE__ + 1;
    uintptr_t grown = BLOCK("realloc", 5000, realloc(POINTER(second), 5000));
    volatile size_t absurd = SIZE_MAX / 4;
    if (!realloc(POINTER(grown), absurd))
        expect("realloc_failed", grown, 5000, line);
    BLOCK("aligned_alloc", 192, aligned_alloc(64, 192));
    BLOCK("memalign", 100, memalign(256, 100));
    void *block = nullptr;
    BLOCK("posix_memalign", 72, posix_memalign(&block, 64, 72) ? nullptr : block);
    BLOCK("across_regions", 65000, malloc(65000));
    uintptr_t large = BLOCK("large", 3000000, malloc(3000000));
    free(POINTER(large));
    expect("large_freed", large + 100000, 0, 0);
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    uintptr_t mapped = BLOCK("mmap", 1 << 20, mmap(nullptr, 1 << 20, PROT_READ, flags, -1, 0));
    munmap(POINTER(mapped), 1 << 20);
    expect("unmapped", mapped + 70000, 0, 0);
}

static void cxx_forms()
{
    uintptr_t array = BLOCK("new_array", 4000, new int[1000]);
    delete[] static_cast<int *>(POINTER(array));
    expect("deleted", array + 3999, 0, 0);
    BLOCK("new_aligned", sizeof(Wide), new Wide);
    BLOCK("new_nothrow", sizeof(long), new (std::nothrow) long);
    BLOCK("vector", 80,
          (new std::vector<std::vector<long>>(2, std::vector<long>(10)))->at(1).data());
    try {
        volatile size_t absurd = SIZE_MAX / 4;
        BLOCK("impossible", 1, new char[absurd]);
    } catch (const std::bad_alloc &) {
        BLOCK("after_throw", 8, new long);
    }
}

// One call site at one depth, told apart only by its callers.
__attribute__((noinline)) static void *through_helper()
{
    void *volatile block = malloc(24);
    return block;
}

static void churn()
{
    for (int i = 0; i < 20000; i++)
        free(through_helper());
    BLOCK("first_caller", 24, through_helper());
    BLOCK("second_caller", 24, through_helper());
}

static void forks(char *program)
{
    int line = __LINE__ + 1;
    uintptr_t kept = BLOCK("before_fork", 3000, malloc(3000));
    if (fork() == 0) {
        expect("inherited", kept, 3000, line);
        free(POINTER(kept));
        expect("freed_in_child", kept + 2999, 0, 0);
        BLOCK("in_child", 2990, malloc(2990));
        execl(program, program, "again", nullptr);
        _exit(1);
    }
    wait(nullptr);
    expect("still_in_parent", kept, 3000, line);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        // Daemons do this, and the tracker must not write to whatever takes its descriptor.
        BLOCK("after_exec", 33, malloc(33));
        for (int fd = 3; fd < 1024; fd++)
            close(fd);
        churn();
        BLOCK("before_kill", 44, malloc(44));
        raise(SIGKILL);
    }
    c_forms();
    cxx_forms();
    for (int round = 0; round < 2; round++) {
        std::thread one(churn), other(churn);
        one.join();
        other.join();
    }
    forks(argv[0]);
    _exit(0);
}
