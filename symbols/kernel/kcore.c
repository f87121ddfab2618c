#include "symbols/kernel/kcore.h"

#include <gelf.h>
#include <unistd.h>

#include "base/files.h"

enum {
    MOST_SEGMENTS = 1024,
};

bool kcore_open(struct kcore *kcore, const char *path)
{
    *kcore = (struct kcore){.fd = file_open_regular(path)};
    if (kcore->fd < 0)
        return true;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(kcore->fd, ELF_C_READ, NULL);
    bool ok = true;
    GElf_Phdr header;
    for (int i = 0; ok && elf && i < MOST_SEGMENTS && gelf_getphdr(elf, i, &header); i++)
        ok = header.p_type != PT_LOAD || VEC_PUSH(&kcore->segments, header);
    elf_end(elf);
    if (!kcore->segments.count)
        close(kcore->fd);
    return ok;
}

void kcore_close(struct kcore *kcore)
{
    if (kcore->segments.count)
        close(kcore->fd);
    VEC_FREE(&kcore->segments);
}

size_t kcore_read(const struct kcore *kcore, uint64_t address, void *bytes, size_t size)
{
    VEC_EACH (segment, &kcore->segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (offset >= segment->p_filesz)
            continue;
        struct error ignored;
        size = (size_t)min_u64(size, segment->p_filesz - offset);
        return file_read_at(kcore->fd, "", segment->p_offset + offset, bytes, size, &ignored) ? size
                                                                                              : 0;
    }
    return 0;
}
