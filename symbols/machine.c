#include <stdlib.h>

#include "base/text.h"
#include "symbols/binary/shelf.h"
#include "symbols/machine_private.h"
#include "symbols/moved_text.h"
#include "symbols/spaces/recycled.h"

enum {
    /* How many spans away from a binary's data its code is looked for. */
    FARTHEST_CODE = 256,
};

struct machine *machine_create(const struct perf_file *file, const struct symbol_paths *paths,
                               struct warnings *warnings, struct error *error)
{
    struct machine *machine = calloc(1, sizeof *machine);
    if (!machine) {
        error_set_memory(error);
        return NULL;
    }
    machine->file = file;
    machine->given_code = paths ? paths->given_code : NULL;
    heap_index_init(&machine->heap, file, &machine->spaces, warnings);
    bool ok =
        binaries_init(&machine->binaries, file, paths, warnings, error) &&
        spaces_build(&machine->spaces, file, &machine->binaries, warnings, error) &&
        captured_code_load(&machine->captured_code, file, warnings, error) &&
        runtime_names_load(&machine->runtime_names, file, &machine->jit_names, warnings, error) &&
        jit_names_load(&machine->jit_names, file, paths, warnings, error) &&
        inner_ids_load(&machine->inner_ids, file, warnings, error) &&
        tasks_build(&machine->tasks, file, error) &&
        kernel_init(&machine->kernel, file, &machine->spaces, machine->binaries.locator, warnings,
                    error);
    if (ok && machine->binaries.shelf)
        machine->kernel.kallsyms = &machine->binaries.shelf->kallsyms;
    if (ok)
        return machine;
    machine_destroy(machine);
    return NULL;
}

void machine_destroy(struct machine *machine)
{
    if (!machine)
        return;
    VEC_FREE(&machine->inner_ids);
    runtime_names_free(machine->runtime_names);
    jit_names_free(&machine->jit_names);
    captured_code_free(&machine->captured_code);
    heap_index_free(&machine->heap);
    kernel_free(&machine->kernel);
    tasks_free(&machine->tasks);
    spaces_free(&machine->spaces);
    binaries_free(&machine->binaries);
    free(machine);
}

struct shelf *machine_shelf(const struct machine *machine)
{
    return machine->binaries.shelf;
}

enum arch machine_arch(const struct machine *machine)
{
    return machine->file->features.arch;
}

bool machine_is_kernel_address(const struct machine *machine, uint64_t address)
{
    return address >= machine->spaces.kernel_start;
}

void machine_span(const struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                  struct memory_span *span)
{
    spaces_span(&machine->spaces, pid, time, address, span);
}

const struct mapping *machine_mapping(const struct machine *machine, uint32_t pid, uint64_t time,
                                      uint64_t address)
{
    struct memory_span span;
    machine_span(machine, pid, time, address, &span);
    return span.mapping;
}

const char *mapping_name(const struct mapping *mapping)
{
    /* The kernel's record adds the symbol that it starts at: "[kernel.kallsyms]_text". */
    return text_starts_with(mapping->path, "[kernel.kallsyms]") ? "[kernel]"
                                                                : text_base_name(mapping->path);
}

bool machine_is_recycled(const struct machine *machine, uint32_t pid, uint64_t time,
                         uint64_t address)
{
    const struct space *space = spaces_find(&machine->spaces, pid, time);
    return space && space_is_recycled(space, address);
}

struct thread_info machine_thread(const struct machine *machine, uint32_t tid, uint64_t time)
{
    struct thread_info thread = tasks_thread(&machine->tasks, tid, time);
    const struct inner_id *inner = inner_ids_find(&machine->inner_ids, tid, time);
    if (inner) {
        thread.inner_pid = inner->inner_pid;
        thread.inner_tid = inner->inner_tid;
    }
    return thread;
}

bool machine_has_other_threads(const struct machine *machine, uint32_t pid, uint32_t tid)
{
    return tasks_have_others(&machine->tasks, pid, tid);
}

bool machine_task_on_cpu(const struct machine *machine, uint32_t cpu, uint64_t time,
                         struct switch_record *task, uint64_t *until)
{
    return tasks_on_cpu(&machine->tasks, cpu, time, task, until);
}

/* The next mapping of code below or above `span`, unless another file's mapping comes first. */
static const struct mapping *neighbouring_code(const struct machine *machine, uint32_t pid,
                                               uint64_t time, struct memory_span span, bool above)
{
    const struct binary *binary = span.mapping ? span.mapping->binary : NULL;
    for (unsigned step = 0; step < FARTHEST_CODE; step++) {
        uint64_t address = above ? span.last_address + 1 : span.first_address - 1;
        if (machine_is_kernel_address(machine, address))
            break;
        machine_span(machine, pid, time, address, &span);
        if (!span.mapping || !span.mapping->binary)
            continue;
        if (binary && span.mapping->binary != binary)
            break;
        if (span.mapping->executable)
            return span.mapping;
        binary = span.mapping->binary;
    }
    return NULL;
}

/*
 * A file's pages may be mapped twice, its .bss has no file, and often only its code is recorded.
 * So data is placed by the mapping of the code that it lies beside.
 */
