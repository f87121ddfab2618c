"""The whole hunt on every program whose sharing a layout mends: record, patch, and record again.

The patched program compiles without a new warning under gcc and clang, passes UBSan's alignment
check, prints the same, and has no false sharing left. Each runs from a scratch copy in which its
rounds are cut down.
"""
import itertools
import os
import re
import subprocess
import sys
import tempfile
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
LEFT = {"straddle": "packed", "processes": "shared memory", "keep": "shared memory",
        "unique-array": "lying side by side", "captures": "lying side by side"}
TRIES = 8


@dataclass
class Hunt:
    source: Path
    arguments: list[str]
    shorter: dict[str, str] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    names: tuple[str, ...] = ()  # that a recording must show, where there are several
    build: str = ""  # a shell command in place of the compiler, whose arguments are "$@"
    root: Path = Path()
    recording: Path = Path()
    outputs: set[str] = field(default_factory=set)
    patch: bytes = b""
    said: str = ""
    falsely_shared: list[tuple] = field(default_factory=list)


def answered(table, program, arguments, shorter):
    return [Hunt(answer.source, [answer.case, *arguments(answer)], shorter)
            for answer in verdicts.read_answers(table, program)
            if answer.verdict in ("false-sharing", "mixed") and answer.source.suffix in COMPILERS]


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
    plugged = folder / "plugged.c"
    plugged.write_text("".join((WORKLOADS / "defaults" / name).read_text()
                               for name in ("withlib.c", "plug.c")))
    traps = {"100000000": "10000000", "200000000": "60000000", "2500": "6",
             "swapped, 100000": "swapped, 2000000"}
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
        # The reader's load overwrites its own pointer, which hides its address from most ticks.
        Hunt(reported / "epoch_record.rs", [], {
            "150_000_000": "6_000_000",
            "m.era.0.load(Acquire)": "(m.era.0.load(Acquire), std::hint::black_box(&**m)).0"}),
        Hunt(reported / "rwlock_payload.rs", [], {"8_000_000": "1_000_000"}),
        Hunt(WORKLOADS / "defaults/fs.c", ["0.1"]),
        Hunt(WORKLOADS / "defaults/phase.c", ["0", "0.08", "0"]),
        Hunt(WORKLOADS / "defaults/bit_test_and_set.c", [], {"25000000": "6000000"}),
        Hunt(WORKLOADS / "defaults/layout.c", ["24"], {"20000000": "6000000"}),
        Hunt(WORKLOADS / "defaults/heap_drops_root.c", ["as is"], {"25000000": "6000000"}),
        Hunt(WORKLOADS / "defaults/traced_heap.c", [],
             {"20000": "100000000", '__asm__ volatile("int3");': ""}),
        Hunt(WORKLOADS / "defaults/shared_mremap.c", ["keep"], {"25000000": "6000000"}),
        Hunt(plugged, [], {"now()+.6": "now()", "now()+.4": "now()+.08", "F1": "a", "F2": "b"}),
        Hunt(WORKLOADS / "defaults/reuse.c", [], {"15000000": "4000000"}),
        Hunt(WORKLOADS / "names/folded_functions.c", [], {"25000000": "6000000"},
             ["-ffunction-sections", "-fno-ipa-icf", "-fuse-ld=gold", "-Wl,--icf=all"]),
        *toolchain_hunts(),
    ]


def toolchain_hunts():
    builds = {
        "debug_sup.c": 'gcc "$@" && cp program twin && dwz --dwarf-5 -m common program twin',
        "discarded_locals.c": 'gcc "$@" -Wl,-x',
        "dropped_code.c": 'gcc "$@" -ffunction-sections -Wl,--gc-sections',
        "relative_dwo.c": 'gcc "$@" -gsplit-dwarf -fdebug-prefix-map="$PWD"=.',
        "remapped_text.c": 'gcc "$@" -no-pie',
        "type_in_library.cpp": "clang++ -g -shared -fPIC -DLIBRARY type_in_library.cpp "
                               '-o libstats.so && clang++ "$@" -fno-openmp ./libstats.so',
        "zstd_sections.c": 'gcc "$@" -Wl,--compress-debug-sections=zstd',
    }
    # The dropped function need only reach over the live code.
    shorter = {"25000000": "4000000", "X4(*p = *p;)": "*p = *p; *p = *p;"}
    return [Hunt(WORKLOADS / "names" / name, [], shorter, build=build)
            for name, build in builds.items()]


def in_parallel(function, items):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(function, items))


def warnings_of(root, hunt, compiler, *flags):
    """Builds the program, or with clang only checks it. Gives each kind as often as it came."""
    command = [compiler]
    if compiler.startswith("clang"):
        flags = ["-fsyntax-only"]
    else:
        command = ["sh", "-c", hunt.build, "sh"] if hunt.build else command
        flags = ["-g", *hunt.flags, *(() if compiler == "rustc" else flags), "-o", "program"]
    said = harness.run(*command, *FLAGS[hunt.source.suffix], hunt.source.name, *flags, cwd=root)
    return sorted(re.findall(r"\[-W[^]]*\]|^warning: (?!\d+ warning).*", said.stderr, re.M))


