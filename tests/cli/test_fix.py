"""`auxc2c fix` on planted recordings: the patch applies and is safe, or there is a reason."""
import shutil

import harness
from planted import LINE, side
from trees import MAIN, Tree, TreeCase

PAIR = "struct pair {\n    long left;\n    long right;\n};\n_Alignas(64) struct pair pair;\n"
GAP = "long long :64, :64, :64, :64, :64, :64, :64, :64; /* against false sharing */"
PRINTS = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
SETTERS = """
void set_left(struct pair *p) { p->left = 0; }
void set_right(struct pair *p) { p->right = 0; }
"""
needs_tools = harness.needs("gcc", "g++", "clang", "clang++", "git", "patch")


@harness.needs_native
@needs_tools
class Diffs(TreeCase):
    def test_the_diff_is_minimal_and_the_tree_is_not_written(self):
        tree = self.c(PAIR).share("pair", 0, 8)
        self.assertEqual(tree.fix()[0].decode(), (
            "--- a/a.c\n+++ b/a.c\n@@ -1,6 +1,6 @@\n struct pair {\n     long left;\n"
            "-    long right;\n+    _Alignas(64) long right;\n };\n"
            f" _Alignas(64) struct pair pair;\n {MAIN}"))
        self.assertEqual([(path.name, path.read_text()) for path in tree.root.iterdir()],
                         [("a.c", PAIR + MAIN)])

    def test_line_ends_tabs_comments_and_a_missing_last_line_end_are_kept(self):
        text = ("\ufeffstruct pair {\r\n\tlong left; /* struct pair { */\r\n\t// long right;\r\n"
                "\tlong right, spare; // \"\r\n};\r\n_Alignas(64) struct pair pair, *some;\r\n"
                "int main(void) { return '{' == 0; }")
        for compiler in "gcc", "clang":
            tree = self.c(text, compiler=compiler).share("pair", 0, 8)
            self.assertEqual(tree.patched(), text.replace("*/\r\n", f"*/\r\n\t{GAP}\r\n"))

    def test_odd_paths_with_git_and_with_patch(self):
        for path in "my src/a b.c", 'sr\u00e9/"a".c':
            tree = Tree(self, {path: PAIR + MAIN}).share("pair", 0, 8)
            harness.run("patch", "-p1", "--dry-run", input=tree.fix()[0], cwd=tree.root, text=False)
            self.assertIn("_Alignas(64) long right", tree.patched())

    def test_sources_that_were_built_elsewhere(self):
        tree = Tree(self, {"src/a.c": PAIR + MAIN}).share("pair", 0, 8)
        copy = shutil.copytree(tree.root, self.folder / "copy")
        self.assertEqual(tree.fix(root=copy)[0], tree.fix()[0])
        self.assertIn(b"+++ b/src/a.c\n", tree.fix()[0])

    def test_one_finding_of_two(self):
        tree = self.c(PAIR + PAIR.replace("pair", "twin"))
        tree.plant("".join(side(t, tree.at[name] + 8 * t) for name in ("pair", "twin")
                           for t in range(2)))
        self.assertEqual(tree.fix()[0].count(b"+    _Alignas"), 2)
        for name in "twin", tree.finding()["id"]:
            self.assertEqual(tree.fix("--finding", name)[0].count(b"+    _Alignas"), 1)
        done = harness.auxc2c("fix", "-i", tree.recording, "--finding", "none", status=2)
        self.assertIn("no finding named 'none'", done.stderr)

    def test_the_web_page_has_the_patch_as_text(self):
        tree = self.c("// <script>\n" + PAIR).share("pair", 0, 8)
        page = harness.auxc2c("report", "-i", tree.recording, "--html", "-",
                              "--source-root", tree.root).stdout
        self.assertIn("+    _Alignas(64) long right;", page)
        self.assertRegex(page, r"// &\S+;script")


