/*
 * Random programs, runs and damage: the walk by remembered paths must give the samples of the walk
 * that asks libipt about every branch. $AUXC2C_SEEDS sets how many are tried.
 */
#include "support/unit.h"

#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "support/random.h"
#include "support/scratch.h"
#include "synth/pt/state.h"
#include "traces/pt_recording.h"

enum {
    USUAL_SEEDS = 300,
    NODES = 120,
    STEPS = 6000,
    PID = 1000,
    BASE = 0x400000,
    CODE_OFFSET = 0x100,
    IMAGE_SIZE = 0x4000,
    LONGEST_EXIT = 6,
    ACCESS_SIZE = 7,
};

enum node_exit {
    EXIT_CONDITIONAL,
    EXIT_JUMP,
    EXIT_CALL,
    EXIT_RETURN,
    EXIT_INDIRECT_JUMP,
    EXIT_INDIRECT_CALL,
    EXIT_SYSCALL,
    EXIT_PTWRITE,
    EXIT_COUNT,
};

/* Accesses, then NOPs, then one instruction that ends the node. */
struct node {
    enum node_exit exit;
    unsigned accesses, nops, target;
    unsigned taken_in_8;
};

struct program {
    const char *path;
    struct node nodes[NODES];
};

typedef VEC(uint64_t) word_list;

/* Two programs whose nodes start at the same addresses take turns at being mapped. */
struct trial {
    uint64_t random;
    uint64_t starts[NODES + 1];
    struct program programs[2];
    unsigned mapped;
    bool overflows, is_damaged, is_remapped_unseen;
    struct pt_played played;
    struct pt_writer *writer;
    word_list callers, ran;
};

static uint64_t below(struct trial *trial, uint64_t limit)
{
    return random_below(&trial->random, limit);
}

static bool one_in(struct trial *trial, uint64_t count)
{
    return !below(trial, count);
}

static const struct {
    uint8_t size, has_target, bytes[LONGEST_EXIT];
} exits[] = {
    [EXIT_CONDITIONAL] = {6, true, {0x0f, 0x84}},
    [EXIT_JUMP] = {5, true, {0xe9}},
    [EXIT_CALL] = {5, true, {0xe8}},
    [EXIT_RETURN] = {1, false, {0xc3}},
    [EXIT_INDIRECT_JUMP] = {2, false, {0xff, 0xe0}},
    [EXIT_INDIRECT_CALL] = {2, false, {0xff, 0xd0}},
    [EXIT_SYSCALL] = {2, false, {0x0f, 0x05}},
    [EXIT_PTWRITE] = {5, false, {0xf3, 0x48, 0x0f, 0xae, 0xe0}},
};

/* Direct jumps and calls go forward, so that every loop needs a packet. */
static struct node choose_node(struct trial *trial, unsigned index, const uint64_t *weights)
{
    uint64_t lot = below(trial, weights[EXIT_COUNT]), left = NODES - index - 1;
    struct node node = {.taken_in_8 = (unsigned)below(trial, 7) + 1};
    while (lot >= weights[node.exit])
        lot -= weights[node.exit++];
    if (!left)
        node.exit = EXIT_INDIRECT_JUMP;
    node.target = (unsigned)(node.exit == EXIT_CONDITIONAL || !left
                                 ? below(trial, NODES)
                                 : index + 1 + below(trial, min_u64(left, 12)));
    uint64_t room = trial->starts[index + 1] - trial->starts[index] - exits[node.exit].size;
    node.accesses = (unsigned)below(trial, min_u64(room / ACCESS_SIZE, 2) + 1);
    node.nops = (unsigned)room - node.accesses * ACCESS_SIZE;
    return node;
}

static void assemble(const struct trial *trial, const struct node *node, unsigned index,
                     uint8_t *at)
{
    static const uint8_t increment[ACCESS_SIZE] = {0x48, 0xff, 0x05, 0, 0, 1, 0};
    for (unsigned i = 0; i < node->accesses; i++, at += ACCESS_SIZE)
        memcpy(at, increment, ACCESS_SIZE);
    at = (uint8_t *)memset(at, 0x90, node->nops) + node->nops;
    unsigned size = exits[node->exit].size;
    memcpy(at, exits[node->exit].bytes, size);
    uint32_t distance = (uint32_t)(trial->starts[node->target] - trial->starts[index + 1]);
    if (exits[node->exit].has_target)
        memcpy(at + size - 4, &distance, 4);
}