def slow_first(hunts):
    return sorted(hunts, key=lambda hunt: hunt.source.suffix == ".c")


@harness.needs("gcc", "g++", "clang", "clang++", "rustc", "git")
@unittest.skipIf("-fsanitize=address" in (harness.BUILD / "compile_commands.json").read_text(),
                 "cli.fix covers this code under the sanitizers")
class Fixes(harness.LiveCase):
    numbers = itertools.count()

    def copy(self, hunt):
        root = Path(tempfile.mkdtemp(dir=self.folder))
        text = hunt.source.read_text()
        for long, short in hunt.shorter.items():
            text = text.replace(long, short)
        (root / hunt.source.name).write_text(text)
        return root

    def record(self, hunt, skew):
        pinning = self.compile("two_cpus.c", "-shared", "-fPIC")
        hunt.recording = self.folder / f"{next(self.numbers)}.data"
        done = harness.auxc2c("record", "--source", "timer", "-F", "20000", "-o", hunt.recording,
                              "--", "env", f"LD_PRELOAD={pinning}", f"HEAP_SKEW={skew}", "./program",
                              *hunt.arguments, cwd=hunt.root)
        # The examples print their results on stderr, where others print addresses.
        results = re.findall(r"^(?:received|worker|submitted) .*", done.stderr, re.M)
        hunt.outputs.add(done.stdout + "".join(results))

    def record_until(self, hunts, is_enough):
        """Threads do not contend if a busy machine runs them in turn, or if a line's edge happens
        to fall between their data; so each try has the heap somewhere else."""
        for attempt in range(TRIES):
            for hunt in hunts:
                self.record(hunt, 64 + 16 * attempt)
            hunts = [hunt for hunt, done in zip(hunts, in_parallel(is_enough, hunts)) if not done]
        self.assertFalse([(hunt.source.name, hunt.arguments, hunt.said) for hunt in hunts])

    def patch(self, hunts):
        """Building takes most of the time, so the cases of a program share a copy where they can."""
        copies = {}
        for hunt in hunts:
            for root, patches in copies.setdefault(hunt.source, {}).items():
                if hunt.patch in patches or applies(hunt.patch, root):
                    break
            else:
                root = self.copy(hunt)
                apply_patch(hunt.patch, root)
            copies[hunt.source].setdefault(root, []).append(hunt.patch)
            hunt.root = root

    def hunt(self, hunts):
        programs = slow_first({hunt.source: hunt for hunt in hunts}.values())
        roots = {hunt.source: self.copy(hunt) for hunt in programs}
        for hunt in hunts:
            hunt.root = roots[hunt.source]
        in_parallel(lambda hunt: warnings_of(hunt.root, hunt, COMPILERS[hunt.source.suffix][0]),
                    programs)
        self.record_until(hunts, gets_its_patch)
        hunts = [hunt for hunt in hunts if hunt.patch]
        self.patch(hunts)
        builds = [(hunt, compiler) for hunt in slow_first({h.root: h for h in hunts}.values())
                  for compiler in COMPILERS[hunt.source.suffix]]
        said = in_parallel(lambda build: warnings_of(build[0].root, *build, *ALIGNMENT_CHECK), builds)
        for (hunt, compiler), warnings in zip(builds, said):
            if warnings:
                self.assertEqual(warnings, warnings_of(roots[hunt.source], hunt, compiler), hunt)
        self.record_until(hunts, ran_side_by_side)
        for hunt in hunts:
            with self.subTest(hunt.source.name, arguments=hunt.arguments, patch=hunt.patch):
                self.assertEqual(len(hunt.outputs), 1, hunt.outputs)
                self.assertEqual(hunt.falsely_shared, [])

    def test_our_programs(self):
        self.hunt(own_hunts())

    @harness.needs_shared
    @harness.needs("dwz")
    def test_the_shared_workloads(self):
        self.hunt(shared_hunts(self.folder))


def gets_its_patch(hunt):
    done = harness.auxc2c("fix", "-i", hunt.recording, cwd=hunt.root, text=False, status=None)
    hunt.patch, hunt.said = done.stdout, done.stderr.decode()
    reason = LEFT.get(hunt.arguments[0] if hunt.arguments else "")
    if reason:
        return reason in hunt.said and not hunt.patch
    return done.returncode == 0 and hunt.patch and all(name in hunt.said for name in hunt.names)


def applies(patch, root):
    try:
        apply_patch(patch, root, "-C1", "--quiet")
    except subprocess.CalledProcessError:
        return False
    return True


def ran_side_by_side(hunt):
    report = harness.report(hunt.recording)
    hunt.said = report["why_inconclusive"]
    hunt.falsely_shared = [(finding["name"], finding["share"], finding["advice"])
                           for finding in report["findings"]
                           if finding["verdict"] in ("false-sharing", "mixed")]
    # The timer finds no address for a loop that only polls, and says so.
    return report["conclusive"] or "did not follow from the tick" in hunt.said


if __name__ == "__main__":
    harness.main()