@harness.needs_native
@needs_tools
class Refusals(TreeCase):
    def test_source_that_has_changed(self):
        changes = [("struct pair {", "\nstruct pair {"), ("long left", "char left"),
                   ("right", "other"), ("right;", "right;\n    char rest[];"), (PAIR, "")]
        for compiler in "gcc", "clang":
            tree = self.c(PAIR, compiler=compiler).share("pair", 0, 8)
            for old, new in changes:
                with self.subTest(compiler=compiler, new=new):
                    tree.main.write_text((PAIR + MAIN).replace(old, new, 1))
                    tree.refused("has changed since the build")

    def test_a_patch_is_not_applied_twice(self):
        for compiler in "gcc", "clang":
            tree = self.c(PAIR, compiler=compiler).share("pair", 0, 8)
            tree.patched()
            tree.refused("has changed since the build")

    def test_a_declaration_made_by_a_macro(self):
        for text in ("#define COUNTER(name) long name\n"
                     + PAIR.replace("long right", "COUNTER(right)"),
                     "#define PAIR(name) struct name { long left, right; }\nPAIR(pair);\n"
                     "_Alignas(64) struct pair pair;\n"):
            for compiler in "gcc", "clang":
                self.c(text, compiler=compiler).share("pair", 0, 8).refused("by a macro")

    def test_a_file_outside_the_root_even_through_a_link(self):
        outside = self.folder / "outside.h"
        outside.write_text(PAIR)
        tree = self.c(f'#include "{outside}"\n').share("pair", 0, 8)
        (tree.root / "outside.h").symlink_to(outside)
        tree.refused("outside the source root")

    def test_shared_memory_and_mapped_files(self):
        tree = self.c(PAIR + SETTERS)
        for mapping, reason in (("path=/dev/shm/ring", "shared memory"),
                                ("path=/data/index.db", "mapped file")):
            tree.plant(f"map start={LINE:#x} {mapping} inode=7 shared=1 time=1\n" + "".join(
                side(t, LINE + 8 * t, f"ip={tree.at[name]:#x}")
                for t, name in enumerate(("set_left", "set_right"))))
            tree.refused(reason)
            self.assertIsNone(tree.finding()["advice_details"]["code"])

    def test_true_sharing(self):
        self.c(PAIR).share("pair", 0, 0).refused("true sharing")

    def test_a_library_s_type_is_not_edited(self):
        tree = self.c("#include <time.h>\n_Alignas(64) struct timespec now;\n").share("now", 0, 8)
        tree.refused("no declaration of yours")
        self.assertIsNone(tree.finding()["advice_details"]["code"])

    def test_a_trailing_array_cannot_just_grow(self):
        tree = self.c("_Alignas(64) struct { long count, slots[]; } table = {2, {1, 2}};\n")
        tree.share("table", 8, 16).refused("set where it is allocated")


