"""Small source trees with planted sharing, for tests of the advice and of `auxc2c fix`."""
import harness
from edits import apply_patch
from planted import PlantedCase, side

COMPILERS = {".c": ("gcc", "clang"), ".cpp": ("g++", "clang++"), ".rs": ("rustc",), ".go": ("go",),
             ".f90": ("gfortran",), ".f": ("gfortran",)}
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wno-newline-eof"]
CHECKED = [*STRICT, "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
MAIN = "int main(void) { return 0; }\n"


class Tree:
    """Is built when made. `files` maps paths to their text; the first is the main one."""

    def __init__(self, case, files, *flags, compiler=None):
        self.case, self.flags = case, flags
        self.root = case.folder / f"tree{next(case.numbers)}"
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(text.encode())
        self.main = self.root / next(iter(files))
        self.compilers = COMPILERS[self.main.suffix]
        self.units = [f"./{path}" for path in files if path.endswith(self.main.suffix)]
        self.program = self.build("recorded", compiler or self.compilers[0])
        listing = harness.run("nm", "-C", "--defined-only", self.program).stdout
        rows = (line.split(maxsplit=2) for line in listing.splitlines())
        self.at = {row[2].split("(")[0]: int(row[0], 16) for row in rows if len(row) == 3}

    def build(self, name, compiler, *flags):
        program = self.root.with_name(f"{self.root.name}-{name}")
        if compiler == "rustc":
            words = ["--edition=2021", "-Dwarnings", "-Crelocation-model=static", self.units[0]]
        else:
            words = ["-O2", "-no-pie", *self.flags, *flags, *self.units]
        harness.run(compiler, "-g", *words, "-o", program, cwd=self.root)
        return program

    def plant(self, scenario):
        self.recording = self.case.plant(f"elf path={self.program}\n{scenario}")
        return self

    def share(self, symbol, *offsets):
        """One thread updates each offset of the variable."""
        return self.plant("".join(side(thread, self.at[symbol] + offset)
                                  for thread, offset in enumerate(offsets)))

    def store(self, **addresses):
        """One thread stores at each address, with the first instruction of the named function."""
        return self.plant("".join(
            side(thread, address, f"ip={self.at[function]:#x}")
            for thread, (function, address) in enumerate(addresses.items())))

    def store_in(self, function):
        """The address of its first store of a constant."""
        listing = harness.run("objdump", f"--disassemble={function}", "--no-show-raw-insn",
                              self.program)
        return next(int(row.split(":")[0], 16) for row in listing.stdout.splitlines()
                    if "movq" in row or "\tstr" in row)

    def finding(self):
        return harness.report(self.recording)["findings"][0]

    def fix(self, *options, root=None):
        done = harness.auxc2c("fix", "-i", self.recording, "--source-root", root or self.root,
                              *options, text=False)
        return done.stdout, done.stderr.decode()

    def patched(self):
        """Applies the patch, checks that the program prints the same, and gives the main file."""
        before = harness.run(self.program).stdout
        patch, said = self.fix()
        self.case.assertNotIn("alone", said)
        apply_patch(patch, self.root)
        self.refused("")  # It is not applied twice.
        for compiler in self.compilers:
            checked = self.build(compiler, compiler, *CHECKED)
            self.case.assertEqual(harness.run(checked).stdout, before)
        return self.main.read_bytes().decode()

    def refused(self, reason):
        patch, said = self.fix()
        self.case.assertEqual(patch, b"")
        self.case.assertRegex(said, f"left .* alone: .*{reason}")


class TreeCase(PlantedCase):
    def c(self, text, *flags, **options):
        return Tree(self, {"a.c": text + ("" if "main(" in text else MAIN)}, *flags, **options)

    def cpp(self, text, *flags, **options):
        return Tree(self, {"a.cpp": text + ("" if "main(" in text else MAIN)}, *flags, **options)