static bool image_of_span(const struct machine *machine, uint32_t pid, uint64_t time,
                          uint64_t address, const struct memory_span *span,
                          struct image_address *image)
{
    const struct mapping *mapping = span->mapping;
    if (mapping && mapping->binary) {
        binary_mark_needed(mapping->binary);
        if (mapping->executable)
            return binary_place(mapping, address, image);
    } else if (mapping &&
               (mapping->shared || mapping->executable || mapping->kind == MAPPING_STACK)) {
        /* None of these is a .bss, though V8 puts generated code beside a copy of its own. */
        return false;
    }
    if (binary_place(neighbouring_code(machine, pid, time, *span, false), address, image))
        return true;
    if (mapping && !mapping->binary)
        return false;
    return binary_place(neighbouring_code(machine, pid, time, *span, true), address, image) ||
           binary_place(mapping, address, image);
}

bool machine_image_address(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                           struct image_address *image)
{
    if (machine_is_kernel_address(machine, address))
        return kernel_image_address(&machine->kernel, address, image);
    struct memory_span span;
    machine_span(machine, pid, time, address, &span);
    return (span.mapping && moved_image_address(machine, pid, time, address, &span, image)) ||
           image_of_span(machine, pid, time, address, &span, image);
}

bool machine_binaries(struct machine *machine, uint32_t pid, uint64_t time, binary_list *list)
{
    struct table seen = TABLE_OF(const void *, const void *);
    bool ok = true;
    for (const struct space *space = spaces_find(&machine->spaces, pid, time); space;
         space = space->base)
        VEC_EACH (placed, &space->mappings) {
            struct binary *binary = placed->mapping.binary;
            bool added = false;
            if (binary && binary->is_program && placed->mapping.kind == MAPPING_FILE)
                ok = ok && table_insert(&seen, &binary, &added);
            if (added && binary_file(binary))
                ok = VEC_PUSH(list, binary);
        }
    table_free(&seen);
    return ok;
}

static size_t read_image_code(struct machine *machine, uint32_t pid, uint64_t time,
                              uint64_t address, bool is_moved, uint8_t *bytes, size_t size)
{
    struct memory_span span;
    machine_span(machine, pid, time, address, &span);
    struct image_address image;
    if (!span.mapping ||
        !(is_moved
              ? span.mapping->executable &&
                    moved_image_address(machine, pid, time, address, &span, &image)
              : span.mapping->binary && image_of_span(machine, pid, time, address, &span, &image)))
        return 0;
    size_t available;
    const uint8_t *code = binary_bytes(image.binary, image.address, &available);
    size = (size_t)min_u64(min_u64(size, available), span.last_address - address + 1);
    if (size)
        memcpy(bytes, code, size);
    return size;
}

size_t machine_read_code(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                         uint8_t *bytes, size_t size)
{
    if (machine->given_code)
        return given_code_read(machine->given_code, address, bytes, size);
    if (machine_is_kernel_address(machine, address))
        return kernel_read_code(&machine->kernel, time, address, bytes, size);
    size_t done = 0;
    for (size_t got = 1; got && done < size; done += got)
        got = read_image_code(machine, pid, time, address + done, false, bytes + done, size - done);
    if (!done)
        done = captured_code_read(&machine->captured_code, pid, time, address, bytes, size);
    return done ? done : read_image_code(machine, pid, time, address, true, bytes, size);
}

bool machine_kernel_function(struct machine *machine, uint64_t address,
                             struct kernel_function *function)
{
    return !machine->given_code && kernel_function_at(&machine->kernel, address, function);
}

uint64_t machine_cpu_offset(const struct machine *machine, uint32_t cpu)
{
    const struct kept_kernel *kept = &machine->kernel.kept;
    return cpu < kept->offset_of_cpu.count ? kept->offset_of_cpu.items[cpu] : 0;
}

bool machine_is_per_cpu(const struct machine *machine, uint64_t address)
{
    return kept_per_cpu_address(&machine->kernel.kept, &address);
}

static bool jit_symbol(const struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                       struct symbol *symbol)
{
    const struct jit_name *name = jit_names_find(&machine->jit_names, pid, time, address);
    if (name)
        *symbol = (struct symbol){name->name, name->start, name->size};
    return name != NULL;
}

bool machine_symbol(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                    struct symbol *symbol)
{
    if (machine_is_kernel_address(machine, address))
        return kernel_symbol(&machine->kernel, time, address, symbol);
    struct image_address image;
    if (!machine_image_address(machine, pid, time, address, &image) ||
        !binary_symbol(image.binary, image.address, symbol))
        return jit_symbol(machine, pid, time, address, symbol);
    symbol->start += address - image.address;
    return true;
}

bool machine_has_generated_code(const struct machine *machine)
{
    return machine->jit_names.entries.count || machine->captured_code.pages.count;
}

const struct runtime_object *machine_runtime_object(const struct machine *machine, uint32_t pid,
                                                    uint64_t time, uint64_t address)
{
    return runtime_object_at(machine->runtime_names, pid, time, address);
}

size_t machine_runtime_frames(const struct machine *machine, uint32_t pid, uint64_t time,
                              uint64_t address, struct runtime_frame frames[MOST_INLINED_SCOPES])
{
    return runtime_frames(machine->runtime_names,
                          jit_names_find(&machine->jit_names, pid, time, address), address, frames);
}

void machine_warn_of_missing(struct machine *machine, struct warnings *warnings)
{
    binaries_warn_of_missing(&machine->binaries, warnings);
    kernel_warn_of_missing(&machine->kernel, warnings);
    heap_index_warn(&machine->heap, warnings);
}

bool machine_is_alone(const struct machine *machine, uint32_t pid, uint64_t time)
{
    const struct space *space = spaces_find(&machine->spaces, pid, time);
    return space && space->is_alone;
}