@harness.needs_native
@needs_tools
class Edits(TreeCase):
    def test_a_type_that_malloc_also_makes_is_padded_and_keeps_its_initialisers(self):
        tree = self.c(PRINTS + PAIR.replace("pair pair", "pair pair = {1, 2}") + """
            int main(void) {
                for (int i = 0; i < 8; i++) {
                    struct pair *volatile p = malloc(sizeof *p);
                    *p = pair;
                    printf("%ld %ld\\n", p->left, p->right);
                }
            }\n""")
        self.assertIn(f"left;\n    {GAP}\n    long right;", tree.share("pair", 0, 8).patched())

    def test_a_trailing_array_stays_last(self):
        tree = self.c("struct pair { long left, right; char key[1]; };" + SETTERS)
        tree.store(set_left=LINE, set_right=LINE + 8)
        self.assertIn("long right; char key[1]; };", tree.patched())

    def test_a_size_given_as_a_number_grows_with_the_record(self):
        tree = self.c(f"{PRINTS}{PAIR}{SETTERS}"
                      "void *make(void) { struct pair *p = malloc(160); return p; }\n")
        self.assertIn("malloc(800)", tree.store(set_left=LINE, set_right=LINE + 8).patched())

    def test_a_size_given_as_a_number_answers_to_one_edit_only(self):
        tree = self.c(f"{PRINTS}struct trio {{ long a, b, c; }};\n"
                      "_Alignas(64) struct trio first, second;\n"
                      "void *make(void) { struct trio *p = malloc(48); return p; }\n")
        patch, said = tree.plant("".join(
            side(t, tree.at["first"] + 8 * t) + side(t, tree.at["second"] + 8 + 8 * t)
            for t in range(2))).fix()
        self.assertEqual(patch.count(b"against false sharing"), 1)
        self.assertIn("must allow for another edit first", said)

    def test_an_array_behind_a_pointer_grows_only_by_the_size_of_its_own_elements(self):
        text = PRINTS + """long *slots, *other, one;
            void make(int n) { slots = calloc(n, SIZE); }
            void set(long n) { slots[n] = 0; }\n"""
        tree = self.c(text.replace("SIZE", "sizeof(long)"))
        tree.plant("".join(side(t, LINE + 8 * t, f"ip={tree.store_in('set'):#x}")
                           for t in range(2)))
        self.assertIn("calloc(n, sizeof(long[8]))", tree.patched())
        for size in "sizeof *other", "sizeof(one)", "sizeof(other[0])":
            tree.main.write_text(text.replace("SIZE", size))
            tree.refused("side by side")

    def test_neighbouring_structs_are_padded_and_not_their_arrays(self):
        tree = self.c("struct bins { int red[256], blue[256]; long total; };\n"
                      "_Alignas(64) struct bins bins[2];\n").share("bins", 2048, 2056)
        self.assertEqual(tree.finding()["advice_details"]["extra_bytes"], 2112 - 2056)
        self.assertIn("_Alignas(64) int red[256]; int blue[256];", tree.patched())

    def test_a_wide_store_covers_every_member_that_it_touches(self):
        tree = self.c("""struct pair { long depth, entries, era; };
            typedef long both __attribute__((vector_size(16), aligned(8)));
            _Alignas(64) struct pair pair;
            struct pair *some;
            void wide(both value, both *p) { *p = value; }\n""")
        tree.plant(side(0, tree.at["pair"], f"ip={tree.at['wide']:#x}")
                   + side(1, tree.at["pair"] + 16))
        self.assertIn(f"long depth, entries; {GAP} long era;", tree.patched())

    def test_members_that_take_turns_get_regrouping_only_as_an_alternative(self):
        def notes(tail):
            tree = self.c(f"_Alignas(64) struct {{ long put, got, puts; {tail} }} ends;\n")
            tree.plant(side(0, tree.at["ends"]) + side(1, tree.at["ends"] + 8)
                       + side(0, tree.at["ends"] + 16))
            self.assertRegex(tree.patched(), r"long put;.*long got;.*long puts;")
            return tree.finding()["advice_details"]["notes"] or ""

        self.assertIn("group the members by the thread that writes them", notes(""))
        self.assertNotIn("group", notes("char key[1];") + notes("int flag : 1;"))

    def test_variables_of_one_declaration(self):
        tree = self.c("_Alignas(64) long first = 1;\nlong sent = 2, got = 3;\n",
                      "-fno-toplevel-reorder")
        tree.flags = ()
        tree.plant(side(0, tree.at["sent"]) + side(1, tree.at["got"]))
        self.assertIn("_Alignas(64) long sent = 2;\n_Alignas(64) long got = 3;", tree.patched())

    def test_an_array_with_its_uses_in_every_file(self):
        tree = Tree(self, {
            "a.c": PRINTS + """#include "a.h"
                _Alignas(64) long slots[4] = {1, 2, 3};
                int main(void) {
                    printf("%ld\\n", sum());
                    memset(slots, 0, sizeof slots);
                    BUMP(slots[0] + 1);
                    printf("%ld\\n", sum());
                }\n""",
            "a.h": "extern long slots[4];\nlong sum(void);\n"
                   "#define BUMP(i) __atomic_fetch_add(&slots[i], 1, 0)\n",
            "b.c": '#include "a.h"\nstruct { int slots; } other = {2};\n'
                   "long sum(void) { return slots[1] + other.slots * slots[2]; }\n"})
        self.assertIn("slots[4][8] = {{1}, {2}, {3}};", tree.share("slots", 0, 8).patched())

    def test_rows(self):
        tree = self.c("_Alignas(64) int bins[2][4];\nint get(int n) { return bins[n][1]; }\n")
        self.assertIn("bins[2][4 + 16];", tree.share("bins", 4, 24).patched())

    def test_small_blocks_grow_where_they_are_allocated(self):
        tree = self.c(PRINTS + """long *counts[2];
            void *xcalloc(size_t n, size_t size) { return calloc(n, size); }
            void make(int n) { counts[0] = xcalloc(1, sizeof(long)); counts[1] = calloc(n, 8); }
            void set(long n) { *counts[n] = 0; }\n""")
        store = tree.store_in("set")
        heap = 0x7F0004000000
        tree.plant(f"map start={heap:#x} length=0x1000 time=1\n"
                   + "".join(side(t, heap + 16 + 32 * t, f"ip={store:#x}") for t in range(2)))
        self.assertIn("The allocator put", tree.finding()["advice"])
        self.assertRegex(tree.patched(), r"sizeof\(long\) \+ 64 .* calloc\(n \+ 1 \+ 63 / \(8\)")
        # A number that is no size, and a pool that is told the size again.
        for make, reason in (("counts[0] = alloc_slot(n);", "which argument"),
                             ("counts[0] = pool_alloc(sizeof(long)); pool_free(0, sizeof(long));",
                              "gives a block back with its size")):
            tree.main.write_text(f"{PRINTS}long *counts[2];\nvoid make(int n) {{ {make} }}\n")
            tree.refused(reason)

    def test_a_class_nested_in_a_template(self):
        for compiler in "g++", "clang++":
            tree = self.cpp("""#include <atomic>
                template <class T> struct Queue {
                    struct Block {
                        Block() {}
                        /// The reader's.
                        std::atomic<T> front{0};
                    private:
                        /// The writer's.
                        std::atomic<T> tail{0};
                    } block;
                };
                alignas(64) Queue<long> queue;\n""", compiler=compiler).share("queue", 0, 8)
            self.assertIn("In Queue<long>::Block", tree.finding()["advice"])
            self.assertRegex(tree.patched(), r"private:\n.*\n?.*The writer's")

    def test_an_interface_without_members(self):
        tree = self.cpp("""struct Shape { virtual long area() = 0; };
            struct Dot : Shape { long area() override { return 1; } } dot;
            extern "C" long ask(Shape *shape) { return shape->area(); }\n""",
                        "-fno-devirtualize", "-fcf-protection=none")
        tree.flags = ()
        tree.plant(f"load tid=1000 cpu=0 addr={LINE:#x} ip={tree.at['ask']:#x} "
                   "from=hitm count=100\n"
                   + side(1, LINE + 16))
        self.assertIn(f"area() = 0; {GAP} }};", tree.patched())

    def test_a_name_of_ten_kilobytes(self):
        arguments = ", ".join(f"Tag<{n}>" for n in range(1000))
        tree = self.cpp("template <int> struct Tag {};\ntemplate <class...> struct List {};\n"
                        "template <class... T> struct Big { long left, right; List<T...> tags; };\n"
                        f"alignas(64) Big<{arguments}> big;\n").share("big", 0, 8)
        finding = tree.finding()
        self.assertRegex(finding["advice"], r"^In Big<…> \(a.cpp:3\), separate left from right")
        self.assertLess(len(finding["advice_details"]["code"]), 300)
        tree.patched()


