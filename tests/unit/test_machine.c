/* Which addresses are the same memory, over mmap, fork and exec. */
#include <sys/mman.h>

#include "support/random.h"
#include "support/unit.h"
#include "symbols/machine.h"

#define PAGE UINT64_C(4096)
#define SECOND UINT64_C(1000000000)
#define A UINT64_C(0x10000000)
#define B UINT64_C(0x70000000)

struct scene {
    struct perf_file file;
    struct machine *machine;
};

static int scene_setup(void **state)
{
    struct scene *scene = test_calloc(1, sizeof *scene);
    scene->file = (struct perf_file){.path = "scene", .features.arch = ARCH_X86_64};
    *state = scene;
    return 0;
}

static void clear(struct scene *scene)
{
    machine_destroy(scene->machine);
    scene->machine = NULL;
    VEC_FREE(&scene->file.sideband);
    VEC_FREE(&scene->file.switches);
}

static int scene_teardown(void **state)
{
    clear(*state);
    test_free(*state);
    return 0;
}

static void add(struct scene *scene, uint32_t pid, uint64_t time, struct sideband_record record)
{
    record.pid = pid;
    record.tid = record.tid ? record.tid : pid;
    record.time = time;
    assert_true(VEC_PUSH(&scene->file.sideband, record));
}

static void map(struct scene *scene, uint32_t pid, uint64_t time, struct mmap_record mapping)
{
    mapping.length = mapping.length ? mapping.length : 4 * PAGE;
    mapping.path = mapping.path ? mapping.path : "//anon";
    mapping.minor = mapping.path[1] != '/' && mapping.path[0] == '/';
    mapping.flags = mapping.flags ? mapping.flags : MAP_PRIVATE;
    add(scene, pid, time, (struct sideband_record){.type = RECORD_MMAP, .mmap = mapping});
}

#define MAP(pid, time, ...) map(scene, pid, time, (struct mmap_record){__VA_ARGS__})
#define SHARE(pid, time, ...) MAP(pid, time, .flags = MAP_SHARED, __VA_ARGS__)

static void fork_from(struct scene *scene, uint32_t parent, uint32_t pid, uint64_t time)
{
    add(scene, pid, time, (struct sideband_record){.type = RECORD_FORK, .task = {parent, parent}});
}

static void execute(struct scene *scene, uint32_t pid, uint64_t time, const char *name)
{
    add(scene, pid, time,
        (struct sideband_record){
            .type = RECORD_COMM, .misc = PERF_RECORD_MISC_COMM_EXEC, .comm = name});
}

static struct machine *machine_of(struct scene *scene)
{
    struct error error;
    if (!scene->machine)
        assert_succeeds(scene->machine = machine_create(&scene->file, NULL, NULL, &error), &error);
    return scene->machine;
}

static struct memory_span span_at(struct scene *scene, uint32_t pid, uint64_t time,
                                  uint64_t address)
{
    struct memory_span span;
    machine_span(machine_of(scene), pid, time, address, &span);
    assert_true(span.first_address <= address && address <= span.last_address);
    assert_true(span.first_time <= time && time <= span.last_time);
    return span;
}

static uint64_t identity(struct scene *scene, uint32_t pid, uint64_t time, uint64_t address)
{
    struct memory_span span = span_at(scene, pid, time, address);
    return hash_combine(span.memory, address + span.bias);
}

#define AT(pid, time, address) identity(scene, pid, time, address)

static void fork_copies_private_memory_and_keeps_shared(void **state)
{
    struct scene *scene = *state;
    MAP(1, 10, .start = A, .path = "/bin/server", .inode = 5);
    SHARE(1, 11, .start = B, .path = "/dev/zero (deleted)", .inode = 9);
    fork_from(scene, 1, 2, 20);
    MAP(1, 30, .start = A, .path = "/lib/later.so", .inode = 6);
    execute(scene, 2, 40, "other");
    fork_from(scene, 1, 2, 50);
    assert_true(AT(1, 25, A) != AT(2, 25, A));
    assert_true(AT(1, 25, B) == AT(2, 25, B));
    assert_string_equal(span_at(scene, 2, 35, A).mapping->path, "/bin/server");
    assert_null(span_at(scene, 2, 45, B).mapping);
    assert_string_equal(span_at(scene, 2, 55, A).mapping->path, "/lib/later.so");
    assert_true(AT(2, 25, 0x1000) != AT(2, 45, 0x1000) && AT(2, 25, 0x1000) != AT(2, 55, 0x1000));
    assert_true(AT(1, 25, UINT64_MAX - 9) == AT(77, 45, UINT64_MAX - 9));
    assert_true(AT(77, 25, A) != AT(78, 25, A));
}

