"""One rule for every file that a command writes: no input is replaced, and nothing else is lost."""
import gzip
import os
import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import harness
import scenes
from harness import AUXC2C, auxc2c, needs, run

WRITING = [["inject", "-o"], ["archive", "-o"], ["report", "--html"]]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@needs("cc", "nm")
class Outputs(harness.Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.recording = scenes.server(cls.folder)
        cls.archive = cls.folder / "packed.tar.zst"
        auxc2c("archive", "-i", cls.recording, "-o", cls.archive)

    def setUp(self):
        self.here = Path(tempfile.mkdtemp(dir=self.folder))

    def put(self, name, content=None):
        path = self.here / name
        path.write_bytes(self.recording.read_bytes() if content is None else content)
        return path

    def assert_refused(self, cause, *words, **options):
        with self.subTest(words):
            before = contents(self.here)
            self.assertIn(cause, auxc2c(*words, status=2, cwd=self.here, **options).stderr)
            self.assertEqual(contents(self.here), before)


class InputsStay(Outputs):
    def test_a_recording_in_any_form(self):
        plain = self.recording.read_bytes()
        for content in plain, self.archive.read_bytes(), gzip.compress(plain):
            self.put("h", content)
            self.put("h.old", content)
            for command, option in WRITING:
                for name in "h", "h.old":
                    self.assert_refused(f"would replace the input {name};",
                                        command, "-i", name, option, "h")

    def test_under_any_of_its_names(self):
        path = self.put("perf.data")
        (self.here / "soft").symlink_to("perf.data")
        (self.here / "around").symlink_to(".")
        os.link(path, self.here / "hard")
        for command, option in WRITING:
            for name in "perf.data", path, "soft", "hard", "around/perf.data":
                self.assert_refused("would replace the input", command, option, name)
                self.assert_refused("would replace the input",
                                    command, "-i", name, option, "perf.data")
            with open(path) as redirected:
                self.assert_refused("would replace the input", command, "-i", "-", option, path,
                                    stdin=redirected)

    def test_a_file_of_a_recording_that_is_a_folder(self):
        (self.here / "parts").mkdir()
        self.put("parts/data")
        for command, option in WRITING:
            self.assert_refused("would replace the input", command, "-i", "parts", option,
                                "parts/data")
        self.put("parts/snapshot.ini", b"[snapshot]")
        self.assert_refused("would replace the input", "inject", "-i", "parts/snapshot.ini", "-o",
                            "parts/data")

    @harness.needs_shared
    @harness.needs_library("libipt")
    def test_a_recording_named_like_the_log_of_its_trace(self):
        shutil.copy(harness.SHARED / "traces/pt/perf.data.intel_pt-4.14",
                    self.here / "intel_pt.log")
        self.assert_refused("would replace the recording", "script", "--itrace=d", "-i",
                            "intel_pt.log")

    def test_the_files_of_other_options(self):
        self.put("list", b"tally\n")
        for option in "--kallsyms", "--vmlinux", "--accept-file":
            self.assert_refused("would replace the input list", "report", "-i", self.recording,
                                option, "list", "--html", "list")

    def test_a_binary_that_the_recording_names(self):
        shutil.copy(self.folder / "server", self.here)
        for command, option in WRITING:
            self.assert_refused("would replace the program", command, "-i", self.recording, option,
                                "server")

    def test_the_recorded_program_and_its_files(self):
        self.put("prog", b"#!/bin/sh\n").chmod(0o755)
        table = self.put("table", b"1 2 3\n")
        for command in "record", "run":
            self.assert_refused("the input ./prog;", command, "-o", "prog", "--", "./prog")
            for word in "table", "--from=table":
                self.assert_refused("the input table;", command, "-o", "table", "./prog", word)
            with open(table) as redirected:
                self.assert_refused("would replace the input", command, "-o", "table", "./prog",
                                    stdin=redirected)
        (self.here / "bin").mkdir()
        shutil.copy(self.here / "prog", self.here / "bin" / "tool")
        self.assert_refused("would replace the program", "record", "-o", "bin/tool", "--", "tool",
                            env={"PATH": str(self.here / "bin")})
        self.assert_refused("the input ./prog;", "run", "--html", "prog", "--", "./prog")

    def test_standard_output_that_is_appended_to_an_input(self):
        path = self.put("perf.data")
        done = run("sh", "-c", '"$0" report --json >>perf.data', AUXC2C, cwd=self.here, status=2)
        self.assertIn("standard output goes to the input", done.stderr)
        self.assertEqual(path.read_bytes(), self.recording.read_bytes())


class BeforeRecording(Outputs):
    """If the program ran, it would leave a file."""

    def test_a_page_that_cannot_be_written(self):
        self.put("file")
        for path, cause in (("nowhere/page", "No such file"), ("file/page", "Not a directory"),
                            (".", "is a folder"), ("/proc/page", "cannot create")):
            self.assert_refused(cause, "run", "--html", path, "--", "touch", "ran")

    def test_two_outputs_in_one_place(self):
        self.assert_refused("would replace what", "run", "--html", "perf.data", "touch", "ran")
        self.assert_refused("would replace what", "run", "-o", "x", "--html", "./x", "touch", "ran")
        self.put("x")
        self.assert_refused("would replace what", "run", "-o", "x.old", "--html", "x",
                            "touch", "ran")


class EarlierFiles(Outputs):
    def write(self, words, path):
        auxc2c(*words, path, "-i", self.recording, umask=0o022)

    def test_are_kept_whatever_they_hold(self):
        for words in WRITING:
            path = self.put("pom.xml", f"<project>{words}</project>".encode())
            earlier = path.read_bytes()
            self.write(words, path)
            self.assertEqual(sorted(os.listdir(self.here)), ["pom.xml", "pom.xml.old"])
            self.assertEqual((self.here / "pom.xml.old").read_bytes(), earlier)
            self.assertGreater(path.stat().st_size, 1000)

    def test_what_a_link_leads_to_is_untouched(self):
        target = self.put("target", b"precious")
        for number, words in enumerate(WRITING):
            for link in os.symlink, os.link:
                name = self.here / f"{link.__name__}{number}"
                link(target, name)
                self.write(words, name)
                self.assertEqual(target.read_bytes(), b"precious")
                self.assertGreater(name.stat().st_size, 1000)

    def test_modes(self):
        for words, earlier, wanted in ((WRITING[2], 0o600, 0o600), (WRITING[2], 0o664, 0o664),
                                       (WRITING[2], None, 0o644), (WRITING[0], 0o644, 0o600),
                                       (WRITING[1], 0o644, 0o600)):
            path = self.here / f"{words[0]}{earlier}"
            if earlier:
                self.put(path.name, b"<html>").chmod(earlier)
            self.write(words, path)
            self.assertEqual(stat.S_IMODE(path.stat().st_mode), wanted, path.name)

    @harness.needs_native
    def test_on_a_file_system_without_nameless_files(self):
        library = self.compile("no_links.c", "-shared", "-fPIC")
        for words in WRITING:
            path = self.put("out", b"earlier")
            path.chmod(0o640)
            auxc2c(*words, path, "-i", self.recording,
                   env={"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"})
            self.assertEqual((self.here / "out.old").read_bytes(), b"earlier")
            if words[0] == "report":
                self.assertTrue(path.read_bytes().rstrip().endswith(b"</html>"))
                self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o640)
            else:
                self.assertEqual(harness.report(path)["findings"][0]["name"], "tally")

    def test_an_empty_file_is_simply_used(self):
        for words in WRITING:
            path = self.put("made by mktemp", b"")
            self.write(words, path)
            self.assertEqual(os.listdir(self.here), [path.name])
            self.assertGreater(path.stat().st_size, 1000)


class NothingStays(Outputs):
    @harness.needs_native
    def test_of_an_output_whose_writer_is_killed(self):
        """Past RLIMIT_FSIZE, the kernel sends SIGXFSZ; fatal_writes.c makes it a SIGKILL."""
        library = self.compile("fatal_writes.c", "-shared", "-fPIC")
        for words in WRITING[1:]:
            path = self.put("out", b"earlier")
            auxc2c(*words, path, "-i", self.recording, status=-signal.SIGKILL,
                   env={"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"})
            self.assertEqual(contents(self.here), {path: b"earlier"})

    def test_of_a_pipe_whose_reader_is_killed(self):
        with subprocess.Popen([AUXC2C, "report", "-i", "-"], stdin=subprocess.PIPE,
                              env={"TMPDIR": str(self.here)}) as child:
            # More than a pipe holds, so the copy has begun when this returns.
            child.stdin.write(self.recording.read_bytes() * 4)
            child.stdin.flush()
            child.kill()
        self.assertEqual(os.listdir(self.here), [])


if __name__ == "__main__":
    harness.main()
