"""Truncated and corrupted inputs, always the same ones. scripts/fuzz searches for new ones."""
import json
import random
import re
import sys

from harness import ROOT, Case, auxc2c, main, needs, needs_library, needs_native, run, tool
from planted import PlantedCase, side

sys.path += [str(ROOT / "tests" / "fuzz"), str(ROOT / "tests" / "traces")]
from seeds import RECORDING_TARGETS, make_seeds, write_seeds

COPIES = {"container": 1500, "spe": 500, "pt": 400, "coresight": 500, "archive": 200,
          "snapshot": 300, "parts": 500, "packets": 200, "itrace": 2000, "instructions": 300,
          "lists": 500, "module": 300}
COMMANDS = [["report", "--stdio"], ["report", "--json"], ["script"], ["dump"], ["info"],
            ["inject", "-o", "injected"], ["archive", "-o", "packed.tar.zst"]]


@needs_native
class Damage(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.seeds = make_seeds(cls.folder)

    @needs_library("libipt")
    @needs_library("OpenCSD")
    def test_the_seeds_are_sound(self):
        """A seed that is refused, or whose program is not found, would exercise little."""
        for target in RECORDING_TARGETS:
            for name, content in list(self.seeds[target].items())[:1]:
                with self.subTest(target, name=name):
                    (self.folder / "sound").write_bytes(content)
                    done = auxc2c("script", "-i", self.folder / "sound", "--itrace=bMe")
                    self.assertGreater(len(done.stdout.splitlines()), 20)
                    self.assertNotIn("Failed to get instruction", done.stdout)

    def test_the_library_survives(self):
        for target, paths in write_seeds(self.folder, self.seeds).items():
            with self.subTest(target):
                done = tool("fuzz_seeded", target, self.folder, COPIES[target], *paths, timeout=400)
                self.assertEqual(int(done.stdout), len(paths) + COPIES[target])

    def damaged(self, chance, content):
        """Spares the paths, so that they go on naming only the test's own files."""
        copy = bytearray(content)
        for _ in range(chance.randint(1, 8)):
            at = chance.randrange(len(copy))
            if b"/" not in content[max(at - 24, 0):at + 24]:
                copy[at] = chance.choice([0, 0xFF, 0x80, copy[at] ^ 1, chance.randrange(256)])
        return copy[:chance.randrange(len(copy))] if chance.random() < 0.3 else copy

    def test_the_commands_end_with_0_or_2(self):
        chance, statuses = random.Random(1), set()
        for number in range(15 * len(COMMANDS)):
            target = RECORDING_TARGETS[number % len(RECORDING_TARGETS)]
            seeds = list((self.seeds[target] or self.seeds["container"]).values())
            (self.folder / "damaged").write_bytes(self.damaged(chance, chance.choice(seeds)))
            done = auxc2c(*COMMANDS[number % len(COMMANDS)], "-i", "damaged", cwd=self.folder,
                          env={"TMPDIR": str(self.folder)}, status=None, timeout=60)
            self.assertIn(done.returncode, (0, 2), f"case {number}, {done.args}: {done.stderr}")
            if done.returncode:
                self.assertRegex(done.stderr, "(?m)^auxc2c: (?!warning)")
            statuses.add(done.returncode)
        self.assertEqual(statuses, {0, 2})


@needs_native
@needs("cc", "nm", "readelf")
class DamagedDebugInformation(PlantedCase):
    def test_the_last_string_has_no_end(self):
        """libdw would read on past it, which ASan sees."""
        elf, at = self.layouts()
        program = self.compile("layouts.c", "-no-pie")
        content = bytearray(program.read_bytes())
        sections = re.findall(r"\.debug_(?:line_)?str +\w+ +\w+ (\w+) (\w+)",
                              run("readelf", "-SW", program).stdout)
        self.assertTrue(sections)
        for offset, size in sections:
            content[int(offset, 16) + int(size, 16) - 1] = ord("!")
        program.write_bytes(content)
        found = self.analyse(elf + side(0, at["tally"]) + side(1, at["tally"] + 8))
        self.assertEqual(found["findings"][0]["name"], "tally")
        self.assertNotIn("!", json.dumps(found))


if __name__ == "__main__":
    main()