static void a_process_is_alone_only_if_the_recording_proves_it(void **state)
{
    struct scene *scene = *state;
    struct perf_event event = {.attr.flags = ATTR_MMAP_DATA};
    scene->file.events.items = &event;
    scene->file.events.count = 1;
    for (unsigned doubt = 0; doubt < 3; doubt++) {
        event.attr.flags = doubt == 1 ? 0 : ATTR_MMAP_DATA;
        scene->file.lost_samples = doubt == 2;
        MAP(1, 0, .start = A); /* it ran before the recording */
        for (uint32_t pid = 2; pid <= 6; pid++)
            execute(scene, pid, 10, "program");
        SHARE(2, 11, .start = A, .path = "/usr/lib/locales", .inode = 8, .protection = PROT_READ);
        add(scene, 3, 90, (struct sideband_record){.type = RECORD_FORK, .tid = 33, .task = {3, 3}});
        SHARE(4, 11, .start = A, .path = "/dev/shm/ring", .inode = 9, .protection = PROT_READ);
        SHARE(5, 91, .start = B, .path = "/dev/shm/ring", .inode = 9, .protection = PROT_WRITE);
        fork_from(scene, 3, 7, 92);
        fork_from(scene, 5, 8, 93);
        fork_from(scene, 77, 9, 94);
        for (uint32_t pid = 1; pid <= 10; pid++)
            assert_int_equal(machine_is_alone(machine_of(scene), pid, pid < 7 ? 20 : 99),
                             !doubt && (pid == 2 || pid == 6 || pid == 7));
        clear(scene);
    }
}

static void only_other_contents_change_identity(void **state)
{
    struct scene *scene = *state;
    MAP(1, 10, .start = A);
    MAP(1, 20, .start = A - PAGE, .length = 9 * PAGE, .path = "[heap]");
    MAP(1, 30, .start = A, .path = "/data", .inode = 3);
    MAP(1, 40, .start = A + PAGE, .file_offset = PAGE, .path = "/data", .inode = 3);
    MAP(1, 50, .start = A, .path = "/data", .inode = 4);
    MAP(1, 60, .start = A);
    uint64_t line = A + PAGE;
    assert_true(AT(1, 15, line) == AT(1, 25, line));
    assert_true(AT(1, 25, line) != AT(1, 35, line));
    assert_true(AT(1, 35, line) == AT(1, 45, line));
    assert_true(AT(1, 45, line) != AT(1, 55, line));
    assert_true(AT(1, 65, line) != AT(1, 15, line));
    assert_true(AT(1, 65, A - 1) == AT(1, 25, A - 1));
    assert_int_equal(span_at(scene, 1, 0, line).mapping->kind, MAPPING_ANONYMOUS);
}

static void map_in_turns(struct scene *scene, uint32_t pid, uint32_t threads, uint64_t stay)
{
    struct mmap_record merged = {.start = A, .length = 8 * PAGE, .path = "//anon"};
    MAP(pid, 1, .start = A + 4 * PAGE);
    for (uint32_t turn = 1; turn < 40; turn++)
        add(scene, pid, turn * stay,
            (struct sideband_record){
                .type = RECORD_MMAP, .tid = 100 * pid + turn % threads, .mmap = merged});
}

static void memory_that_threads_map_in_quick_turns_is_recycled(void **state)
{
    struct scene *scene = *state;
    map_in_turns(scene, 1, 2, 100000);
    map_in_turns(scene, 2, 1, 100000);
    map_in_turns(scene, 3, 2, SECOND);
    assert_true(machine_is_recycled(machine_of(scene), 1, 500000, A + 4 * PAGE - 1));
    assert_false(machine_is_recycled(machine_of(scene), 1, 500000, A + 4 * PAGE));
    assert_false(machine_is_recycled(machine_of(scene), 1, 500000, A - 1));
    assert_false(machine_is_recycled(machine_of(scene), 2, 500000, A));
    assert_false(machine_is_recycled(machine_of(scene), 3, 5 * SECOND, A));
}

