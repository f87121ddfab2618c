"""Code that a careless patch would break, and its harmless look-alikes.

Each table is one program, with a variable v@ for each case; @ stands for the case's number. Two
threads share the start of each. A case with a reason must get no hunk; all others must be patched,
compile without a warning, and print what they did.
"""
import re

import harness
from edits import apply_patch
from planted import side
from trees import CHECKED, MAIN, Tree, TreeCase

LINE = "__attribute__((aligned(64)))"
PAIR = f"struct s@ {{ long a@, b@; }};\n{LINE} struct s@ v@ = {{1, 2}}, *p@ = &v@;\n"
SLOTS = f"{LINE} long v@[4] = {{1, 2, 3, 4}};\n"
ROWS = f"{LINE} int v@[2][2] = {{{{1, 2}}, {{3, 4}}}};\n"
TABLE = f"struct s@ {{ long slots@[2], limit; }};\n{LINE} struct s@ v@;\n"
SAFE = None

C_HEAD = """#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>
#define SIXTEEN 16
#define CACHE_LINE 64
#define DECLARE(what) what
#define CLEAR_FROM(x) memset(&(x), 0, 16)
#define TWICE(x) (2 * (x))
long sum_block(const long *p) { return p[0] + p[1]; }
long atomic_sum(const long *p) { return p[0] + p[1]; }
long take_lock(long *p) { return *p; }
long write_all(const void *p, size_t n) { return n && p; }
long thread_start(const void *p, size_t n) { return n && p; }
"""
# The reason, the declarations, and the body of a function that returns a number.
C_CASES = [
    ("packed", PAIR.replace("; };", "; } __attribute__((packed));"), "return 0;"),
    ("packed", f"#pragma pack(push, 1)\n{PAIR}#pragma pack(pop)\n", "return 0;"),
    ("by a macro", PAIR.replace("struct s@ { long a@, b@; };",
                                "DECLARE(struct s@ { long a@; long b@; };)"), "return 0;"),
    ("asserts it", PAIR + '_Static_assert(sizeof(struct s@) == 16, "");', "return 0;"),
    ("asserts it", PAIR + '_Static_assert(offsetof(struct s@, b@) == 8, "");', "return 0;"),
    ("asserts it", PAIR + "typedef struct s@ t@; typedef struct { int n; t@ in[2]; } o@;\n"
     'struct h@ { o@ o; }; _Static_assert(sizeof(struct h@) == 40, "");', "return 0;"),
    (SAFE, PAIR + 'struct h@ { struct s@ *p; }; _Static_assert(sizeof(struct h@) == 8, "");',
     "return sizeof p@;"),
    ("compares its size", PAIR + "typedef char c@[sizeof(struct s@) == 16 ? 1 : -1];", "return 0;"),
    ("would exceed", PAIR + "struct h@ { struct s@ s; char c[CACHE_LINE - sizeof(struct s@)]; };",
     "return 0;"),
    (SAFE, PAIR + "struct h@ { struct s@ s; char c[64 - sizeof(struct s@) % 64]; };",
     "return v@.b@;"),
    (SAFE, PAIR + "struct h@ { struct s@ s; char c[4096 - sizeof(struct s@)]; };",
     "return sizeof(struct h@);"),
    ("reads or writes", PAIR, "return fwrite(&v@, sizeof v@, 0, stdout);"),
    ("reads or writes", PAIR, "return write(-1, p@, 16);"),
    ("reads or writes", PAIR, "return write_all(p@, sizeof *p@);"),
    ("reads or writes", PAIR, "struct iovec i; i.iov_len = sizeof v@; return !i.iov_len;"),
    (SAFE, PAIR, "return thread_start(p@, sizeof *p@) + write(-1, &p@, sizeof p@);"),
    ("compares or hashes", PAIR, "struct s@ c = {1, 2}; return memcmp(&c, &v@, sizeof c);"),
    ("raw bytes", PAIR, "char c[16]; memcpy(c, &v@, sizeof v@); return c[8];"),
    (SAFE, PAIR, "struct s@ c; memcpy(&c, p@, sizeof c); memset(p@, 0, sizeof *p@); return c.b@;"),
    ("as a number", PAIR + "struct s@ *s@ = &v@;", "memset(s@, 0, 16); return v@.b@;"),
    ("as a number", PAIR, "memset(&v@, 0, SIXTEEN); return v@.b@;"),
    ("as a number", PAIR, "struct s@ c; memcpy(&c, p@, 2 * sizeof(long)); return c.b@;"),
    ("next members", PAIR, "memset(&p@->a@, 0, 2 * sizeof(long)); return v@.b@;"),
    ("next members", PAIR, "volatile int n = 1; return (&v@.a@)[n];"),
    ("next members", PAIR, "long *volatile q = &v@.a@; return q[1];"),
    (SAFE, PAIR, "long *q = &v@.a@; memset(&v@.a@, 0, sizeof v@.a@); return *q + v@.b@;"),
    ("also sees it as long", PAIR, "return ((long *)p@)[1];"),
    ("also sees it as uint64_t", PAIR, "return *(uint64_t *)&v@;"),
    ("also sees it as o@", PAIR + "struct o@ { long x, y, z; };", "return ((struct o@ *)p@)->y;"),
    ("also sees it as o@", PAIR + "struct o@ { long x, y, z; } w@;",
     "return ((struct s@ *)&w@)->b@;"),
    (SAFE, PAIR + "struct o@ { struct s@ base; long z; } w@ = {{3, 4}, 5}; struct handle@;",
     "return ((struct s@ *)&w@)->b@ + !(struct handle@ *)p@ + *(long *)p@ + *(char *)p@;"),
    ("in a union", PAIR + "union u@ { struct s@ s; long words[2]; };", "return 0;"),
    ("in a union|no declaration",
     f"{LINE} union {{ struct {{ long a, b; }} s; char all[16]; }} v@;",
     "return 0;"),
    (SAFE, PAIR + "union u@ { struct s@ s; char pad[64]; };", "return v@.b@;"),
    ("one atomic", PAIR + "_Atomic struct s@ w@;", "return 0;"),
    ("may overrun", PAIR, "static _Alignas(8) char c[32]; p@ = (struct s@ *)c; return 0;"),
    ("may overrun", PAIR, "volatile int n = 2; struct s@ *q = malloc(n * 16); free(q); return 0;"),
    ("may overrun", PAIR, "p@ = malloc(2 * sizeof(long)); return 0;"),
    ("may overrun", PAIR + "struct { struct s@ *all; } h@;",
     "h@.all = malloc(4 * SIXTEEN); return 0;"),
    (SAFE, PAIR + "#define SIZE@ (2 * sizeof(struct s@))\n",
     "struct s@ *q = calloc(1, SIZE@), *r = calloc(2, 16), **s = malloc(8); r[1] = q[1] = v@;"
     "long n = r[1].b@; free(q); free(r); free(s); return n;"),
    ("outgrow the stack", PAIR,
     "volatile struct s@ many[100000]; many[5].b@ = 1; return many[5].b@;"),
    (SAFE, PAIR, "static struct s@ many[100000]; struct s@ few[9] = {{1, 2}};"
     "return many[5].b@ + few[0].b@;"),
    (SAFE, f"{LINE} struct {{ long a; union {{ long b; char c; }}; }} v@ = {{1, {{2}}}};",
     "return v@.b;"),
    *(("side by side|declares another", SLOTS, use) for use in (
        "long *p = v@; return p[1] + *(p + 2);", "return sizeof v@ / 8;", "return *v@;",
        "memset(&v@[0], 0, 32); return 0;", "memset(&(v@[0]), 0, 32); return 0;",
        "long *p = &v@[1]; return p[1];", "memset(v@, 0, 4 * sizeof(long)); return 0;",
        "long v@[2] = {5, 6}; return v@[1];", "return sum_block(&v@[0]);",
        "return atomic_sum(&v@[0]);", "CLEAR_FROM(v@[0]); return 0;",
        "long other[4]; memset(other, 0, sizeof v@); return other[0];")),
    (SAFE, SLOTS, "return take_lock(&v@[1]) + TWICE(v@[2]) + (7 & v@[3]) + (v@[0]);"),
    *(("by position", TABLE + more, use) for more, use in (
        ("struct s@ w@ = {{1, 2}, 3};", "return 0;"),
        ("struct o@ { struct s@ in@; } w@ = {.in@ = {{1, 2}, 3}};", "return 0;"),
        ("", "v@ = (struct s@){{1, 2}, 3}; return 0;"))),
    (SAFE, TABLE + "struct o@ { struct s@ in@; } w@; struct s@ x@ = {.limit = 3};",
     "w@.in@.slots@[1] = 2; return x@.limit + w@.in@.slots@[1];"),
    *(("side by side", ROWS, use) for use in (
        "int *volatile p = &v@[0][0]; return p[3];", "int *volatile p = v@[0]; return p[3];")),
    (SAFE, ROWS, "volatile int n = 1; int *row = v@[n]; return row[1] + v@[0][1];"),
]

