"""The whole hunt on every program whose sharing a layout mends: record, patch, and record again.

The patched program compiles without a new warning under gcc and clang, passes UBSan's alignment
check, prints the same, and has no false sharing left. Each runs from a scratch copy in which its
rounds are cut down.
"""
import re
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import harness
import verdicts
from edits import apply_patch

WORKLOADS = harness.SHARED / "workloads"
COMPILERS = {".c": ("gcc", "clang"), ".cpp": ("g++", "clang++"), ".rs": ("rustc",)}
FLAGS = {".c": ["-O2", "-pthread", "-Wall", "-Wextra"], ".rs": ["--edition=2021", "-O"],
         ".cpp": ["-O2", "-pthread", "-Wall", "-Wextra", "-fopenmp", "-std=c++17"]}
ALIGNMENT_CHECK = ["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
# Left to the user, for these reasons.
LEFT = {"straddle": "packed", "processes": "shared memory"}
TRIES = 6


@dataclass
class Hunt:
    source: Path
    arguments: list[str]
    shorter: dict[str, str] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    names: tuple[str, ...] = ()  # that a recording must show, where there are several
    output: str = ""
    patch: bytes = b""


def answered(table, program, arguments, shorter):
    return [Hunt(answer.source, [answer.case, *arguments(answer)], shorter)
            for answer in verdicts.read_answers(table, program)
            if answer.verdict in ("false-sharing", "mixed")]


def own_hunts():
    examples = harness.ROOT / "examples"
    return [
        *answered(harness.PROGRAMS / "answers.tsv", "",
                  lambda answer: ["100"] * (answer.source.suffix == ".c"), {"(300)": "(100)"}),
        Hunt(harness.PROGRAMS / "two_counters.c", [], {"1500": "30000000"}, ["-fno-toplevel-reorder"]),
        Hunt(examples / "packet_counters.c", ["8000000"]),
        Hunt(examples / "worker_totals.c", ["60000000"]),
        Hunt(examples / "job_queue.cpp", ["10000000"]),
    ]


def shared_hunts(folder):
    many = folder / "many.c"
    many.write_text(harness.run(sys.executable, WORKLOADS / "many.py", 2).stdout)
    traps = {"100000000": "10000000", "200000000": "60000000", "2500": "12",
             "swapped, 100000": "swapped, 600000"}
    reported = WORKLOADS / "reported"
    return [
        *answered(WORKLOADS / "answers.tsv", "sharing.c", lambda _: ["6000000"], {}),
        *(Hunt(WORKLOADS / "traps.c", [case], traps)
          for case in ("churn", "trailing", "rows", "blocks")),
        *(Hunt(WORKLOADS / "gain.c", [shape, "0"], {"600000000": rounds}) for shape, rounds in
          (("atomic", "60000000"), ("reader", "60000000"), ("store", "900000000"),
           ("update", "400000000"))),
        Hunt(WORKLOADS / "nested.cpp", [], {"50000000": "6000000"}),
        Hunt(many, [], {"100000;": "3000000;"}, names=("s0", "s1")),
        Hunt(reported / "counter_vectors.cpp", [], {"80000000": "15000000"},
             names=("ran_", "idle_", "busy_")),
        Hunt(reported / "padded_off_line.c", [], {"40000000": "10000000"}),
        Hunt(reported / "epoch_record.rs", [], {"150_000_000": "20_000_000"}),
        Hunt(reported / "rwlock_payload.rs", [], {"8_000_000": "1_000_000"}),
        Hunt(WORKLOADS / "defaults/fs.c", ["0.1"]),
        Hunt(WORKLOADS / "defaults/layout.c", ["24"], {"20000000": "6000000"}),
        Hunt(WORKLOADS / "defaults/reuse.c", [], {"15000000": "4000000"}),
        Hunt(WORKLOADS / "names/folded_functions.c", [], {"25000000": "6000000"},
             ["-ffunction-sections", "-fno-ipa-icf", "-fuse-ld=gold", "-Wl,--icf=all"]),
    ]


def compile_in(root, hunt, compiler, *flags):
    """Gives the kinds of warning, each as often as it came."""
    if compiler.startswith("clang"):
        flags = ["-fsyntax-only"]
    else:
        flags = ["-g", *hunt.flags, *(() if compiler == "rustc" else flags), "-o", "program"]
    said = harness.run(compiler, *FLAGS[hunt.source.suffix], hunt.source.name, *flags, cwd=root)
    return sorted(re.findall(r"\[-W[^]]*\]|^warning: (?!\d+ warning).*", said.stderr, re.M))


@harness.needs("gcc", "g++", "clang", "clang++", "rustc", "git")
@unittest.skipIf("-fsanitize=address" in (harness.BUILD / "compile_commands.json").read_text(),
                 "cli.fix covers this code under the sanitizers")
class Fixes(harness.LiveCase):
    def build(self, hunt, name, *flags):
        """Gives the folder and each compiler's warnings."""
        root = self.folder / name
        root.mkdir()
        text = hunt.source.read_text()
        for long, short in hunt.shorter.items():
            text = text.replace(long, short)
        (root / hunt.source.name).write_text(text)
        if hunt.patch:
            apply_patch(hunt.patch, root)
        return root, [compile_in(root, hunt, compiler, *flags)
                      for compiler in COMPILERS[hunt.source.suffix]]

    def build_all(self, hunts, stage, *flags):
        """Programs with the same source and the same patch are built once."""
        distinct = {(hunt.source, hunt.patch): hunt for hunt in hunts}
        with ThreadPoolExecutor() as pool:
            builds = {key: pool.submit(self.build, hunt, f"{self.id()}-{stage}{number}", *flags)
                      for number, (key, hunt) in enumerate(distinct.items())}
        return [builds[hunt.source, hunt.patch].result() for hunt in hunts]

    def record(self, root, hunt, is_enough):
        """A busy machine may run the threads one after the other; then they do not contend."""
        pinning = self.compile("two_cpus.c", "-shared", "-fPIC")
        for _ in range(TRIES):
            done = harness.auxc2c("record", "--source", "timer", "-F", "20000", "-o", "perf.data", "--",
                                  "env", f"LD_PRELOAD={pinning}", "./program", *hunt.arguments,
                                  cwd=root)
            report = harness.report(root / "perf.data")
            if is_enough(report):
                break
        # The examples print their results on stderr, where others print addresses.
        results = re.findall(r"^(?:received|worker|submitted) .*", done.stderr, re.M)
        return done.stdout + "".join(results), report

    def find(self, root, hunt):
        def shows_all(report):
            found = falsely_shared(report)
            return found and all(name in str(found) for name in hunt.names)

        hunt.output, report = self.record(root, hunt, shows_all)
        self.assertTrue(shows_all(report), falsely_shared(report))
        done = harness.auxc2c("fix", cwd=root, text=False)
        reason = LEFT.get(hunt.arguments[0] if hunt.arguments else "")
        if reason:
            self.assertEqual(done.stdout, b"")
            self.assertIn(reason, done.stderr.decode())
        else:
            self.assertTrue(done.stdout, done.stderr)
        hunt.patch = done.stdout

    def hunt(self, hunts):
        before = self.build_all(hunts, "before")
        for hunt, (root, _) in zip(hunts, before):
            with self.subTest(hunt.source.name, arguments=hunt.arguments):
                self.find(root, hunt)
        patched = [(hunt, warnings) for hunt, (_, warnings) in zip(hunts, before) if hunt.patch]
        after = self.build_all([hunt for hunt, _ in patched], "after", *ALIGNMENT_CHECK)
        for (hunt, old_warnings), (root, warnings) in zip(patched, after):
            with self.subTest(hunt.source.name, arguments=hunt.arguments, patch=hunt.patch):
                self.assertEqual(warnings, old_warnings)
                output, report = self.record(root, hunt, ran_side_by_side)
                self.assertEqual(output, hunt.output)
                self.assertTrue(ran_side_by_side(report), report["why_inconclusive"])
                self.assertEqual(falsely_shared(report), [])

    def test_our_programs(self):
        self.hunt(own_hunts())

    @harness.needs_shared
    def test_the_shared_workloads(self):
        self.hunt(shared_hunts(self.folder))


def ran_side_by_side(report):
    """The timer finds no address for a loop that only polls, and says so."""
    return report["conclusive"] or "did not follow from the tick" in report["why_inconclusive"]


def falsely_shared(report):
    return [(finding["name"], finding["share"], finding["advice"]) for finding in report["findings"]
            if finding["verdict"] in ("false-sharing", "mixed")]


if __name__ == "__main__":
    harness.main()
