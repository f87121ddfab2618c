"""--heap on real programs, which themselves say what the log must hold."""
import glob
import os
import re
import shutil
import subprocess
import unittest

import harness
from harness import auxc2c, needs, run, tool

OTHER_ALLOCATORS = [path for name in ("libjemalloc.so.2", "libtcmalloc_minimal.so.4")
                    for path in glob.glob(f"/usr/lib/*/{name}")]


@needs("c++", "addr2line")
class Tracking(harness.LiveCase):
    def check(self, program, recorder=harness.AUXC2C, **environment):
        data = self.folder / "heap.data"
        done = run(recorder, "record", "--source", "timer", "--heap", "-o", data, "--", program,
                   env=os.environ | environment)
        self.assertNotIn("heap", done.stderr.replace(str(data), ""))
        claims = [line.split() for line in done.stdout.splitlines()]
        self.assertEqual(len(claims), 37)
        questions = "".join(f"block {' '.join(claim[1:4])}\n" for claim in claims)
        answers = tool("ask_machine", data, input=questions).stdout.splitlines()
        self.assertEqual(len(answers), len(claims))
        sifted = tool("ask_machine", data, input=questions.replace("block", "expect") + questions)
        self.assertEqual(sifted.stdout.splitlines(), answers)
        callers = {word.rpartition(":")[2] for answer in answers for word in answer.split("\t")
                   if word.startswith(f"{program}:")}
        lines = {}
        for word in run("addr2line", "-a", "-i", "-e", program, *callers).stdout.splitlines():
            if word.startswith("0x"):
                own = lines[f"{program}:{int(word, 16):#x}"] = []
            elif "allocations.cpp:" in word:
                own.append(word.split("allocations.cpp:")[1].split()[0])
        for (name, _, _, _, start, size, line), answer in zip(claims, answers):
            with self.subTest(name):
                if size == "0":
                    self.assertEqual(answer, "-")
                    continue
                words = answer.split("\t")
                self.assertEqual(words[:2], [start, size])
                self.assertIn(line, [n for word in words[2:] for n in lines.get(word, [])])
                self.assertNotIn("libauxc2c-heap", answer)

    def plain(self):
        return self.compile("allocations.cpp", "-std=c++17", "-O0")

    def test_unoptimised(self):
        self.check(self.plain())

    def test_without_frame_pointers(self):
        self.check(self.compile("allocations.cpp", "-std=c++17", "-O2", "-fomit-frame-pointer"))

    @unittest.skipUnless(OTHER_ALLOCATORS, "neither jemalloc nor tcmalloc is installed")
    def test_other_allocators(self):
        for allocator in OTHER_ALLOCATORS:
            with self.subTest(allocator):
                self.check(self.compile("allocations.cpp", "-std=c++17", "-O0",
                                        "-Wl,--no-as-needed", allocator))

    def test_installed_under_a_path_with_spaces(self):
        prefix = self.folder / "my tools [1]"
        for folder in ("bin", "lib64/auxc2c", "tmp"):
            (prefix / folder).mkdir(parents=True)
        recorder = shutil.copy(harness.AUXC2C, prefix / "bin")
        refused = run(recorder, "record", "--heap", "-o", prefix / "x", "--", "true", status=2)
        self.assertIn("libauxc2c-heap.so", refused.stderr)
        shutil.copy(harness.BUILD / "libauxc2c-heap.so", prefix / "lib64/auxc2c")
        self.check(self.plain(), recorder)
        self.check(self.plain(), recorder, TMPDIR=str(prefix / "tmp"))
        self.assertEqual(os.listdir(prefix / "tmp"), [])

    def test_the_size_that_is_told_includes_the_log(self):
        data = self.folder / "size.data"
        done = auxc2c("record", "--heap", "-o", data, "--", self.plain())
        number, unit = re.search(r"\(([0-9.]+) ([kM])B\)", done.stderr).groups()
        self.assertAlmostEqual(float(number), data.stat().st_size / {"k": 1e3, "M": 1e6}[unit],
                               delta=0.1)

    def test_a_report_takes_memory_for_the_sampled_blocks_alone(self):
        """Every block lies on the contended line, and millions are used between two samples."""
        program, data = self.compile("heap_churn.c", "-O1"), self.folder / "churn.data"
        peaks = []
        for millions in (0, 6):
            auxc2c("record", "--source", "timer", "--heap", "-o", data, "--", program, millions)
            with subprocess.Popen([harness.AUXC2C, "report", "--json", "-i", data],
                                  stdout=subprocess.PIPE, text=True) as reader:
                self.assertRegex(reader.stdout.read(), r'"allocated_at": ?"heap_churn.c:')
                peaks.append(os.wait4(reader.pid, 0)[2].ru_maxrss * 1024)
        self.assertGreater(data.stat().st_size, 30e6)
        if "-fsanitize=address" not in (harness.BUILD / "compile_commands.json").read_text():
            self.assertLess(peaks[1] - peaks[0], 20e6)

    def test_static_program_is_pointed_out(self):
        program = self.compile("placed.c", "-static")
        done = auxc2c("record", "--heap", "-o", self.folder / "static.data", "--", program)
        self.assertIn("statically linked", done.stderr)
        self.assertNotIn("saw no allocations", done.stderr)


if __name__ == "__main__":
    harness.main()