CXX_HEAD = """#include <cstdio>
#include <cstdlib>
#include <new>
"""
OBJECT = f"struct s@ {{ long a@, b@; long get() {{ return b@; }} }};\n{LINE} s@ v@{{1, 2}};\n"
POINTED = OBJECT + "s@ *p@ = &v@;\n"
CXX_CASES = [
    ("may not be aligned", OBJECT,
     "alignas(8) static char c[256]; return (new (c + 8) s@())->get();"),
    ("may not be aligned", OBJECT, "return static_cast<s@ *>(calloc(1, sizeof(s@)))->get();"),
    (SAFE, POINTED, "auto q = new s@{3, 4}; auto [a, b] = *q; delete q; return a + b;"),
    ("may overrun", POINTED, "alignas(8) char c[16]; return (new (c) s@{1, 2})->get();"),
    ("may overrun", POINTED, "p@ = reinterpret_cast<s@ *>(new char[16]); return 0;"),
    (SAFE, POINTED, "alignas(s@) char c[sizeof(s@)]; return (new (c) s@{1, 2})->get();"),
    ("asserts it", POINTED + "using t@ = s@; class d@ final : public t@ { public: long c; };\n"
     "static_assert(sizeof(d@) == 24);", "return 0;"),
    ("also sees it as long", POINTED, "auto q = new s@(); return reinterpret_cast<long *>(q)[1];"),
    ("by position", TABLE, "v@ = {{1, 2}, 3}; return 0;"),
    ("by position", TABLE + "s@ make@() { return {{1, 2}, 3}; }", "return 0;"),
    ("one atomic", POINTED + "template <class T> struct atomic; atomic<s@> *w@;", "return 0;"),
    (SAFE, f"struct s@ {{ long a; union {{ long b; char c; }}; }};\n{LINE} s@ v@{{1, {{2}}}};",
     "return v@.b;"),
    (SAFE, f"struct s@ {{ long a, b; constexpr s@() : a(1), b(2) {{}} }};\n{LINE} s@ v@, *p@;\n"
     "static_assert(s@().b == 2);", "s@ c = v@; return c.b;"),
    ("defaulted comparison",
     "struct s@ { long a, b; bool operator==(const s@ &) const = default; };\n"
     f"{LINE} s@ v@{{1, 2}}, *p@;", "return v@ == s@{1, 2};"),
]

