/* Preloaded, it has a process killed in the middle of writing its first file. */
#include <signal.h>
#include <sys/resource.h>

static void die(int number)
{
    (void)number;
    raise(SIGKILL);
}

__attribute__((constructor)) static void limit_files(void)
{
    signal(SIGXFSZ, die);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000});
}