static void segments_are_one_memory_at_any_address(void **state)
{
    static const char *const paths[] = {"/dev/zero (deleted)",
                                        "/dev/shm/pool",
                                        "/SYSV0000162e (deleted)",
                                        "/memfd:ring (deleted)",
                                        "/anon_hugepage (deleted)",
                                        "/dev/hugepages/x",
                                        "/var/db/table"};
    struct scene *scene = *state;
    for (size_t i = 0; i < COUNT_OF(paths); i++, clear(scene)) {
        SHARE(1, 0, .start = A, .path = paths[i]);
        SHARE(2, 10, .start = B, .file_offset = PAGE, .path = paths[i], .generation = 7);
        SHARE(3, 10, .start = A, .path = paths[i], .inode = 1);
        MAP(4, 10, .start = A, .path = paths[i]);
        SHARE(5, 20, .start = A, .path = paths[i], .generation = 8);
        assert_true(AT(1, 30, A + PAGE) == AT(2, 30, B));
        for (uint32_t other = 3; other <= 5; other++)
            assert_true(AT(1, 30, A) != AT(other, 30, A));
    }
}

static void sysv_ids_count_within_their_namespace(void **state)
{
    struct scene *scene = *state;
    add(scene, 1, 1, (struct sideband_record){.type = RECORD_NAMESPACES, .namespaces.ipc = 100});
    add(scene, 2, 1, (struct sideband_record){.type = RECORD_NAMESPACES, .namespaces.ipc = 200});
    fork_from(scene, 2, 3, 5);
    for (uint32_t pid = 1; pid <= 4; pid++)
        SHARE(pid, 10, .start = A, .path = "/SYSV00000000 (deleted)", .inode = 3);
    SHARE(5, 10, .start = A, .path = "/dev/zero (deleted)", .inode = 3);
    assert_true(AT(1, 20, A) != AT(2, 20, A));
    assert_true(AT(2, 20, A) == AT(3, 20, A));
    assert_true(AT(1, 20, A) == AT(4, 20, A));
    assert_true(AT(1, 20, A) != AT(5, 20, A));
}

static void a_sample_may_be_a_little_early(void **state)
{
    struct scene *scene = *state;
    MAP(1, 5 * SECOND, .start = A, .path = "/lib/x.so", .inode = 2);
    assert_non_null(span_at(scene, 1, 5 * SECOND - 5000, A).mapping);
    assert_true(AT(1, 5 * SECOND - 5000, A) == AT(1, 6 * SECOND, A));
    assert_null(span_at(scene, 1, SECOND, A).mapping);
}

static void a_growing_heap_is_one_span(void **state)
{
    struct scene *scene = *state;
    for (uint64_t i = 1; i <= 50000; i++)
        MAP(1, i, .start = A, .length = i * PAGE, .path = "[heap]");
    struct memory_span span = span_at(scene, 1, 7, A);
    assert_int_equal(span.last_address, A + 50000 * PAGE - 1);
    assert_int_equal(span.last_time, UINT64_MAX);
}

static void long_chains_of_forks_inherit(void **state)
{
    struct scene *scene = *state;
    SHARE(1, 1, .start = B, .path = "/dev/shm/x", .inode = 1);
    for (uint32_t pid = 2; pid <= 50000; pid++) {
        fork_from(scene, pid - 1, pid, 10 * pid);
        MAP(pid, 10 * pid + 1, .start = B + PAGE, .length = PAGE, .path = "/f", .inode = pid);
    }
    assert_true(AT(1, SECOND, B + 2 * PAGE) == AT(50000, SECOND, B + 2 * PAGE));
}

