/* A kernel of a few x86-64 functions. Each label stands where a tick would land. */
struct file {
    long f_count;
    long f_pos;
};

struct statistics {
    long sent, received;
};

struct statistics net_statistics __attribute__((aligned(64)));
struct statistics cpu_statistics __attribute__((section(".data..percpu"), aligned(64)));
unsigned long __per_cpu_offset[] = {0xffff888000100000, 0xffff888000200000, 0xffff888000300000,
                                    0xffff888000400000};

void fput(struct file *file)
{
    __asm__ volatile("lock decq %0\n.Lin_fput:" : "+m"(file->f_count));
}

/* Its operand holds the variable's whole address, which KASLR changes. */
void count_packet(long way)
{
    __asm__ volatile("lock incq net_statistics(,%0,8)\n.Lin_count_packet:" : : "D"(way) : "memory");
}

void count_here(void)
{
    __asm__ volatile("incq %%gs:cpu_statistics(%%rip)\n.Lin_count_here:" : : : "memory");
}

void count_there(long offset)
{
    __asm__ volatile("lock incq cpu_statistics+8(%0)\n.Lin_count_there:"
                     :
                     : "D"(offset)
                     : "memory");
}

void wake_up(struct file *file)
{
    __asm__ volatile("sti\nlock decq %0\n.Lin_wake_up:" : "+m"(file->f_count));
}

/* As booted, it leaves the file alone. */
void alternative(struct file *file)
{
#ifdef BOOTED
    __asm__ volatile(".byte 0x0f, 0x1f, 0x40, 0\n.Lin_alternative:" : : "D"(file));
#else
    __asm__ volatile("1: lock decq %0\n.Lin_alternative:\n"
                     ".pushsection .altinstructions, \"a\"\n"
                     ".long 1b - ., 0, 0\n.byte 4, 0\n.popsection"
                     : "+m"(file->f_count));
#endif
}

/* The boot puts the table's address in place of a stand-in. */
void look_up(void)
{
    __asm__ volatile("movabs $0x0123456789abcdef, %%rdi\n1: lock incq (%%rdi)\n.Lin_look_up:\n"
                     ".pushsection runtime_ptr_table, \"a\"\n.long 1b - 8 - .\n.popsection"
                     :
                     :
                     : "rdi", "memory");
}
