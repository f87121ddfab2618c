"""Seeded declarations: what the advice says of them is what the compilers then do.

Advice agrees with its verdict and parts no lock; following it changes no value; it edits only the
user's types; and the sizes that it states are sizeof's. $SEEDS asks for more seeds than the first.
"""
import os
import random
import re
from dataclasses import dataclass

import harness
from edits import apply_patch
from planted import side
from trees import STRICT, Tree, TreeCase

COUNT = 60
SEEDS = range(int(os.environ.get("SEEDS", 1)))
SCALARS = ["char", "short", "int", "long", "double"]
HEAD = """#include <pthread.h>
#include <stdio.h>
#include <time.h>
#define PLACE(whole, part) \
    printf(" %ld:%zu", (char *)&whole.part - (char *)&whole, sizeof whole.part)
"""
LOCK, LIBRARY = "pthread_mutex_t", "struct timespec"


class Record:
    """A struct, its variable, and C expressions for the members that can be addressed."""

    def __init__(self, number, dice, is_cxx):
        self.number, self.members, self.values, self.printed = number, [], [], []
        self.types, self.foreign, self.text = [f"s{number}"], {}, ""
        form = dice.choice(["plain", "plain", "derived", "virtual"]) if is_cxx else "plain"
        base = ""
        if form == "derived":
            base = f": {self.nest('base', dice)} "
            self.add(["x", "y"], ["{1, 2}"], ["y"])
        lines = [self.declare(f"m{i}", dice) for i in range(dice.randint(2, 7))]
        is_open = dice.random() < 0.15
        if is_open:
            lines.append("char key[1];")
            self.values.append("{0}")
        self.is_array = not is_open and dice.random() < 0.3
        space = dice.choice([" ", "\n    ", "\n\t", "\r\n  ", " /* ; } */\n  "])
        value = f"{{{', '.join(self.values)}}}"
        values = f" = {{{value}, {value}}}"
        if form == "virtual":
            lines.insert(dice.randint(0, len(lines)), "virtual int f() { return 0; }")
            values = ""
        self.text += (f"struct s{number} {base}{{{space}{space.join(lines)}{space}}};\n"
                      f"__attribute__((aligned(64))) struct s{number} v{number}[2]{values};\n")
        if dice.random() < 0.5:
            self.text += f"struct s{number} *escaped{number};\n"

    def add(self, members, values, printed):
        self.members += members
        self.values += values
        self.printed += printed

    def nest(self, name, dice):
        self.types.append(f"s{self.number}{name}")
        self.text += (f"struct {self.types[-1]} "
                      f"{{ {dice.choice(SCALARS)} x; {dice.choice(SCALARS)} y; }};\n")
        return self.types[-1]

    def declare(self, name, dice):
        kind = dice.choice(["scalar"] * 4 + ["two", "array", "inner", "bits", "lock", "call",
                                             "union", "library"])
        scalar, number = dice.choice(SCALARS), str(dice.randint(1, 7))
        inner = self.nest(name, dice) if kind == "inner" else None
        if kind in ("lock", "library"):
            self.foreign[len(self.members)] = LOCK if kind == "lock" else LIBRARY
        *parts, text = {
            "scalar": ([name], [number], [name], f"{scalar} {name};"),
            "two": ([name, name + "b"], ["0", number], [name + "b"], f"{scalar} *{name}, {name}b;"),
            "array": ([name], [f"{{0, {number}}}"], [name + "[1]"], f"{scalar} {name}[3];"),
            "inner": ([name + ".x", name + ".y"], [f"{{1, {number}}}"], [name + ".y"],
                      f"struct {inner} {name};"),
            "bits": ([], ["1", number], [name + "b"], f"unsigned {name} : 3, {name}b : 9;"),
            "lock": ([name], ["PTHREAD_MUTEX_INITIALIZER"], [], f"{LOCK} {name};"),
            "call": ([name], ["0"], [], f"int (*{name})(int, long);"),
            "union": ([name], [f"{{{number}}}"], [name],
                      f"union {{ {scalar} {name}; char {name}b; }};"),
            "library": ([name], [f"{{1, {number}}}"], [name + ".tv_nsec"], f"{LIBRARY} {name};"),
        }[kind]
        self.add(*parts)
        return text

    def probe(self):
        one = f"v{self.number}[1]"
        return "".join(
            [f'printf("%zu |", __alignof__(struct s{self.number}));']
            + [f'printf(" %zu", sizeof(struct {tag}));' for tag in self.types] + ['printf(" |");']
            + [f"PLACE({one}, {name});" for name in self.members] + ['printf(" |");']
            + [f'printf(" %g", (double){one}.{name});' for name in self.printed] + ['puts("");\n'])


