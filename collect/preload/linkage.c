#include "linkage.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fitness.h"

#define HOOK_NAME(name) #name,
static const char *const names[HOOK_COUNT] = {C_HOOKS(HOOK_NAME) NEW_HOOKS(HOOK_NAME)
                                                  DELETE_HOOKS(HOOK_NAME) "clock_gettime"};

enum {
    HIDDEN_VERSION = 0x8000,
    GNU_HASH_HEADER = 4, /* words: buckets, first symbol, words of the filter, its shift */
};

struct hook_targets linkage;

typedef ElfW(Sym) elf_symbol;

struct loaded_object {
    struct dl_phdr_info info;
    elf_symbol *symbols;
    const char *strings;
    const uint16_t *versions;
    const uint32_t *gnu_hash, *hash;
};

struct linkage_search {
    struct loaded_object self; /* once it has been passed */
    bool program_has_malloc, replaces_operators;
    void *next[HOOK_COUNT];
};

static struct loaded_object read_object(const struct dl_phdr_info *info)
{
    struct loaded_object object = {.info = {.dlpi_addr = info->dlpi_addr,
                                            .dlpi_name = info->dlpi_name,
                                            .dlpi_phdr = info->dlpi_phdr,
                                            .dlpi_phnum = info->dlpi_phnum}};
    const ElfW(Dyn) *entry = NULL;
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these in some objects and not in others. */
        uintptr_t value = entry->d_un.d_ptr;
        void *table = (void *)(value < info->dlpi_addr ? value + info->dlpi_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            object.symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            object.strings = table;
        else if (entry->d_tag == DT_VERSYM)
            object.versions = table;
        else if (entry->d_tag == DT_GNU_HASH)
            object.gnu_hash = table;
        else if (entry->d_tag == DT_HASH)
            object.hash = table;
    }
    return object;
}

/* Narrows the symbols down to those from `*first` up to the result. */
static uint32_t candidates(const struct loaded_object *object, const char *name, uint32_t *first)
{
    const uint32_t *table = object->gnu_hash;
    *first = 0;
    if (!table)
        return object->hash ? object->hash[1] : 0;
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    const uint32_t *buckets = table + GNU_HASH_HEADER + table[2] * (sizeof(uintptr_t) / 4);
    uint32_t last = *first = table[0] ? buckets[hash % table[0]] : 0;
    while (last && !(buckets[table[0] + last - table[1]] & 1))
        last++;
    return last ? last + 1 : 0;
}

/* The default version, or else an old one: glibc's debugging malloc has only those. */
static elf_symbol *find_symbol(const struct loaded_object *object, const char *name)
{
    elf_symbol *found = NULL;
    uint32_t index, end = candidates(object, name, &index);
    for (; index < end; index++) {
        elf_symbol *symbol = &object->symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && strcmp(object->strings + symbol->st_name, name) == 0 &&
            (!found || !object->versions || !(object->versions[index] & HIDDEN_VERSION)))
            found = symbol;
    }
    return found;
}

static void *function_at(const struct loaded_object *object, const elf_symbol *symbol)
{
    void *address = (void *)(object->info.dlpi_addr + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
        return address;
    return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
}

static bool is_self(const struct loaded_object *object)
{
    const elf_symbol *symbol = find_symbol(object, "malloc");
    for (size_t i = 0; symbol && i < object->info.dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->info.dlpi_phdr[i];
        if ((uintptr_t)&linkage - object->info.dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

static bool is_standard_library(const char *path)
{
    return strstr(path, "/libstdc++.so") || strstr(path, "/libc++.so") ||
           strstr(path, "/libc++abi.so");
}

/* What comes before the tracker, as the program itself does, hides the tracker in turn. */
static void note_replacements(struct linkage_search *search, const struct loaded_object *object)
{
    search->program_has_malloc |= find_symbol(object, "malloc") || find_symbol(object, "free");
    for (size_t hook = HOOK__Znwm; hook < HOOK_clock_gettime; hook++)
        search->replaces_operators |= find_symbol(object, names[hook]) != NULL;
}

/* Objects come in the order in which the loader searches them. */
static int search_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct linkage_search *search = context;
    struct loaded_object object = read_object(info);
    if (!search->self.symbols) {
        if (is_self(&object))
            search->self = object;
        else
            note_replacements(search, &object);
        return 0;
    }
    linkage.has_sanitizer |= is_sanitizer_library(info->dlpi_name);
    bool is_libc = find_symbol(&object, "__libc_start_main");
    bool is_standard = is_standard_library(info->dlpi_name) && !search->program_has_malloc;
    for (size_t hook = 0; hook < HOOK_COUNT; hook++) {
        const elf_symbol *symbol = find_symbol(&object, names[hook]);
        if (symbol && is_libc)
            linkage.in_libc[hook] = function_at(&object, symbol);
        if (symbol && !search->next[hook]) {
            search->next[hook] = function_at(&object, symbol);
            linkage.standard_size[hook] = is_standard ? symbol->st_size : 0;
            search->replaces_operators |=
                hook >= HOOK__Znwm && hook < HOOK_clock_gettime && !is_standard;
        }
    }
    return 0;
}

static bool protect_symbols(const struct loaded_object *self, int extra)
{
    for (size_t i = 0; i < self->info.dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &self->info.dlpi_phdr[i];
        uintptr_t start = self->info.dlpi_addr + segment->p_vaddr;
        uintptr_t page = start & ~(getauxval(AT_PAGESZ) - 1);
        int usual = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
                    (segment->p_flags & PF_W ? PROT_WRITE : 0);
        if (segment->p_type == PT_LOAD && (uintptr_t)self->symbols - start < segment->p_memsz)
            return syscall(SYS_mprotect, page, start + segment->p_memsz - page, usual | extra) == 0;
    }
    return false;
}

/*
 * Takes the names off the hooks that hide nothing. Above all, where the program has no
 * operator new, a plug-in that is loaded later must find its own, or that of its C++ library.
 */
static void withdraw_idle_hooks(const struct linkage_search *search)
{
    if (!protect_symbols(&search->self, PROT_WRITE))
        return;
    for (size_t hook = 0; hook < HOOK_COUNT; hook++) {
        elf_symbol *own = find_symbol(&search->self, names[hook]);
        if (own && !search->next[hook])
            own->st_name = 0;
    }
    protect_symbols(&search->self, 0);
}

/*
 * The first search sees only what was loaded at the start, since dlopen begins by allocating. A
 * later one serves a hook that should have been withdrawn, where the system forbade that.
 */
__attribute__((cold)) void *linkage_find(enum hook hook)
{
    int saved = errno;
    struct linkage_search search = {0};
    dl_iterate_phdr(search_object, &search);
    linkage.own_path = search.self.info.dlpi_name;
    if (!linkage.is_known)
        linkage.operators_are_standard = search.next[HOOK__Znwm] && !search.replaces_operators;
    for (size_t i = 0; !linkage.is_known && i < HOOK_COUNT; i++)
        linkage.next[i] = search.next[i];
    if (!atomic_exchange(&linkage.is_known, true))
        withdraw_idle_hooks(&search);
    errno = saved;
    return search.next[hook];
}

bool linkage_is_in_standard_new(uintptr_t address)
{
    for (size_t hook = HOOK__Znwm; hook < HOOK__ZdlPv; hook++)
        if (address - (uintptr_t)linkage.next[hook] < linkage.standard_size[hook])
            return true;
    return false;
}
