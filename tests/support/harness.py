"""What the command-line tests share: paths, running the program, and reasons to skip.

A test skips only for what the machine lacks, found out without the program under test.
tests/allowed_skips.txt has the reasons that CI accepts.
"""
import ctypes
import atexit
import functools
import json
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("AUXC2C_BUILD", ROOT / "build"))
# A cross build's programs run through the wrappers that CMake writes here.
BINARIES = BUILD / "emulated" if (BUILD / "emulated").is_dir() else BUILD
AUXC2C = BINARIES / "auxc2c"
SHARED = Path(os.environ.get("AUXC2C_SHARED", ROOT.parent / "shared"))
PROGRAMS = ROOT / "tests" / "programs"
LIVE_REPEATS = 2
USERS_HOME = os.environ.get("HOME")
SCRATCH_HOME = tempfile.TemporaryDirectory(prefix="auxc2c-home-")
atexit.register(SCRATCH_HOME.cleanup)

needs_native = unittest.skipIf(BINARIES != BUILD, "this is a cross build")
needs_shared = unittest.skipUnless(SHARED.is_dir(), "../shared is missing")


def needs(*programs):
    missing = [p for p in programs if not shutil.which(p)]
    return unittest.skipIf(missing, f"not installed: {', '.join(missing)}")


@functools.lru_cache(maxsize=None)
def is_built_with(library):
    return f"-DHAVE_{library.upper()}" in (BUILD / "compile_commands.json").read_text()


def needs_library(library):
    return unittest.skipUnless(is_built_with(library), f"built without {library}")


def run(*command, status=0, timeout=120, **options):
    """Runs a command and checks its exit status, unless status is None."""
    options.setdefault("text", True)
    if options["text"]:
        options.setdefault("errors", "replace")
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout,
                          **options)
    if status is not None and done.returncode != status:
        raise AssertionError(f"{done.args} exited with {done.returncode}:\n{done.stderr}")
    return done


def auxc2c(*arguments, **options):
    # The build-id cache is under HOME, and no test may fill or depend on the user's.
    if os.environ.get("HOME") == USERS_HOME:
        options.setdefault("env", os.environ | {"HOME": SCRATCH_HOME.name})
    return run(AUXC2C, *arguments, **options)


def tool(name, *arguments, **options):
    """Runs a trace writer from tests/traces/tools."""
    return run(BINARIES / "tests" / name, *arguments, **options)


def report(path, *arguments):
    return json.loads(auxc2c("report", "--json", "-i", path, *arguments).stdout)


def may_sample(whole_cpu=False):
    """Whether the kernel opens cpu-clock:u, for this process or for all on one CPU."""
    software, cpu_clock, exclude_kernel_and_hypervisor = 1, 0, 0x60
    attr = struct.pack("=IIQ24xQ16x", software, 64, cpu_clock, exclude_kernel_and_hypervisor)
    pid, cpu = (-1, min(os.sched_getaffinity(0))) if whole_cpu else (0, -1)
    perf_event_open = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    fd = ctypes.CDLL(None).syscall(perf_event_open, attr, pid, cpu, -1, ctypes.c_ulong(0))
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def why_no_sampling():
    if BINARIES != BUILD:
        return "this is a cross build"
    if len(os.sched_getaffinity(0)) < 2:
        return "fewer than two CPUs"
    return None if may_sample() else "perf_event_open is not allowed"


@functools.lru_cache(maxsize=None)
def perf_version():
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", run("perf", "--version").stdout).groups()))


@functools.lru_cache(maxsize=None)
def perf_decodes_coresight():
    libraries = run("ldd", shutil.which("perf"), status=None).stdout
    return "libopencsd" in libraries or "libopencsd: [ on" in run("perf", "version",
                                                                  "--build-options").stdout


class Case(unittest.TestCase):
    """Gives each test class a scratch folder, `self.folder`."""

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="auxc2c-test-")
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)

    @classmethod
    def compile(cls, source, *flags, name=None, compiler=None):
        source = PROGRAMS / source
        output = cls.folder / (name or source.stem + "".join(flags).replace("/", "_"))
        if not output.exists():
            compiler = compiler or ("c++" if source.suffix == ".cpp" else "cc")
            run(compiler, "-g", "-pthread", source, *flags, "-o", output)
        return output


class LiveCase(Case):
    @classmethod
    def setUpClass(cls):
        if why_no_sampling():
            raise unittest.SkipTest(why_no_sampling())
        super().setUpClass()


class Result(unittest.TextTestResult):
    passes = 0

    def addSuccess(self, test):
        self.passes += 1
        super().addSuccess(test)


class Runner(unittest.TextTestRunner):
    resultclass = Result


def failed_tests(result):
    """Each once, also if several of its subtests failed."""
    tests = (getattr(test, "test_case", test) for test, _ in result.failures + result.errors)
    return list({test.id(): test for test in tests}.values())


def repeat_live_failures(result):
    """The kernel, or a VM's host, may put both threads of a short run on one core, and then nothing
    contends. A regression fails every time."""
    for _ in range(LIVE_REPEATS):
        failed = failed_tests(result)
        if not failed or not all(isinstance(test, LiveCase) for test in failed):
            break
        print("again:", *(test.id() for test in failed), flush=True)
        time.sleep(2)
        earlier = result
        result = Runner(verbosity=2).run(unittest.TestSuite(
            type(test)(test.id().rpartition(".")[2]) for test in failed))
        result.passes += earlier.passes
        result.skipped += earlier.skipped
    return result


def main():
    """Runs the file's tests; exits with 77, which CTest shows as skipped, if none could run."""
    result = repeat_live_failures(unittest.main(exit=False, testRunner=Runner).result)
    # scripts/check_skips.py reads these lines.
    skips = result.skipped + [(test, "expected to fail") for test, _ in result.expectedFailures]
    for test, reason in skips:
        print(f"skipped: {' '.join(reason.split())} [{test.id().replace('__main__.', '')}]")
    print(f"{result.passes} test(s) passed")
    if not result.wasSuccessful() or not (result.passes or skips):
        sys.exit(1)
    sys.exit(0 if result.passes else 77)
