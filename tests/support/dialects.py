"""Source trees in Go and Fortran, with planted sharing."""
import re

import harness
from edits import apply_patch
from planted import LINE, SECOND, side
from trees import Tree


def instruction(program, function, pattern=r"lock"):
    """The address of the first such instruction in the function with this symbol."""
    code = harness.run("objdump", "--no-show-raw-insn", f"--disassemble={function}", program).stdout
    return int(re.search(rf"(\w+):\s+{pattern}", code)[1], 16)


class DialectTree(Tree):
    def __init__(self, case, files, *flags):
        self.files = files
        super().__init__(case, files, *flags)

    def build(self, name, compiler, *flags):
        program = self.root.with_name(f"{self.root.name}-{name}")
        if compiler == "go":
            harness.run("go", "build", *self.flags, "-o", program, ".", cwd=self.root)
        else:
            harness.run(compiler, "-g", "-O2", "-fopenmp", "-no-pie", *self.flags, *flags,
                        *self.units, "-o", program, cwd=self.root)
        return program

    def on_heap(self, function, *offsets):
        """One thread for each offset into a heap line, in the function's atomic instruction."""
        ip = instruction(self.program, function)
        return self.plant("map start=0x7f0000000000 length=0x10000000\n" + "".join(
            side(thread, LINE + offset, f"ip={ip:#x}") for thread, offset in enumerate(offsets)))

    def first_of_a_pair(self, *symbols):
        """Of three words in a row, two share a line."""
        addresses = {self.at[symbol] for symbol in symbols}
        return next(symbol for symbol in symbols
                    if self.at[symbol] + 8 in addresses and self.at[symbol] % 64 != 56)

    def fields(self):
        return {field["name"] for field in self.finding()["fields"]}

    def restore(self):
        for path, text in self.files.items():
            (self.root / path).write_bytes(text.encode())

    def patched_all(self, *plantings):
        """Each is (method, arguments...). Checks the output and the stated sizes."""
        scenario, sizes = "", {}
        for turn, (method, name, *offsets) in enumerate(plantings, 1):
            advice = method(name, *offsets).finding()["advice"]
            stated = re.search(r"goes from \d+ to (\d+) bytes", advice)
            if method == self.share:
                sizes[name] = int(stated[1])
            # Each has its own time and its own page of the heap, so that none meets another.
            own = self.scenario.replace(f"{LINE >> 12:#x}", f"{(LINE >> 12) + turn:#x}")
            scenario += own.replace(" count=", f" time={turn * SECOND} count=")
        patch, said = self.plant(scenario).fix("--show-all")
        self.case.assertNotIn("alone", said)
        apply_patch(patch, self.root)
        self.case.addCleanup(self.restore)
        self.refused("")
        program = self.build("patched", self.compilers[0], "-fcheck=bounds")
        self.case.assertEqual(harness.run(program).stdout, harness.run(self.program).stdout)
        listing = harness.run("nm", "-S", program).stdout
        for name, size in sizes.items():
            self.case.assertEqual(int(re.search(rf"(\w+) \w {name}$", listing, re.M)[1], 16), size)
        return "".join((self.root / path).read_text() for path in self.files)

    def plant(self, scenario):
        self.scenario = scenario
        return super().plant(scenario)

    def refused_with(self, marker, addition, reason):
        """Nothing is patched once the main file has the addition before the marker."""
        self.main.write_text(self.main.read_text().replace(marker, f"{addition}\n{marker}", 1))
        try:
            with self.case.subTest(addition):
                self.refused(reason)
        finally:
            self.restore()