static void make_program(struct trial *trial, struct program *program)
{
    uint64_t weights[EXIT_COUNT + 1] = {40 + below(trial, 200), below(trial, 60), below(trial, 120),
                                        below(trial, 120),      below(trial, 20), below(trial, 20),
                                        below(trial, 3),        below(trial, 2)};
    for (size_t i = 0; i < EXIT_COUNT; i++)
        weights[EXIT_COUNT] += weights[i];
    union {
        struct {
            Elf64_Ehdr header;
            Elf64_Phdr segment;
        };
        uint8_t bytes[IMAGE_SIZE];
    } image = {.bytes = {0}};
    image.header = (Elf64_Ehdr){.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, 1},
                                .e_type = ET_EXEC,
                                .e_machine = EM_X86_64,
                                .e_version = EV_CURRENT,
                                .e_phoff = sizeof image.header,
                                .e_ehsize = sizeof image.header,
                                .e_phentsize = sizeof image.segment,
                                .e_phnum = 1};
    image.segment = (Elf64_Phdr){PT_LOAD, PF_R | PF_X, 0, BASE, BASE, IMAGE_SIZE, IMAGE_SIZE, 4096};
    for (unsigned i = 0; i < NODES; i++) {
        program->nodes[i] = choose_node(trial, i, weights);
        assemble(trial, &program->nodes[i], i, image.bytes + (trial->starts[i] - BASE));
    }
    FILE *file = fopen(program->path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(&image, sizeof image, 1, file), 1);
    assert_int_equal(fclose(file), 0);
}

static void map_other_program(struct trial *trial)
{
    trial->mapped = !trial->mapped;
    struct sideband_record record = {.type = RECORD_MMAP,
                                     .pid = PID,
                                     .tid = PID,
                                     .time = trial->writer->tsc / 2,
                                     .mmap = {.start = BASE,
                                              .length = IMAGE_SIZE,
                                              .protection = PROT_READ | PROT_EXEC,
                                              .flags = MAP_PRIVATE,
                                              .path = trial->programs[trial->mapped].path}};
    assert_true(VEC_PUSH(&trial->played.sideband, record));
}

static void stay_in_kernel(struct trial *trial)
{
    trial->writer->tsc += 1000;
    if ((trial->writer->config & PT_TSC) && one_in(trial, 3))
        map_other_program(trial);
    trial->writer->tsc += 1000;
}

static unsigned call(struct trial *trial, unsigned from, unsigned to)
{
    assert_true(VEC_PUSH(&trial->callers, from + 1));
    pt_write_call(trial->writer, trial->starts[from + 1]);
    return to;
}

/* Gives the next node. */
static unsigned leave_node(struct trial *trial, const struct node *node, unsigned index)
{
    struct pt_writer *writer = trial->writer;
    unsigned to = (unsigned)below(trial, NODES);
    switch (node->exit) {
    case EXIT_CONDITIONAL: {
        bool is_taken = below(trial, 8) < node->taken_in_8;
        pt_write_conditional(writer, is_taken);
        return is_taken ? node->target : index + 1;
    }
    case EXIT_JUMP:
        return node->target;
    case EXIT_CALL:
        return node->target == index + 1 ? node->target : call(trial, index, node->target);
    case EXIT_RETURN:
        if (trial->callers.count && !one_in(trial, 200))
            to = (unsigned)trial->callers.items[--trial->callers.count];
        pt_write_return(writer, trial->starts[to]);
        return to;
    case EXIT_SYSCALL:
        pt_write_syscall(writer);
        stay_in_kernel(trial);
        return index + 1;
    case EXIT_PTWRITE:
        pt_write_ptwrite(writer, trial->starts[index + 1] - exits[EXIT_PTWRITE].size, to);
        return index + 1;
    default:
        pt_write_indirect(writer, trial->starts[to]);
        return node->exit == EXIT_INDIRECT_CALL ? call(trial, index, to) : to;
    }
}

