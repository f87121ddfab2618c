/*
 * ask_machine RECORDING [symfs|vmlinux|kallsyms|cache PATH]... < questions
 *
 * Answers each line "WHAT PID TIME ADDRESS" with a line of its own, or "-"; then prints the
 * warnings.
 *
 *   symbol   name, offset into it, size
 *   image    address in its binary, whether it has DWARF
 *   bounds   start and end of the function, in the binary
 *   code     up to 8 bytes
 *   block    start, size, and "binary:address" of each caller
 *
 * "expect" lines get no answer: each says that a sample lies there, so other blocks may be dropped.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "symbols/binary/binary.h"
#include "symbols/heap/heap.h"
#include "synth/recording.h"

struct question {
    struct machine *machine;
    uint32_t pid;
    uint64_t time, address;
};

static bool answer_block(struct question q)
{
    struct heap_block block;
    if (!machine_heap_block(q.machine, q.pid, q.time, q.address, &block))
        return false;
    printf("%" PRIu64 "\t%" PRIu64, block.start, block.size);
    struct image_address image;
    VEC_EACH (caller, &block.callers)
        if (machine_image_address(q.machine, block.pid, block.allocated, *caller - 1, &image))
            printf("\t%s:%#" PRIx64, binary_path(image.binary), image.address);
    return true;
}

static bool answer(const char *what, struct question q)
{
    struct symbol symbol;
    struct image_address image;
    uint8_t code[8];
    uint64_t start, end;
    if (strcmp(what, "block") == 0)
        return answer_block(q);
    if (strcmp(what, "symbol") == 0)
        return machine_symbol(q.machine, q.pid, q.time, q.address, &symbol) &&
               printf("%s+%" PRIu64 "/%" PRIu64, symbol.name, q.address - symbol.start,
                      symbol.size);
    if (strcmp(what, "code") == 0) {
        size_t size = machine_read_code(q.machine, q.pid, q.time, q.address, code, sizeof code);
        for (size_t i = 0; i < size; i++)
            printf("%02x", code[i]);
        return size;
    }
    if (!machine_image_address(q.machine, q.pid, q.time, q.address, &image))
        return false;
    if (strcmp(what, "bounds") == 0)
        return binary_function_bounds(image.binary, image.address, &start, &end) &&
               printf("%#" PRIx64 " %#" PRIx64, start, end);
    Dwarf *dwarf = binary_dwarf(image.binary);
    return printf("%#" PRIx64 "%s%s", image.address, dwarf ? " dwarf" : "",
                  dwarf && dwarf_getalt(dwarf) ? " alternate" : "");
}

static const char *option(char **arguments, const char *name)
{
    for (; arguments[0] && arguments[1]; arguments += 2)
        if (strcmp(arguments[0], name) == 0)
            return arguments[1];
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    struct recording_options options = {
        .paths = {option(argv + 2, "symfs"), option(argv + 2, "vmlinux"),
                  option(argv + 2, "kallsyms"), option(argv + 2, "cache"), NULL}};
    struct error error;
    struct recording *recording = recording_open(argv[1], &options, &error);
    if (!recording) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    heap_questions expected = {0};
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        char *rest = line + strcspn(line, " ");
        if (*rest)
            *rest++ = '\0';
        struct question question = {recording->machine, (uint32_t)strtoul(rest, &rest, 0), 0, 0};
        question.time = strtoull(rest, &rest, 0);
        question.address = strtoull(rest, &rest, 0);
        if (strcmp(line, "expect") == 0) {
            if (!VEC_PUSH(&expected, (struct heap_question){question.time, question.address}))
                abort();
            continue;
        }
        if (expected.count)
            machine_heap_expect(recording->machine, expected);
        expected = (heap_questions){0};
        puts(answer(line, question) ? "" : "-");
    }
    machine_warn_of_missing(recording->machine, &recording->warnings);
    VEC_EACH (warning, &recording->warnings.list)
        fprintf(stderr, "%s\n", *warning);
    recording_close(recording);
    return 0;
}