RUST_PAIR = "pub struct S@ { a: u64, b: u64 }\n"
RUST_STATIC = "#[no_mangle]\npub static v@: Line<S@> = Line(S@ { a: 1, b: 2 });\n"
RUST_SHOWN = 'println!("{:?} {0:#?}", v@.0);'
RUST_CASES = [
    (SAFE, "#[derive(Debug)]\n" + RUST_PAIR, RUST_SHOWN),
    (SAFE, "#[derive(Debug, Clone, PartialEq)]\n" + RUST_PAIR,
     RUST_SHOWN + "assert!(v@.0 == v@.0.clone());"),
    (SAFE, "#[derive(Clone, Debug)]\n"
     "pub struct S@<T: Into<u64> = u64, const N: usize = 1> where T: Copy { a: T, b: T }\n",
     RUST_SHOWN),
    (SAFE, RUST_PAIR + 'mod m@ { pub struct S@ { pub a: u8, pub c: u8 } }',
     'println!("{}", m@::S@ { a: 1, c: 2 }.c);'),
    ("derives Hash", "#[derive(Hash)]\n" + RUST_PAIR, ""),
    ("derives Hash", "#[cfg_attr(all(), derive(Hash))]\n" + RUST_PAIR, ""),
    ("another name", RUST_PAIR + "type T@ = S@;", "T@ { a: 1, b: 2 };"),
    ("asserts it", RUST_PAIR + "const _: () = assert!(size_of::<S@>() == 16);", ""),
    ("would exceed", RUST_PAIR + "struct P@(S@, [u8; 64 - size_of::<S@>()]);", ""),
    ("raw bytes", RUST_PAIR, "unsafe { std::mem::transmute::<[u64; 2], S@>([1, 2]); }"),
    ("another language", "#[repr(C)]\n" + RUST_PAIR + 'extern "C" { fn c@(s: *mut S@); }', ""),
    ("packed struct", RUST_PAIR + "#[repr(packed)]\nstruct P@ { s: S@ }", ""),
    ("may not be aligned", RUST_PAIR, "let mut m = [0u64; 32]; let _ = m.as_mut_ptr() as *mut S@;"),
]


def numbered(cases, form):
    return "".join(form(text, body).replace("@", f"{number}x")
                   for number, (_, text, body) in enumerate(cases))


def c_program(head, cases):
    return (head + numbered(cases, lambda text, body: f"{text}\nlong f@(void) {{ {body} }}\n")
            + "int main(void) {\n"
            + numbered(cases, lambda *_: 'printf("@ %ld\\n", f@());\n') + "}\n")