class RustRecord:
    is_array, foreign = False, {}

    def __init__(self, number, dice):
        self.number, self.types = number, [f"s{number}"]
        kinds = [dice.choice(["u8", "u16", "u32", "u64", "u128"])
                 for _ in range(dice.randint(2, 5))]
        self.members = [f"m{i}" for i in range(len(kinds))]
        space = dice.choice([" ", "\n    ", "\r\n\t"])
        fields = "".join(f"{space}{name}: {kind}," for name, kind in zip(self.members, kinds))
        values = ", ".join(f"{name}: {dice.randint(1, 7)}" for name in self.members)
        self.text = (dice.choice(["", "#[repr(C)]\n"])
                     + f"#[derive(Debug)]\npub struct s{number} {{{fields}{space}}}\n#[no_mangle]\n"
                     f"pub static v{number}: Line<s{number}> = Line(s{number} {{ {values} }});\n")

    def probe(self):
        tag, one = self.types[0], f"std::hint::black_box(&v{self.number}).0"
        return "".join(
            [f'print!("{{}} | {{}} |", align_of::<{tag}>(), size_of::<{tag}>());']
            + [f'print!(" {{}}:{{}}", offset_of!({tag}, {name}), size_of_val(&{one}.{name}));'
               for name in self.members] + [f'println!(" | {{:?}}", {one});\n'])


@dataclass
class Layout:
    alignment: int
    sizes: list[int]  # of the record, and of its other types
    members: list[tuple[int, int]]  # offset and size
    values: str


def layouts(program):
    rows = (row.split("|") for row in harness.run(program).stdout.splitlines())
    return [Layout(int(alignment), list(map(int, sizes.split())),
                   [tuple(map(int, member.split(":"))) for member in members.split()], values)
            for alignment, sizes, members, values in rows]


def can_share(low_end, high_start, alignment):
    return any((start + low_end - 1) // 64 == (start + high_start) // 64
               for start in range(0, 64, alignment))


def choose(record, layout, dice):
    """Places on one line, as (element, member, offset into it), for as many threads."""
    def line(element, index, offset):
        return (element * layout.sizes[0] + layout.members[index][0] + offset) // 64

    for index in record.foreign:
        if line(0, index, 0) == line(0, index, 15) and dice.random() < 0.3:
            return [(0, index, 0), (0, index, 8)]
    wanted = (layout.sizes[0] - 1) // 64 if record.is_array else 0
    places = [(element, index, 0) for element in range(1 + record.is_array)
              for index in range(len(layout.members)) if line(element, index, 0) == wanted]
    return sorted(dice.sample(places, min(len(places), dice.randint(2, 3))))


