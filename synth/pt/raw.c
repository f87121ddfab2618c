#include "synth/pt/raw.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "decoder/pt/segment.h"
#include "symbols/binary/elf_file.h"

enum {
    RAW_TID = 1,
    BUFFER_SIZE = 256 * 1024, /* `dump` holds one buffer at a time */
    PAGE_SIZE_X86 = 4096,
};

struct raw_loader {
    struct perf_file *file;
    struct arena *arena;
    given_code_list *code;
    struct error *error;
};

/* Cuts ":WORD" off a name and gives the word, if that starts with a digit and no file is so named.
 */
static char *cut_suffix(char *name)
{
    char *colon = strrchr(name, ':');
    if (!colon || colon[1] < '0' || colon[1] > '9' || access(name, F_OK) == 0)
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static bool read_number(struct raw_loader *loader, const char *argument, const char *text,
                        uint64_t *number)
{
    return text_to_u64(text, number) ||
           FAIL(loader->error, ERROR_USAGE, "%s: '%s' is no number; write it as in 0x401000",
                argument, text);
}

static bool add_code(struct raw_loader *loader, const char *argument, struct given_code code)
{
    if (code.start + (code.size - 1) < code.start)
        return FAIL(loader->error, ERROR_USAGE,
                    "%s: ends beyond the last address; give a lower base", argument);
    if (!VEC_RESERVE(loader->code, loader->code->count + 1))
        return FAIL_MEMORY(loader->error);
    code.fd = fcntl(code.fd, F_DUPFD_CLOEXEC, 0);
    return code.fd < 0 ? FAIL_ERRNO(loader->error, "%s: cannot open", argument)
                       : VEC_PUSH(loader->code, code);
}

/* `*fd` is the caller's to close, unless it is -1. */
static bool open_code(struct raw_loader *loader, const char *path, int *fd, uint64_t *size)
{
    struct stat status;
    if (access(path, R_OK) != 0)
        return FAIL_ERRNO(loader->error, "%s: cannot open", path);
    *fd = file_open_regular(path);
    if (*fd < 0 || fstat(*fd, &status) != 0)
        return FAIL(loader->error, ERROR_INPUT, "%s: the code has to be in a regular file", path);
    *size = (uint64_t)status.st_size;
    return true;
}

static bool add_raw_file(struct raw_loader *loader, const char *argument)
{
    char *path = arena_strdup(loader->arena, argument);
    if (!path)
        return FAIL_MEMORY(loader->error);
    const char *base = cut_suffix(path);
    if (!base)
        return FAIL(loader->error, ERROR_USAGE,
                    "--raw %s: say where the code was, as in --raw FILE:0x401000", argument);
    char *from = cut_suffix(path), *to = from ? strchr(from, '-') : NULL;
    if (to)
        *to++ = '\0';
    struct given_code code = {.fd = -1};
    uint64_t end = UINT64_MAX, size;
    bool ok = read_number(loader, argument, base, &code.start) &&
              (!from || read_number(loader, argument, from, &code.file_offset)) &&
              (!to || read_number(loader, argument, to, &end)) &&
              open_code(loader, path, &code.fd, &size) &&
              (code.file_offset < min_u64(end, size) ||
               FAIL(loader->error, ERROR_INPUT, "%s: holds no bytes; the file has %" PRIu64,
                    argument, size));
    code.size = ok ? min_u64(end, size) - code.file_offset : 0;
    ok = ok && add_code(loader, argument, code);
    if (code.fd >= 0)
        close(code.fd);
    return ok;
}

/* The mapping only names things: the code is read from the file as given. */
static bool add_mapping(struct raw_loader *loader, const char *path, const GElf_Phdr *segment,
                        uint64_t start)
{
    uint64_t slack = min_u64(start % PAGE_SIZE_X86, segment->p_offset);
    struct sideband_record record = {
        .type = RECORD_MMAP,
        .pid = RAW_TID,
        .tid = RAW_TID,
        .cpu = UNKNOWN_ID,
        .mmap = {.start = start - slack,
                 .length = segment->p_filesz + slack,
                 .file_offset = segment->p_offset - slack,
                 .protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                               (segment->p_flags & PF_X ? PROT_EXEC : 0),
                 .flags = MAP_PRIVATE,
                 .path = path}};
    return start >> 63 || VEC_PUSH(&loader->file->sideband, record) || FAIL_MEMORY(loader->error);
}

static bool is_loaded(Elf *elf, size_t index, GElf_Phdr *segment)
{
    return gelf_getphdr(elf, (int)index, segment) && segment->p_type == PT_LOAD &&
           segment->p_filesz;
}

/* `base`, unless 0, is where the lowest segment was. */
static bool add_segments(struct raw_loader *loader, const char *path, const struct elf_file *file,
                         uint64_t base)
{
    Elf *elf = elf_file_begin(file);
    size_t count = 0;
    uint64_t lowest = UINT64_MAX;
    GElf_Phdr segment;
    if (elf && elf_getphdrnum(elf, &count) != 0)
        count = 0;
    for (size_t i = 0; i < count; i++)
        if (is_loaded(elf, i, &segment))
            lowest = min_u64(lowest, segment.p_vaddr);
    bool ok = lowest != UINT64_MAX ||
              FAIL(loader->error, ERROR_INPUT,
                   "%s: has nothing to load; give the linked program or library", path);
    for (size_t i = 0; ok && i < count; i++) {
        if (!is_loaded(elf, i, &segment))
            continue;
        uint64_t start = segment.p_vaddr + (base ? base - lowest : 0);
        ok = add_code(loader, path,
                      (struct given_code){start, segment.p_filesz, file->fd, segment.p_offset}) &&
             add_mapping(loader, path, &segment, start);
    }
    elf_end(elf);
    return ok;
}

static bool add_elf_file(struct raw_loader *loader, const char *argument)
{
    char *name = arena_strdup(loader->arena, argument);
    if (!name)
        return FAIL_MEMORY(loader->error);
    const char *base_text = cut_suffix(name);
    uint64_t base = 0, size;
    int fd = -1;
    bool ok = (!base_text || read_number(loader, argument, base_text, &base)) &&
              open_code(loader, name, &fd, &size);
    struct elf_file *file = fd >= 0 ? elf_file_from_fd(fd) : NULL;
    char *real = realpath(name, NULL);
    const char *path = arena_strdup(loader->arena, real ? real : name);
    ok = ok && (path || FAIL_MEMORY(loader->error)) &&
         (file || FAIL(loader->error, ERROR_INPUT,
                       "%s: not an ELF file; give bare code with --raw FILE:BASE", name)) &&
         (file->arch == ARCH_X86_64 || file->arch == ARCH_I386 ||
          FAIL(loader->error, ERROR_INPUT, "%s: not x86 code, so Intel PT has not traced it",
               name)) &&
         add_segments(loader, path, file, base);
    free(real);
    elf_file_close(file);
    return ok;
}

static bool set_cpu(struct raw_loader *loader, const char *text)
{
    static const uint64_t limits[] = {UINT16_MAX, UINT8_MAX, 15};
    uint64_t parts[COUNT_OF(limits)] = {0};
    char *rest = arena_strdup(loader->arena, text);
    size_t count = 0;
    while (rest && count < COUNT_OF(parts) && text_to_u64(strsep(&rest, "/"), &parts[count]) &&
           parts[count] <= limits[count])
        count++;
    size_t slashes = 0;
    for (const char *at = text; *at; at++)
        slashes += *at == '/';
    if (count < 2 || count != slashes + 1)
        return FAIL(loader->error, ERROR_USAGE,
                    "--pt-cpu: cannot use '%s'; give FAMILY/MODEL[/STEPPING], as in 6/94/3", text);
    loader->file->features.cpu_id =
        arena_printf(loader->arena, "GenuineIntel,%" PRIu64 ",%" PRIu64 ",%" PRIu64, parts[0],
                     parts[1], parts[2]);
    return loader->file->features.cpu_id || FAIL_MEMORY(loader->error);
}

/* Each buffer ends at the last PSB that fits, so that no packet is cut. */
static bool cut_buffers(struct raw_loader *loader, uint8_t *bytes)
{
    struct perf_file *file = loader->file;
    bool has_psb = false;
    for (uint64_t at = 0, size; at < file->size; at += size) {
        size_t read = size = min_u64(BUFFER_SIZE, file->size - at);
        if (!perf_file_read(file, 0, at, bytes, read, loader->error))
            return false;
        if (!at && starts_like_recording(bytes, read))
            return FAIL(loader->error, ERROR_USAGE,
                        "%s: a perf.data file, not a bare trace; leave out --raw-pt", file->path);
        for (size_t psb = ipt_find_psb(bytes, read); psb < read;) {
            struct ipt_header header;
            ipt_header_read(bytes + psb, read - psb, 0, &header);
            /* Nothing tells the TSC's frequency, so a tick is shown as a nanosecond. */
            if (header.tsc)
                file->time_conversion = (struct time_conversion){.valid = true, .multiplier = 1};
            has_psb = true;
            size = psb && at + read < file->size && read - psb > IPT_PSB_SIZE + 2 ? psb : size;
            psb += IPT_PSB_SIZE;
            psb += ipt_find_psb(bytes + psb, read - psb);
        }
        struct aux_buffer buffer = {
            .tid = RAW_TID, .cpu = UNKNOWN_ID, .position = at, .size = size, .offset = at};
        if (!VEC_PUSH(&file->aux_buffers, buffer))
            return FAIL_MEMORY(loader->error);
    }
    return has_psb || FAIL(loader->error, ERROR_INPUT,
                           "%s: has no PSB packet to start decoding at, so it is no Intel PT "
                           "trace, or too short a part of one",
                           file->path);
}

struct perf_file *raw_pt_open(const char *path, const char *name, const struct raw_pt *options,
                              struct arena *arena, given_code_list *code, struct error *error)
{
    struct raw_loader loader = {perf_file_open_bare(path, name, ARCH_X86_64, AUX_INTEL_PT, error),
                                arena, code, error};
    if (!loader.file)
        return NULL;
    struct sideband_record comm = {
        .type = RECORD_COMM, .pid = RAW_TID, .tid = RAW_TID, .cpu = UNKNOWN_ID, .comm = "trace"};
    uint8_t *bytes = malloc(BUFFER_SIZE);
    bool ok = ((bytes && VEC_PUSH(&loader.file->sideband, comm)) || FAIL_MEMORY(error)) &&
              (!options->cpu || set_cpu(&loader, options->cpu));
    VEC_EACH (argument, &options->elf_files)
        ok = ok && add_elf_file(&loader, *argument);
    VEC_EACH (argument, &options->raw_files)
        ok = ok && add_raw_file(&loader, *argument);
    ok = ok && cut_buffers(&loader, bytes);
    free(bytes);
    if (ok)
        return loader.file;
    perf_file_close(loader.file);
    return NULL;
}
