/* Linked into a program that has no int3 of its own, it makes step_pt begin just before main. */
__attribute__((constructor)) static void stop_at_start(void)
{
    __asm__ volatile("int3");
}
