"""What the command-line tests share: paths, running the program, and reasons to skip."""
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("AUXC2C_BUILD", ROOT / "build"))
# A cross build's programs run through the wrappers that CMake writes here.
BINARIES = BUILD / "emulated" if (BUILD / "emulated").is_dir() else BUILD
AUXC2C = BINARIES / "auxc2c"
SHARED = Path(os.environ.get("AUXC2C_SHARED", ROOT.parent / "shared"))
PROGRAMS = ROOT / "tests" / "programs"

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
    return run(AUXC2C, *arguments, **options)


def tool(name, *arguments, **options):
    """Runs a trace writer from tests/traces/tools."""
    return run(BINARIES / "tests" / name, *arguments, **options)


def report(path, *arguments):
    return json.loads(auxc2c("report", "--json", "-i", path, *arguments).stdout)


@functools.lru_cache(maxsize=None)
def why_no_sampling():
    if len(os.sched_getaffinity(0)) < 2:
        return "fewer than two CPUs"
    with tempfile.TemporaryDirectory() as folder:
        done = auxc2c("record", "--source", "timer", "-o", Path(folder) / "probe", "--", "true",
                      status=None)
    # Only a refusal by the kernel is a reason to skip; any other failure must fail the tests.
    refused = done.returncode == 2 and "perf_event_open" in done.stderr
    return done.stderr.strip() if refused else None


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


def main():
    """Runs the file's tests; exits with 77, which CTest shows as skipped, if none could run."""
    result = unittest.main(exit=False, testRunner=Runner).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(0 if result.passes else 77)
