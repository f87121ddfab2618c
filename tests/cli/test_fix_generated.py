"""Seeded struct declarations: what the advice says of them is what the compilers then do."""
import random
import re

import harness
from edits import apply_patch
from planted import side
from trees import STRICT, Tree, TreeCase

COUNT = 60
SCALARS = ["char", "short", "int", "long", "double"]
HEAD = """#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
struct inner { int x; char y; };
"""


class Record:
    """A struct, its variable, and C expressions for the members that can be addressed."""

    def __init__(self, number, dice):
        self.number, self.members, self.values, self.printed = number, [], [], []
        lines = [self.declare(f"m{i}", dice) for i in range(dice.randint(2, 7))]
        self.is_open = dice.random() < 0.15
        if self.is_open:
            lines.append("char key[1];")
            self.values.append("{0}")
        self.is_array = not self.is_open and dice.random() < 0.3
        space = dice.choice([" ", "\n    ", "\n\t", " /* ; } */\n  "])
        value = f"{{{', '.join(self.values)}}}"
        self.text = (f"struct s{number} {{{space}{space.join(lines)}{space}}};\n"
                     f"__attribute__((aligned(64))) struct s{number} v{number}[2] = "
                     f"{{{value}, {value}}};\n")
        if dice.random() < 0.5:
            self.text += f"struct s{number} *escaped{number};\n"

    def declare(self, name, dice):
        kind = dice.choice(["scalar"] * 4 + ["two", "array", "inner", "bits", "lock", "call"])
        scalar, number = dice.choice(SCALARS), str(dice.randint(1, 7))
        names, values, printed, text = {
            "scalar": ([name], [number], [name], f"{scalar} {name};"),
            "two": ([name, name + "b"], ["0", number], [name + "b"], f"{scalar} *{name}, {name}b;"),
            "array": ([name], [f"{{0, {number}}}"], [name + "[1]"], f"{scalar} {name}[3];"),
            "inner": ([name + ".x"], [f"{{1, {number}}}"], [name + ".y"], f"struct inner {name};"),
            "bits": ([], ["1", number], [name + "b"], f"unsigned {name} : 3, {name}b : 9;"),
            "lock": ([name], ["PTHREAD_MUTEX_INITIALIZER"], [], f"pthread_mutex_t {name};"),
            "call": ([name], ["0"], [], f"int (*{name})(int, long);"),
        }[kind]
        self.members += names
        self.values += values
        self.printed += printed
        return text

    def probe(self):
        """Prints "number size alignment | offset:size of each member | values"."""
        tag, one = f"struct s{self.number}", f"v{self.number}[1]"
        return "".join(
            [f'printf("{self.number} %zu %zu |", sizeof({tag}), __alignof__({tag}));']
            + [f'printf(" %zu:%zu", offsetof({tag}, {name}), sizeof {one}.{name});'
               for name in self.members]
            + ['printf(" |");'] + [f'printf(" %g", (double){one}.{name});' for name in self.printed]
            + ['puts("");\n'])


def layouts(program):
    found = []
    for row in harness.run(program).stdout.splitlines():
        head, members, values = row.split("|")
        found.append((*map(int, head.split()[1:]),
                      [tuple(map(int, member.split(":"))) for member in members.split()], values))
    return found


def can_share(low_end, high_start, alignment):
    return any((start + low_end - 1) // 64 == (start + high_start) // 64
               for start in range(0, 64, alignment))


@harness.needs_native
@harness.needs("gcc", "g++", "clang", "clang++", "git")
class Generated(TreeCase):
    def choose(self, record, layout, dice):
        """Members on one line, as (element, index), for as many threads."""
        size, _, members, _ = layout
        places = [(element, index) for element in range(1 + record.is_array)
                  for index in range(len(members))]

        def line(place):
            return (place[0] * size + members[place[1]][0]) // 64

        wanted = (size - 1) // 64 if record.is_array else 0
        places = [place for place in places if line(place) == wanted]
        return sorted(dice.sample(places, min(len(places), dice.randint(2, 3))))

    def check(self, seed, name, compiler):
        dice = random.Random(seed)
        records = [Record(number, dice) for number in range(COUNT)]
        tree = Tree(self, {name: HEAD + "".join(record.text for record in records)
                           + f"int main(void) {{\n{''.join(r.probe() for r in records)}}}\n"},
                    compiler=compiler)
        before = layouts(tree.program)
        chosen = [self.choose(record, layout, dice) for record, layout in zip(records, before)]
        tree.plant("".join(
            side(thread, tree.at[f"v{number}"] + element * size + members[index][0])
            for number, ((size, _, members, _), places) in enumerate(zip(before, chosen))
            for thread, (element, index) in enumerate(places) if len(places) > 1))
        findings = {int(re.match(r"v(\d+)", finding["name"])[1]): finding
                    for finding in harness.report(tree.recording)["findings"]}
        self.assertEqual(set(findings), {n for n, places in enumerate(chosen) if len(places) > 1})
        self.assertGreater(len(findings), COUNT // 2)
        patch, said = tree.fix()
        self.assertNotIn("alone", said)
        apply_patch(patch, tree.root)
        for checker in tree.compilers:
            after = layouts(tree.build(checker, checker, *STRICT))
            for number, finding in findings.items():
                with self.subTest(checker=checker, record=records[number].text):
                    self.compare(finding, chosen[number], before[number], after[number])

    def compare(self, finding, places, before, after):
        size, alignment, members, values = after
        self.assertEqual(values, before[3])
        self.assertEqual(members, sorted(members))
        self.assertEqual([size for _, size in members], [size for _, size in before[2]])
        self.assertEqual(finding["advice_details"]["extra_bytes"], size - before[0])
        self.assertEqual(finding["advice_details"]["removed_share"], 1)
        self.assertEqual(finding["verdict"], "false-sharing")
        self.assertNotIn("will not help", finding["advice"])
        self.assertLessEqual(len(finding["advice"]), 3 * 68)
        for (element, low), (other, high) in zip(places, places[1:]):
            self.assertFalse(can_share(element * size + sum(members[low]),
                                       other * size + members[high][0], alignment))

    def test_c_built_by_gcc(self):
        self.check(1, "a.c", "gcc")

    def test_c_built_by_clang(self):
        self.check(2, "a.c", "clang")

    def test_cxx_built_by_gcc(self):
        self.check(3, "a.cpp", "g++")

    def test_cxx_built_by_clang(self):
        self.check(4, "a.cpp", "clang++")


if __name__ == "__main__":
    harness.main()