static void threads_and_cpus_follow_time(void **state)
{
    struct scene *scene = *state;
    execute(scene, 1, 10, "first");
    add(scene, 1, 20, (struct sideband_record){.type = RECORD_FORK, .tid = 2, .task = {1, 1}});
    add(scene, 1, 30, (struct sideband_record){.type = RECORD_COMM, .tid = 2, .comm = "worker"});
    fork_from(scene, 1, 2, 40);
    for (uint32_t i = 0; i < 4; i++)
        assert_true(
            VEC_PUSH(&scene->file.switches, (struct switch_record){10 + 10 * i, i % 2, 1, i}));
    struct machine *machine = machine_of(scene);
    assert_string_equal(machine_thread(machine, 2, 25).comm, "first");
    assert_string_equal(machine_thread(machine, 2, 35).comm, "worker");
    assert_int_equal(machine_thread(machine, 2, 35).pid, 1);
    assert_int_equal(machine_thread(machine, 2, 45).pid, 2);
    assert_int_equal(machine_thread(machine, 9, 45).pid, UNKNOWN_ID);
    struct switch_record task;
    uint64_t until;
    assert_false(machine_task_on_cpu(machine, 1, 15, &task, &until));
    assert_int_equal(until, 20);
    assert_true(machine_task_on_cpu(machine, 1, 39, &task, &until));
    assert_true(task.tid == 1 && until == 40);
}

enum {
    PAGES = 24,
    STEPS = 60,
    PIDS = 4,
};

/* What a page holds, in a model that copies everything at each step. */
struct page {
    uint64_t inode, origin; /* both 0 for anonymous memory */
    unsigned stay;
    bool mapped;
};

static void random_step(struct scene *scene, uint64_t *seed, uint64_t time,
                        struct page pages[PIDS][PAGES], unsigned *stays)
{
    uint32_t pid = (uint32_t)random_below(seed, PIDS), parent = (pid + 1) % PIDS;
    if (random_below(seed, 8) == 0) {
        fork_from(scene, parent + 1, pid + 1, time);
        for (size_t i = 0; i < PAGES; i++) {
            pages[pid][i] = pages[parent][i];
            pages[pid][i].stay = ++*stays;
        }
        return;
    }
    uint64_t first = random_below(seed, PAGES / 4) * 4,
             count = 1 + random_below(seed, PAGES - first);
    uint64_t inode = random_below(seed, 2) * random_below(seed, 3), origin = inode ? first : 0;
    MAP(pid + 1, time, .start = A + first * PAGE, .length = count * PAGE, .inode = inode,
        .path = inode ? "/file" : NULL);
    for (struct page *page = &pages[pid][first]; count--; page++) {
        bool same = !page->mapped || (page->inode == inode && page->origin == origin);
        *page = (struct page){inode, origin, same ? page->stay : ++*stays, true};
    }
}

static void agrees_with_a_plain_model(void **state)
{
    struct scene *scene = *state;
    static struct page model[STEPS][PIDS][PAGES];
    for (uint64_t round = 0, seed = 1; round < 200; round++, clear(scene)) {
        unsigned stays = 0;
        for (size_t step = 1; step < STEPS; step++) {
            memcpy(model[step], model[step - 1], sizeof model[step]);
            random_step(scene, &seed, step * SECOND, model[step], &stays);
        }
        for (int probe = 0; probe < 500; probe++) {
            uint64_t pid = random_below(&seed, PIDS), page = random_below(&seed, PAGES);
            uint64_t one = 1 + random_below(&seed, STEPS - 1),
                     two = one + random_below(&seed, STEPS - one);
            const struct page *then = &model[one][pid][page], *later = &model[two][pid][page];
            if (!then->mapped || !later->mapped)
                continue;
            uint64_t address = A + page * PAGE;
            struct memory_span span = span_at(scene, (uint32_t)pid + 1, one * SECOND, address);
            assert_int_equal(span.mapping->kind, then->inode ? MAPPING_FILE : MAPPING_ANONYMOUS);
            assert_int_equal(span.memory ==
                                 span_at(scene, (uint32_t)pid + 1, two * SECOND, address).memory,
                             then->stay == later->stay);
            struct memory_span corner =
                span_at(scene, (uint32_t)pid + 1, span.last_time, span.last_address);
            assert_true(corner.memory == span.memory && corner.mapping == span.mapping);
        }
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, scene_setup, scene_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(fork_copies_private_memory_and_keeps_shared),
        TEST(a_process_is_alone_only_if_the_recording_proves_it),
        TEST(only_other_contents_change_identity),
        TEST(memory_that_threads_map_in_quick_turns_is_recycled),
        TEST(segments_are_one_memory_at_any_address),
        TEST(sysv_ids_count_within_their_namespace),
        TEST(a_sample_may_be_a_little_early),
        TEST(a_growing_heap_is_one_span),
        TEST(long_chains_of_forks_inherit),
        TEST(threads_and_cpus_follow_time),
        TEST(agrees_with_a_plain_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