static void disturb(struct trial *trial, unsigned *index)
{
    struct pt_writer *writer = trial->writer;
    uint64_t ip = trial->starts[*index];
    switch (below(trial, 1500)) {
    case 0:
        pt_write_interrupt(writer, ip);
        stay_in_kernel(trial);
        break;
    case 1:
        pt_write_asides(writer, ip);
        break;
    case 2:
        pt_write_transaction(writer, ip, !writer->in_transaction);
        break;
    case 3:
        pt_write_pebs(writer, &(struct pt_pebs_record){.ip = ip, .next_ip = ip});
        break;
    case 4:
        if (trial->overflows)
            pt_write_overflow(writer, trial->starts[ *index = (unsigned)below(trial, NODES)]);
        break;
    case 5:
        if (trial->is_remapped_unseen)
            map_other_program(trial);
        break;
    default:
        if (!writer->bit_count && one_in(trial, 20))
            buffer_extend(&writer->bytes, 1 + below(trial, 3)); /* PADs */
    }
}

static void run_program(struct trial *trial)
{
    struct pt_writer *writer = trial->writer;
    uint64_t pace = BIT(below(trial, 7));
    unsigned index = 0;
    map_other_program(trial);
    for (unsigned step = 0; step < STEPS; step++) {
        writer->tsc += 2 + below(trial, pace);
        pt_write_arrival(writer, trial->starts[index]);
        disturb(trial, &index);
        if (!writer->is_enabled)
            continue;
        const struct node *node = &trial->programs[trial->mapped].nodes[index];
        uint64_t ip = trial->starts[index];
        for (unsigned i = 0; i <= node->accesses + node->nops; i++) {
            assert_true(VEC_PUSH(&trial->ran, ip));
            ip += i < node->accesses ? ACCESS_SIZE : 1;
        }
        index = leave_node(trial, node, index);
    }
    pt_write_interrupt(writer, trial->starts[index]);
    assert_false(writer->bytes.failed);
}

/* Flipped bits, lost bytes, and bytes from elsewhere in the trace, which are likely packets. */
static void damage(struct trial *trial)
{
    uint8_t *bytes = (uint8_t *)trial->writer->bytes.bytes;
    size_t size = trial->writer->bytes.size - 8;
    for (uint64_t count = 1 + below(trial, 12); count; count--) {
        uint8_t *at = bytes + below(trial, size);
        if (one_in(trial, 3))
            *at ^= (uint8_t)BIT(below(trial, 8));
        else if (one_in(trial, 2))
            memset(at, 0, 1 + below(trial, 3));
        else
            memmove(at, bytes + below(trial, size), 1 + below(trial, 8));
    }
}

static void write_trial(struct trial *trial, const char *path)
{
    const uint64_t clocks[] = {0, PT_TSC, PT_TSC | PT_MTC, PT_TSC | PT_MTC | PT_CYC};
    const uint64_t extras[] = {PT_NO_RETURN_COMPRESSION, PT_FUP_ON_PTW, PT_POWER, PT_EVENTS};
    struct pt_scenario scenario = {.config = PT_BRANCH | PT_PTW | clocks[below(trial, 4)],
                                   .buffer_size = 1 << 20};
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        scenario.config |= one_in(trial, 4) ? extras[i] : 0;
    struct pt_stream stream = {.writer = {scenario.config, .tsc = UINT64_C(20000000000)}};
    stream.writer.psb_period = 256 << below(trial, 6);
    stream.writer.has_long_tnts = one_in(trial, 3);
    stream.writer.defers_tips = one_in(trial, 3);
    trial->overflows = one_in(trial, 3);
    trial->is_damaged = one_in(trial, 2);
    trial->is_remapped_unseen = one_in(trial, 4);
    trial->starts[0] = BASE + CODE_OFFSET;
    for (size_t i = 0; i < NODES; i++)
        trial->starts[i + 1] =
            trial->starts[i] + LONGEST_EXIT + below(trial, one_in(trial, 30) ? 100 : 10);
    make_program(trial, &trial->programs[0]);
    make_program(trial, &trial->programs[1]);

    struct stepped_run threads = {0};
    struct error error;
    trial->played = (struct pt_played){.run = &threads, .scenario = &scenario};
    assert_true(VEC_PUSH(&threads.tids, PID) && VEC_PUSH(&trial->played.streams, stream));
    trial->writer = &trial->played.streams.items->writer;
    run_program(trial);
    if (trial->is_damaged)
        damage(trial);
    assert_succeeds(pt_played_write(&trial->played, path, &error), &error);
    pt_played_free(&trial->played);
    stepped_run_free(&threads);
    VEC_FREE(&trial->callers);
}

