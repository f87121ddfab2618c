// Each way into and out of a function, for the call tree. Tracing starts inside `inner`.
#include <csetjmp>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noipa))

static volatile int sink;
static jmp_buf escape;

FUNCTION void leaf()
{
    sink = 1;
}

FUNCTION void inner()
{
#ifdef __x86_64__
    __asm__ volatile("int3");
#endif
    leaf();
    sink = 2;
}

FUNCTION void outer()
{
    inner();
    sink = 3;
}

FUNCTION void hands_on()
{
    leaf();
}

FUNCTION void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    sink = depth;
}

FUNCTION void asks_kernel()
{
    sink = getppid();
}

FUNCTION void jumps_out()
{
    longjmp(escape, 1);
}

FUNCTION void sets_jump()
{
    if (!setjmp(escape))
        jumps_out();
    leaf();
    sink = 4;
}

FUNCTION void throws()
{
    throw 1;
}

FUNCTION void catches()
{
    try {
        throws();
    } catch (int) {
        leaf();
    }
    sink = 5;
}

int main()
{
    catches(); // the first exception loads the unwinder's tables
    outer();
    hands_on();
    descend(3);
    asks_kernel();
    sets_jump();
    catches();
    for (int i = 0; i < 2500; i++)
        leaf();
    _exit(0);
}