@harness.needs_native
@harness.needs("gcc", "g++", "clang", "clang++", "git")
class Hazards(TreeCase):
    def check(self, tree, cases, *flags):
        # Each thread uses the whole of its row.
        tree.plant("".join(side(thread, tree.at[f"v{number}x"] + 8 * thread + offset)
                           for number, (_, text, _) in enumerate(cases) for thread in range(2)
                           for offset in ((0, 4) if text == ROWS else (0,))))
        before = harness.run(tree.program).stdout
        patch, said = tree.fix()
        for number, (reason, text, body) in enumerate(cases):
            with self.subTest(text=text, body=body):
                line, = re.findall(rf"^auxc2c: (?:left )?(?:main::)?v{number}x\b.*", said, re.M)
                if reason:
                    self.assertRegex(line, f"alone: .*({reason.replace('@', f'{number}x')})")
                    self.assertNotRegex(patch.decode(), rf"(?m)^[-+].*\D{number}x")
                else:
                    self.assertNotIn("alone", line)
        apply_patch(patch, tree.root)
        for compiler in tree.compilers:
            self.assertEqual(harness.run(tree.build("after", compiler, *flags)).stdout, before)

    def test_c(self):
        for compiler in "gcc", "clang":
            tree = self.c(c_program(C_HEAD, C_CASES), "-O0", compiler=compiler)
            tree.compilers = [compiler]
            self.check(tree, C_CASES, *CHECKED, "-Wno-error")

    def test_cxx(self):
        tree = self.cpp(c_program(CXX_HEAD, CXX_CASES), "-O0", "-std=c++20")
        self.check(tree, CXX_CASES, *CHECKED)

    @harness.needs("rustc")
    def test_rust(self):
        self.check(Tree(self, {"main.rs": (
            "#![allow(unused, non_upper_case_globals)]\nuse std::mem::size_of;\n"
            "#[repr(align(64))]\npub struct Line<T>(T);\n"
            + numbered(RUST_CASES, lambda text, _: f"{text}\n{RUST_STATIC}") + "fn main() {\n"
            + numbered(RUST_CASES, lambda _, body: f"std::hint::black_box(&v@); {{ {body} }}\n")
            + "}\n")}), RUST_CASES)

    def test_dialects_without_alignas(self):
        text = f"struct pair {{ long a, b; }};\n{LINE} struct pair pair;\n"
        for tree in self.c(text, "-std=c99"), self.cpp(text, "-std=c++98"):
            self.assertIn(f"{LINE} long b;", tree.share("pair", 0, 8).patched())

    def test_a_header_that_cxx_includes_too(self):
        tree = Tree(self, {"a.c": '#include "a.h"\nstruct pair pair;\n' + MAIN,
                           "a.h": f"struct pair {{ long a, b; }} {LINE};\n",
                           "b.cpp": '#include "a.h"\n'})
        tree.share("pair", 0, 8).patched()
        harness.run("g++", "-fsyntax-only", tree.root / "b.cpp")

    def test_other_programs_in_the_tree(self):
        tree = Tree(self, {
            "src/a.c": f'#include "lib/a.h"\n{LINE} long slots[4];\n'
                       f'{LINE} struct pair pair;\n{MAIN}',
            "include/lib/a.h": "extern long slots[4];\nstruct pair { long a, b; };\n",
            "include/lib/all.h": '#include "a.h"\n',
            "tool.cpp": "#include <lib/all.h>\nlong get() { return slots[1]; }\n",
            "stranger.cpp": "long slots[2], got = slots[1];\nstruct pair {};\n"
                            "static_assert(sizeof(pair) == 1);\n"}, "-Iinclude")
        patch = tree.share("slots", 0, 8).fix()[0].decode()
        self.assertIn("+long get() { return slots[1][0]; }", patch)
        self.assertNotIn("stranger", patch)
        self.assertTrue(tree.share("pair", 0, 8).fix()[0])
        (tree.root / "tool.cpp").write_text(
            "#include <lib/all.h>\nstatic_assert(sizeof(pair) == 16);")
        tree.refused("tool.cpp:2 asserts it")

    def test_a_use_outside_the_root(self):
        tree = Tree(self, {"in/a.c": f"{LINE} long slots[4];\n{MAIN}",
                           "out/b.c": "extern long slots[];\n"
                                      "long get(void) { return slots[1]; }\n"})
        patch, said = tree.share("slots", 0, 8).fix(root=tree.root / "in")
        self.assertEqual(patch, b"")
        self.assertIn("out/b.c uses slots too", said)

    def test_variables_that_a_section_makes_a_table_of(self):
        entry = '__attribute__((section("table"), used)) long'
        tree = self.c(f"{LINE} {entry} first = 1;\n{entry} a = 2;\n{entry} b = 3;\n",
                      "-fno-toplevel-reorder")
        tree.plant(side(0, tree.at["a"]) + side(1, tree.at["b"])).refused("read as a table")


if __name__ == "__main__":
    harness.main()
