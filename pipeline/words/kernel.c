#include "pipeline/words/kernel.h"

#include "base/short_name.h"
#include "base/text.h"

enum {
    LONGEST_NAME = 32,
};

/* What in a program makes its threads meet on some of the kernel's data. */
struct kernel_cure {
    const char *signs; /* any of these words, in the name of the data or of the function */
    const char *what, *how;
};

/* The first that fits is taken. */
static const struct kernel_cure cures[] = {
    {"futex", "sleep on the same locks", "hold them for less time, or shard what they guard"},
    {"eventpoll epitem epoll ep", "wait on one epoll descriptor", "give each thread its own"},
    {"pipe eventfd", "use one pipe or eventfd",
     "send batches, or give each pair of threads its own"},
    {"sock socket sk skb tcp udp unix inet", "use one socket or one connection's two ends",
     "give each thread its own (SO_REUSEPORT), or send and receive in batches"},
    {"fdtable fd", "open and close descriptors in one table",
     "keep descriptors open, and reuse them"},
    {"fdget fdput fget fput", "use one file descriptor",
     "make fewer and larger calls, or open() the file in each thread if they need no common "
     "offset"},
    {"dentry lockref dput mount vfsmount mnt", "look up the same paths",
     "keep the files open, or use openat() from a folder that is near them"},
    {"inode filemap shmem xa xas xarray atime", "use the same part of one file",
     "make fewer and larger calls, map the file, or give each thread a file of its own"},
    {"mm vm vma mmap pte pmd maple mas tlb fault", "map, unmap or first touch memory",
     "reuse memory instead of returning it, or touch it before the threads start"},
    {"folio page zone lruvec memcg kmem slab", "make the kernel share or allocate the same pages",
     "reuse memory and buffers, and make fewer and larger calls"},
    {"rq runqueues sched wake ttwu", "wake each other up",
     "hand over more work at a time, or run no more threads than CPUs"},
    {"sighand signal sigprocmask", "use the process's signal state",
     "send fewer signals, and set signal masks once"},
};

static const struct kernel_cure *cure_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(cures); i++)
        if (text_has_word(name, cures[i].signs))
            return &cures[i];
    return NULL;
}

/* As words in a function's name, "file" and "files" say nothing of what is shared. */
static const struct kernel_cure *cure_by_type(const char *type)
{
    return cure_by_name(text_compare(type, "struct file") == 0           ? "fput"
                        : text_compare(type, "struct files_struct") == 0 ? "fdtable"
                                                                         : type);
}

static const struct kernel_cure *cure_by_code(const struct access *access)
{
    const struct kernel_cure *cure = cure_by_name(access->code->symbol);
    const struct call_chain *chain = access->chains.count ? access->chains.items : NULL;
    for (size_t i = 0; !cure && chain && i < chain->callers.count; i++)
        cure = chain->callers.items[i]->is_kernel ? cure_by_name(chain->callers.items[i]->symbol)
                                                  : NULL;
    return cure;
}

/* The data says most; but of a page, only the code says what it is used for. */
static const struct kernel_cure *cure_for(const struct finding *finding)
{
    static const struct kernel_cure any = {NULL, "meet on the kernel's data",
                                           "make fewer and larger calls, or give each thread its "
                                           "own of what the calls work on"};
    const struct data_name *data = finding->fields.items->example->data;
    const struct kernel_cure *pages = cure_by_name("page"), *best = cure_by_type(data->type);
    if (!best && data->kind == OBJECT_GLOBAL)
        best = cure_by_name(data->object);
    VEC_EACH (field, &finding->fields) {
        const struct kernel_cure *cure =
            best && best != pages ? NULL : cure_by_code(field->example);
        best = cure ? cure : best;
    }
    return best ? best : &any;
}

static const struct code_name *user_caller(const struct access *access)
{
    for (size_t i = 0; access->chains.count && i < access->chains.items->callers.count; i++) {
        const struct code_name *caller = access->chains.items->callers.items[i];
        if (!caller->is_kernel && !caller->is_library && code_label(caller))
            return caller;
    }
    return NULL;
}

bool word_kernel_advice(const struct finding *finding, struct buffer *summary, struct buffer *notes)
{
    if (!finding->in_kernel || !finding->fields.count || finding->verdict == VERDICT_UNCLEAR)
        return false;
    const struct access *access = finding->fields.items->example;
    const struct kernel_cure *cure = cure_for(finding);
    const struct code_name *caller = user_caller(access);
    buffer_puts(summary, caller ? "Threads in " : "The threads");
    if (caller)
        name_shorten(summary, code_label(caller), LONGEST_NAME);
    if (caller && caller->source) {
        buffer_puts(summary, " at ");
        name_shorten(summary, caller->source, LONGEST_NAME);
    }
    buffer_printf(summary, " %s: %s.", cure->what, cure->how);
    if (finding->verdict != VERDICT_TRUE_SHARING)
        buffer_puts(notes, "The layout is the kernel's, so no padding of yours can help.");
    if (!access->code->source)
        buffer_printf(notes,
                      "%sFor the names of fields, install the kernel's debug package or "
                      "give --vmlinux.",
                      notes->size ? " " : "");
    return true;
}