@harness.needs_native
@harness.needs("gcc", "g++", "clang", "clang++", "git")
class Generated(TreeCase):
    def check(self, tree, records, dice):
        before = layouts(tree.program)
        chosen = [choose(record, layout, dice) for record, layout in zip(records, before)]
        tree.plant("".join(
            side(thread, tree.at[f"v{number}"] + element * layout.sizes[0]
                 + layout.members[index][0] + offset)
            for number, (layout, places) in enumerate(zip(before, chosen))
            for thread, (element, index, offset) in enumerate(places) if len(places) > 1))
        findings = {int(re.search(r"\bv(\d+)", finding["name"])[1]): finding
                    for finding in harness.report(tree.recording)["findings"]}
        self.assertEqual(set(findings), {n for n, places in enumerate(chosen) if len(places) > 1})
        self.assertGreater(len(findings), len(records) // 2)
        apply_patch(tree.fix()[0], tree.root)
        for checker in tree.compilers:
            after = layouts(tree.build(checker, checker, *STRICT))
            for number, finding in findings.items():
                record, places = records[number], chosen[number]
                with self.subTest(checker=checker, record=record.text, places=places,
                                  advice=finding["advice"]):
                    self.assertEqual(after[number].values, before[number].values)
                    self.assertLessEqual(len(finding["advice"]), 3 * 68)
                    if places[1][2]:
                        self.check_inside(finding, record.foreign[places[1][1]])
                        self.assertEqual(after[number], before[number])
                    else:
                        self.check_parted(finding, places, before[number], after[number])
                        self.check_sizes(finding, record, before[number], after[number])

    def check_inside(self, finding, foreign_type):
        self.assertIsNone(finding["advice_details"]["code"])
        self.assertNotRegex(finding["advice"], "separate|Align")
        if foreign_type == LOCK:
            self.assertEqual(finding["verdict"], "true-sharing")
            self.assertRegex(finding["advice"], "will not help .*, a lock")

    def check_parted(self, finding, places, before, after):
        self.assertEqual(finding["verdict"], "false-sharing")
        self.assertNotIn("will not help", finding["advice"])
        self.assertEqual(finding["advice_details"]["removed_share"], 1)
        self.assertEqual([size for _, size in after.members], [size for _, size in before.members])
        self.assertEqual(after.members, sorted(after.members))
        for (element, low, _), (other, high, _) in zip(places, places[1:]):
            self.assertFalse(can_share(element * after.sizes[0] + sum(after.members[low]),
                                       other * after.sizes[0] + after.members[high][0],
                                       after.alignment))

    def check_sizes(self, finding, record, before, after):
        details = finding["advice_details"]
        said = re.findall(r"\b(s\d+\w*)\b[^;]*; its size goes from (\d+) to (\d+) bytes",
                          f"{finding['advice']} {details['notes']}")
        sizes = dict(zip(record.types, zip(before.sizes, after.sizes)))
        self.assertTrue(said)
        self.assertEqual([(int(old), int(new)) for _, old, new in said],
                         [sizes[tag] for tag, _, _ in said])
        self.assertEqual(details["extra_bytes"], sum(int(new) - int(old) for _, old, new in said))

    def check_c(self, name, compiler):
        for seed in SEEDS:
            dice = random.Random(f"{compiler} {seed}")
            records = [Record(number, dice, name != "a.c") for number in range(COUNT)]
            text = (HEAD + "".join(record.text for record in records)
                    + f"int main(void) {{\n{''.join(record.probe() for record in records)}}}\n")
            self.check(Tree(self, {name: text}, "-O0", *["-std=c++17"] * (name != "a.c"),
                            compiler=compiler), records, dice)

    def test_c_built_by_gcc(self):
        self.check_c("a.c", "gcc")

    def test_c_built_by_clang(self):
        self.check_c("a.c", "clang")

    def test_cxx_built_by_gcc(self):
        self.check_c("a.cpp", "g++")

    def test_cxx_built_by_clang(self):
        self.check_c("a.cpp", "clang++")

    @harness.needs("rustc")
    def test_rust(self):
        for seed in SEEDS:
            dice = random.Random(seed)
            records = [RustRecord(number, dice) for number in range(COUNT // 3)]
            self.check(Tree(self, {"main.rs": (
                "#![allow(nonstandard_style, dead_code)]\nuse std::mem::*;\n"
                "#[repr(align(64))]\npub struct Line<T>(T);\n"
                + "".join(record.text for record in records)
                + f"fn main() {{\n{''.join(record.probe() for record in records)}}}\n")}),
                records, dice)


if __name__ == "__main__":
    harness.main()