@harness.needs_native
@harness.needs("rustc", "git")
class Rust(TreeCase):
    def test_fields_in_another_module_with_every_literal_and_pattern(self):
        tree = Tree(self, {
            "main.rs": """mod stats;
                use stats::Stats;
                #[repr(align(64))]
                pub struct Line(Stats);
                #[no_mangle]
                pub static STATS: Line = Line(Stats::new());
                fn main() {
                    let Stats { hits, misses } = Stats { hits: 3, ..Stats::default() };
                    println!("{hits} {misses} {}", std::hint::black_box(&STATS).0.misses);
                }\n""",
            "stats.rs": """#[derive(Clone, Default)]
                pub struct Stats {
                    pub hits: u64,
                    /// "struct Stats {"
                    pub misses: u64,
                }
                impl Stats {
                    pub const fn new() -> Self {
                        Self { hits: 1, misses: 2 }
                    }
                }\n"""}).share("STATS", 0, 8)
        self.assertIn("from 16 to 128 bytes", tree.finding()["advice"])
        tree.patched()
        with tree.main.open("a") as main:
            main.write("const _: () = assert!(std::mem::size_of::<Stats>() == 128);\n")
        tree.build("sized", "rustc")

    def test_an_array_of_atomics(self):
        tree = Tree(self, {"main.rs": """use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
            #[no_mangle]
            pub static HITS: [AtomicU64; 3] =
                [AtomicU64::new(7), AtomicU64::new(8), AtomicU64::new(9)];
            fn main() {
                HITS[1].fetch_add(1, Relaxed);
                println!("{}", HITS.iter().map(|hits| hits.load(Relaxed)).sum::<u64>());
            }\n"""})
        first = 8 if tree.at["HITS"] % 64 == 56 else 0
        self.assertIn("[Padded<AtomicU64>; 3]", tree.share("HITS", first, first + 8).patched())


if __name__ == "__main__":
    harness.main()