struct listing {
    struct sample_sink sink;
    word_list digests, instructions;
};

static bool list_samples(struct sample_sink *sink, const struct sample *samples, size_t count,
                         struct error *error)
{
    struct listing *listing = (struct listing *)sink;
    for (const struct sample *at = samples; at < samples + count; at++) {
        const struct sample_detail detail = at->detail ? *at->detail : (struct sample_detail){0};
        const uint64_t fields[] = {at->time,
                                   at->ip,
                                   at->address,
                                   at->period,
                                   at->cost,
                                   at->tid,
                                   at->flags,
                                   at->branch,
                                   at->kind,
                                   at->insn_length,
                                   at->size,
                                   detail.cycles,
                                   detail.instructions,
                                   detail.error_code,
                                   detail.callchain.count};
        uint64_t digest = 0;
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            digest = hash_combine(digest, fields[i]);
        if (!VEC_PUSH(&listing->digests, digest) ||
            (at->kind == SAMPLE_INSTRUCTION && !VEC_PUSH(&listing->instructions, at->ip)))
            return FAIL_MEMORY(error);
    }
    return true;
}

static struct listing decode(struct recording *recording, const char *letters, bool slowly)
{
    struct error error;
    struct itrace itrace;
    struct listing listing = {.sink = {.kinds = UINT32_MAX, .deliver = list_samples}};
    assert_succeeds(itrace_parse(letters, ITRACE_FOR_SCRIPT, &itrace, &error) &&
                        recording_set_itrace(recording, &itrace, &error),
                    &error);
    assert_string_equal(recording->sources.items[0]->name, "pt");
    ((struct pt_source *)recording->sources.items[0])->setup.settings.walks_slowly = slowly;
    recording->workers = slowly ? 1 : 3;
    assert_succeeds(recording_replay(recording, &listing.sink, &error), &error);
    return listing;
}

static void assert_same(const word_list *ours, const word_list *theirs, uint64_t seed,
                        const char *what)
{
    size_t same = 0;
    while (same < ours->count && same < theirs->count && ours->items[same] == theirs->items[same])
        same++;
    if (same < ours->count || same < theirs->count)
        fail_msg("seed %" PRIu64 ", %s: %zu and %zu samples differ at %zu", seed, what, ours->count,
                 theirs->count, same);
}

static void compare_walks(struct recording *recording, const char *letters, uint64_t seed,
                          const word_list *ran)
{
    struct listing fast = decode(recording, letters, false);
    struct listing slow = decode(recording, letters, true);
    assert_same(&fast.digests, &slow.digests, seed, letters);
    assert_int_equal(fast.sink.counts.decode_errors, slow.sink.counts.decode_errors);
    if (ran)
        assert_same(&fast.instructions, ran, seed, "against what ran");
    VEC_FREE(&fast.digests);
    VEC_FREE(&fast.instructions);
    VEC_FREE(&slow.digests);
    VEC_FREE(&slow.instructions);
}

static void test_both_walks_give_the_same_samples(void **state)
{
    static const char *const letters[] = {"bexwpI", "i97ie",   "i1usye", "Me",
                                          "creg",   "i500tAe", "e",      "i40iwpe"};
#ifndef HAVE_LIBIPT
    skip_because("built without libipt");
#endif
    const char *wanted = getenv("AUXC2C_SEEDS"), *path = scratch_path(state, "perf.data");
    const char *programs[] = {scratch_path(state, "one"), scratch_path(state, "other")};
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : USUAL_SEEDS;
    for (uint64_t seed = 0; seed < seeds; seed++) {
        struct trial trial = {.random = hash_u64(seed),
                              .programs = {{.path = programs[0]}, {.path = programs[1]}}};
        struct error error;
        write_trial(&trial, path);
        struct recording *recording = recording_open(path, &(struct recording_options){0}, &error);
        assert_succeeds(recording, &error);
        compare_walks(recording, letters[seed % COUNT_OF(letters)], seed, NULL);
        if (!trial.overflows && !trial.is_damaged && !trial.is_remapped_unseen)
            compare_walks(recording, "i1ie", seed, &trial.ran);
        recording_close(recording);
        VEC_FREE(&trial.ran);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_both_walks_give_the_same_samples, scratch_setup,
                                        scratch_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
