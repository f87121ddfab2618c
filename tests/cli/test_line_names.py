"""The accesses to one line agree on a name, however much each instruction shows."""
import platform
import unittest

import harness
from dialects import instruction
from planted import LINE, MEMORY, side
from trees import TreeCase

SOURCE = """#include <atomic>
struct Base { std::atomic<long> first; };
struct Derived : Base { std::atomic<long> second; };
extern "C" {
void as_base(Base *base) { base->first++; }
void as_derived(Derived *derived) { derived->second++; }
void untyped(void *p) { __atomic_fetch_add((long *)p, 1, __ATOMIC_RELAXED); }
}
"""


@harness.needs("g++", "objdump")
@unittest.skipUnless(platform.machine() == "x86_64", "looks for x86-64 instructions")
class LineNames(TreeCase):
    def test_one_object_has_one_name(self):
        tree = self.cpp(SOURCE, "-fno-ipa-icf")
        for places, name, fields in (
                ({"as_base": 0, "as_derived": 8}, "Derived", {"Derived.first", "Derived.second"}),
                ({"as_base": 16, "as_derived": 8}, "Base + Derived",
                 {"Base.first", "Derived.second"}),
                ({"untyped": 8, "as_derived": 8}, "Derived", {"Derived.second"})):
            finding = tree.plant(MEMORY + "".join(
                side(thread, LINE + offset, f"ip={instruction(tree.program, function):#x}")
                for thread, (function, offset) in enumerate(places.items()))).finding()
            self.assertEqual(finding["name"], name)
            self.assertEqual({field["name"] for field in finding["fields"]}, fields)


if __name__ == "__main__":
    harness.main()
