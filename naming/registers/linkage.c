#include "naming/registers/linkage.h"

#include <gelf.h>
#include <limits.h>

#include "base/hash.h"
#include "base/search.h"
#include "decoder/registers.h"
#include "symbols/binary/offset_table.h"

enum {
    MAX_STUB_LENGTH = 5 /* instructions */
};

/* Both lists are sorted by key: a slot's address, or the hash of an exported name. */
struct link {
    uint64_t key;
    struct link_target target;
};

typedef VEC(struct link) link_list;
typedef SPAN(struct link) link_span;

struct linkage {
    link_span slots, exports;
    uint64_t table_start, table_end;
};

struct elf_section {
    GElf_Shdr header;
    Elf_Data *data;
};

static bool read_section(Elf_Scn *handle, struct elf_section *section)
{
    return handle && gelf_getshdr(handle, &section->header) &&
           (section->data = elf_getdata(handle, NULL));
}

static bool read_symbol(Elf *elf, const struct elf_section *symbols, size_t index,
                        struct link_target *target)
{
    GElf_Sym symbol;
    if (index > INT_MAX || !gelf_getsym(symbols->data, (int)index, &symbol))
        return false;
    target->address = symbol.st_shndx != SHN_UNDEF ? symbol.st_value : 0;
    target->name = elf_strptr(elf, symbols->header.sh_link, symbol.st_name);
    return true;
}

static bool is_in_table(const struct linkage *linkage, uint64_t address)
{
    return address >= linkage->table_start && address < linkage->table_end;
}

static void read_slots(struct module *module, Elf *elf, const struct elf_section *relocations,
                       link_list *slots)
{
    struct elf_section symbols;
    GElf_Rela entry;
    if (!read_section(elf_getscn(elf, relocations->header.sh_link), &symbols))
        return;
    for (int i = 0; i < INT_MAX && gelf_getrela(relocations->data, i, &entry); i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info);
        struct link link = {.key = entry.r_offset};
        if (!is_in_table(module->linkage, link.key))
            continue;
        if (type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE)
            link.target.address = (uint64_t)entry.r_addend;
        else if ((type != R_X86_64_GLOB_DAT && type != R_X86_64_JUMP_SLOT &&
                  type != R_AARCH64_GLOB_DAT && type != R_AARCH64_JUMP_SLOT) ||
                 !read_symbol(elf, &symbols, GELF_R_SYM(entry.r_info), &link.target))
            continue;
        STORE_PUSH(module->store, slots, link);
    }
}

static int by_key(const void *left, const void *right)
{
    const struct link *a = left, *b = right;
    return a->key != b->key ? compare_u64(a->key, b->key)
                            : compare_u64(a->target.address, b->target.address);
}

static const struct linkage *linkage_of(struct module *module)
{
    if (module->linkage || !(module->linkage = STORE_NEW(module->store, struct linkage)))
        return module->linkage;
    link_list slots = {0}, exports = {0};
    Elf *elf = binary_elf(module->binary);
    offset_table_bounds(elf, &module->linkage->table_start, &module->linkage->table_end);
    for (Elf_Scn *at = NULL; elf && (at = elf_nextscn(elf, at));) {
        struct elf_section section;
        struct link_target target;
        if (!gelf_getshdr(at, &section.header) || !(section.header.sh_flags & SHF_ALLOC))
            continue;
        if (section.header.sh_type == SHT_RELA && read_section(at, &section))
            read_slots(module, elf, &section, &slots);
        if (section.header.sh_type == SHT_DYNSYM && read_section(at, &section))
            for (size_t i = 0; read_symbol(elf, &section, i, &target); i++)
                if (target.address && target.name)
                    STORE_PUSH(module->store, &exports,
                               (struct link){hash_string(target.name), target});
    }
    VEC_SORT(&slots, by_key);
    VEC_SORT(&exports, by_key);
    STORE_KEEP(module->store, &module->linkage->slots, &slots);
    STORE_KEEP(module->store, &module->linkage->exports, &exports);
    return module->linkage;
}

static const struct link *find(const link_span *links, uint64_t key, size_t skip)
{
    size_t low = 0;
    SEARCH_PAST(low, links->count, links->items[low].key < key);
    low += skip;
    return low < links->count && links->items[low].key == key ? &links->items[low] : NULL;
}

bool linkage_slot(struct module *module, uint64_t slot, struct link_target *target)
{
    const struct linkage *linkage = linkage_of(module);
    if (!linkage || !is_in_table(linkage, slot))
        return false;
    const struct link *link = find(&linkage->slots, slot, 0);
    if (link) {
        *target = link->target;
        return true;
    }
    /* With static linking or packed relocations, the file holds the address itself. */
    size_t size;
    const uint8_t *bytes = binary_bytes(module->binary, slot, &size);
    *target =
        (struct link_target){.address = bytes && size >= sizeof(uint64_t) ? load_u64(bytes) : 0};
    return target->address != 0;
}

size_t linkage_exports(struct module *module, const char *name, uint64_t *addresses,
                       size_t capacity)
{
    const struct linkage *linkage = linkage_of(module);
    const struct link *link;
    size_t count = 0;
    while (linkage && count < capacity &&
           (link = find(&linkage->exports, hash_string(name), count)))
        addresses[count++] = link->target.address;
    return count;
}

static bool decode(struct module *module, uint64_t pc, struct insn *insn)
{
    size_t size;
    const uint8_t *code = binary_bytes(module->binary, pc, &size);
    return code && insn_decode(binary_arch(module->binary), code, size, pc, insn);
}

/* A stub does nothing but load a slot and jump there; on AArch64 it first finds the slot's page. */
static bool follow_stub(struct module *module, uint64_t pc, struct link_target *target)
{
    uint64_t slot = 0;
    struct known_registers known = {0};
    struct insn insn;
    for (unsigned i = 0; i < MAX_STUB_LENGTH && decode(module, pc, &insn); i++, pc += insn.length) {
        if (insn.access_count && (slot || !known_address(&known, &insn.accesses[0], &slot)))
            return false;
        known_execute(&known, &insn);
        if (!slot && (insn.written & ~known.mask))
            return false;
        if (insn.flow != FLOW_NEXT)
            return insn.flow == FLOW_JUMP && insn.indirect && linkage_slot(module, slot, target);
    }
    return false;
}

bool linkage_branch_target(struct module *module, uint64_t pc, struct link_target *target)
{
    struct insn insn;
    if (!decode(module, pc, &insn) ||
        (insn.flow != FLOW_CALL && insn.flow != FLOW_JUMP && insn.flow != FLOW_CONDITIONAL))
        return false;
    if (!insn.indirect) {
        if (!follow_stub(module, insn.target, target))
            *target = (struct link_target){.address = insn.target};
        return true;
    }
    uint64_t slot;
    for (unsigned i = 0; i < insn.access_count; i++)
        if (known_address(&(struct known_registers){0}, &insn.accesses[i], &slot))
            return linkage_slot(module, slot, target);
    return false;
}
