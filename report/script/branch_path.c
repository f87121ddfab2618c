#include "report/script/branch_path.h"

#include <inttypes.h>

#include "decoder/insn.h"
#include "report/script/state.h"

enum {
    LONGEST_BLOCK = 16 << 10,
    BRANCH_ABORTED = 8,
    BYTES_COLUMN = 30,
};

struct path_walk {
    const struct recording *recording;
    const struct sample *sample;
    step_visitor *visit;
    void *context;
    enum insn_flow flow; /* of the step that was last read */
};

static bool read_step(struct path_walk *walk, uint64_t address, struct listed_step *step)
{
    struct insn insn;
    size_t size = recording_read_code(walk->recording, walk->sample->pid, walk->sample->time,
                                      address, step->bytes, sizeof step->bytes);
    if (!size ||
        !insn_decode(recording_code_arch(walk->recording), step->bytes, size, address, &insn))
        return false;
    step->address = address;
    step->length = insn.length;
    walk->flow = insn.flow;
    return true;
}

static void walk_block(struct path_walk *walk, uint64_t start, uint64_t branch, uint64_t flags,
                       unsigned first_number)
{
    struct listed_step step = {.kind = STEP_PLAIN, .flags = flags, .number = first_number};
    if (branch - start > LONGEST_BLOCK || !read_step(walk, start, &step))
        return;
    for (bool has_code = true; step.address != branch; step.number++) {
        if (!has_code || step.address > branch) {
            walk->visit(walk->context, &(struct listed_step){.kind = STEP_MISMATCH});
            return;
        }
        walk->visit(walk->context, &step);
        has_code = read_step(walk, step.address + step.length, &step);
    }
    step.kind = STEP_BRANCH;
    walk->visit(walk->context, &step);
}

/* A conditional branch on the way was not taken, or else the stack would have it. */
static void walk_to_sample(struct path_walk *walk, uint64_t start)
{
    uint64_t ip = walk->sample->ip;
    struct listed_step step = {.kind = STEP_PLAIN};
    if ((ip > start && ip - start > LONGEST_BLOCK) || !read_step(walk, start, &step)) {
        if (read_step(walk, ip, &step))
            walk->visit(walk->context, &step);
        return;
    }
    for (;;) {
        walk->visit(walk->context, &step);
        uint64_t next = step.address + step.length;
        if (step.address == ip)
            return;
        bool goes_on = walk->flow == FLOW_NEXT || (walk->flow == FLOW_CONDITIONAL && ip > start);
        if (!goes_on || next - start > min_u64(ip - start, LONGEST_BLOCK) ||
            !read_step(walk, next, &step)) {
            walk->visit(walk->context, &(struct listed_step){.kind = STEP_ASTRAY});
            return;
        }
    }
}

/* A stack of user branches has the return from an interrupt, but not its start. */
static bool resumes_block(const struct path_walk *walk, uint64_t start, uint64_t from, uint64_t to)
{
    const struct machine *machine = walk->recording->machine;
    return machine_is_kernel_address(machine, from) && !machine_is_kernel_address(machine, start) &&
           to - start <= LONGEST_BLOCK;
}

void branch_path_walk(struct script *script, const struct sample *sample, struct words stack,
                      step_visitor *visit, void *context)
{
    struct path_walk walk = {script->recording, sample, visit, context, FLOW_NEXT};
    size_t count = stack.count / 3;
    if (script->options->max_blocks)
        count = min_u64(count, add_saturating(script->options->max_blocks, 1));
    uint64_t start = 0;
    for (size_t i = count; i--;) {
        uint64_t from = word_at(stack, 3 * i), to = word_at(stack, 3 * i + 1);
        bool is_oldest = i + 1 == count;
        if (!is_oldest && i && resumes_block(&walk, start, from, to))
            continue;
        walk_block(&walk, is_oldest ? from : start, from, word_at(stack, 3 * i + 2), !is_oldest);
        start = to;
    }
    if (count && word_at(stack, 0) != sample->ip && !(word_at(stack, 2) & BRANCH_ABORTED))
        walk_to_sample(&walk, word_at(stack, 1));
}

struct path_printer {
    struct script *script;
    const struct sample *sample;
    uint64_t fields;
    uint64_t function, cycles;
};

static void print_function_heading(struct path_printer *printer, uint64_t address)
{
    struct printer *out = printer->script->out;
    const struct named_address *place = place_of(printer->script, printer->sample, address);
    if (!place->symbol.text || address - place->symbol_offset == printer->function)
        return;
    printer->function = address - place->symbol_offset;
    print_format(out, "\t%s", place->symbol.text);
    if (place->symbol_offset)
        print_format(out, "+%" PRIu64, place->symbol_offset);
    print_char(out, ':');
    const char *source = printer->fields & FIELD_SRCLINE
                             ? source_line_of(printer->script, printer->sample, address)
                             : NULL;
    print_format(out, "%s%s\n", source ? "\t" : "", source ? source : "");
}

static void print_outcome(struct path_printer *printer, const struct listed_step *step)
{
    struct printer *out = printer->script->out;
    uint64_t flags = step->flags, cycles = bits_of(flags, 4, 19);
    print_format(out, "\t#%s%s%s%s", flags & 2 ? " PRED" : "", flags & 1 ? " MISPRED" : "",
                 flags & 4 ? " INTX" : "", flags & BRANCH_ABORTED ? " ABORT" : "");
    printer->cycles += cycles;
    if (cycles)
        print_format(out, " %" PRIu64 " cycles [%" PRIu64 "]", cycles, printer->cycles);
    if (cycles && step->number)
        print_format(out, " %.2f IPC", (double)((float)step->number / (float)cycles));
}

static void print_step(void *context, const struct listed_step *step)
{
    struct path_printer *printer = context;
    struct printer *out = printer->script->out;
    if (step->kind == STEP_MISMATCH || step->kind == STEP_ASTRAY) {
        print_text(out, step->kind == STEP_ASTRAY ? "\t... not reaching sample ...\n"
                                                  : "\tmismatch of LBR data and executable\n");
        return;
    }
    print_function_heading(printer, step->address);
    print_format(out, "\t%016" PRIx64 "\tinsn: ", step->address);
    for (size_t i = 0; i < step->length; i++)
        print_format(out, "%02x ", step->bytes[i]);
    if (step->kind == STEP_BRANCH)
        print_spaces(out,
                     BYTES_COLUMN - min_u64(BYTES_COLUMN, strlen("insn: ") + 3 * step->length));
    if (printer->fields & FIELD_BRSTACKINSNLEN)
        print_format(out, "\tilen: %zu", step->length);
    if (step->kind == STEP_BRANCH)
        print_outcome(printer, step);
    print_char(out, '\n');
    if (printer->fields & FIELD_SRCCODE)
        print_source_code(printer->script, printer->sample, step->address);
}

void print_branch_path(struct script *script, const struct sample *sample, struct words stack,
                       uint64_t fields)
{
    struct path_printer printer = {.script = script, .sample = sample, .fields = fields};
    if (stack.count)
        print_char(script->out, '\n');
    branch_path_walk(script, sample, stack, print_step, &printer);
}
