"""Every command under a closed pipe, a full disk, a shrinking file and awkward paths."""
import json
import os
import resource
import shutil
import subprocess

from harness import AUXC2C, Case, auxc2c, main, needs_native, tool
from scenes import server

PRINTING = ["report --stdio", "report --json", "report --stats", "report --html -", "script",
            "script --json", "dump", "info", "info --json"]
WRITING = ["inject -o", "archive -o", "report --html"]
OTHERS = ["doctor", "doctor --json", "--help", "--version", "report --help"]


class Surroundings(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.recording = server(cls.folder)

    def printing(self):
        known = auxc2c("--help").stdout
        return [*([*line.split(), "-i", self.recording] for line in PRINTING),
                *(line.split() for line in OTHERS if line.split()[0] in known or line[0] == "-"),
                ["diff", self.recording, self.recording],
                ["diff", "--json", self.recording, self.recording]]

    def print_to(self, output, words):
        return subprocess.run([AUXC2C, *words], stdout=output, stderr=subprocess.PIPE, text=True,
                              timeout=120)

    def test_a_closed_pipe_is_no_failure(self):
        for words in self.printing():
            with self.subTest(words[:2]):
                reader, writer = os.pipe()
                os.close(reader)
                done = self.print_to(writer, words)
                os.close(writer)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertNotIn("pipe", done.stderr)

    def test_output_to_a_full_disk_is_a_failure(self):
        for words in self.printing() + [[*line.split(), "/dev/full", "-i", self.recording]
                                        for line in WRITING]:
            with self.subTest(words[:2]), open("/dev/full", "w") as full:
                done = self.print_to(full, words)
                self.assertEqual(done.returncode, 2, done.stderr)
                self.assertEqual(done.stderr.count("No space left"), 1, done.stderr)

    def without_room(self, *words, **options):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

        scratch = self.folder / "scratch"
        scratch.mkdir(exist_ok=True)
        done = auxc2c(*words, status=2, preexec_fn=limit, env={"TMPDIR": str(scratch)}, **options)
        self.assertIn("File too large", os.fsdecode(done.stderr))
        self.assertEqual(os.listdir(scratch), [])

    def test_a_file_that_cannot_grow_leaves_the_earlier_one(self):
        for number, line in enumerate(WRITING):
            with self.subTest(line):
                output = self.folder / f"cramped{number}" / "out"
                output.parent.mkdir()
                output.write_text("<earlier>")
                self.without_room(*line.split(), output, "-i", self.recording)
                self.assertIn(b"<earlier>", [each.read_bytes() for each in output.parent.iterdir()])

    def test_no_room_for_temporary_files(self):
        packed = self.folder / "packed.tar.zst"
        auxc2c("archive", "-i", self.recording, "-o", packed)
        self.without_room("report", "-i", packed)
        self.without_room("report", "-i", "-", input=self.recording.read_bytes(), text=False)

    def test_a_file_that_shrinks_while_it_is_printed(self):
        """The command waits for its reader, so the file shrinks at a known point."""
        for kind, command in ("pebs", "script"), ("pebs", "dump"), ("spe", "script"), ("spe", "dump"):
            with self.subTest(kind, command=command):
                path = self.folder / f"{kind}-{command}.data"
                tool("bench_trace", kind, 300000, path)
                with subprocess.Popen([AUXC2C, command, "-j", "1", "-i", path], text=True,
                                      stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
                    child.stdout.readline()
                    os.truncate(path, 5000)
                    complaint = child.communicate(timeout=120)[1]
                self.assertEqual(child.returncode, 2, complaint)
                self.assertIn(f"{path}: the file ends early", complaint)

    @needs_native
    def test_files_that_shrink_at_any_read(self):
        """shrink.c cuts a file in half just before the Nth read of it."""
        library = self.compile("shrink.c", "-shared", "-fPIC")
        program, path = self.folder / "server", self.folder / "shrinking.data"
        whole = program.read_bytes()
        self.addCleanup(program.write_bytes, whole)
        lines = ["report --json", "script -F +srcline", "info", "inject -o out", "archive -o out",
                 f"diff {self.recording}"]
        for victim, line in [(path, line) for line in lines] + [(program, line) for line in lines[:2]]:
            for nth in 1, 2, 3, 5, 8, 13, 21, 34:
                shutil.copy(self.recording, path)
                program.write_bytes(whole)
                done = auxc2c(*line.split(), *["-i"] * ("diff" not in line), path, status=None,
                              cwd=self.folder,
                              env={"LD_PRELOAD": str(library), "SHRINK": f"{nth} {victim}",
                                   "ASAN_OPTIONS": "verify_asan_link_order=0"})
                if victim.stat().st_size in (len(whole), self.recording.stat().st_size):
                    self.assertTrue(nth > 1 or victim == program, "the file was never cut")
                    break
                with self.subTest(line, victim=victim.name, nth=nth):
                    self.assertIn(done.returncode, (0, 1, 2) if "diff" in line else (0, 2), done.stderr)
                    if victim == path:
                        self.assertIn(path.name, done.stderr)

    def test_paths_with_spaces_and_accents(self):
        for language, name in ("C", "mes données; été"), ("C.UTF-8", "Größe $x 'и' 日本"):
            with self.subTest(name):
                folder = self.folder / name
                folder.mkdir()
                how = {"cwd": folder, "env": {"LC_ALL": language, "TMPDIR": str(folder)}}
                # A scenario cannot hold spaces, so they are put into the recording afterwards.
                stand_in = "p" * len(os.fsencode(f"{name}/{name}"))
                planted = server(self.folder, stand_in).read_bytes()
                (self.folder / stand_in).rename(folder / name)
                recording = folder / f"{name}.data"
                recording.write_bytes(planted.replace(stand_in.encode(),
                                                      os.fsencode(f"{name}/{name}")))
                for line in PRINTING:
                    self.assertTrue(auxc2c(*line.split(), "-i", recording, **how).stdout)
                for number, line in enumerate(WRITING):
                    auxc2c(*line.split(), f"{name} {number}", "-i", recording.name, **how)
                auxc2c("diff", recording, f"{name} 0", **how)
                moved = folder / "là bas"
                (moved / folder.relative_to("/")).mkdir(parents=True)
                (folder / name).rename(moved / folder.relative_to("/") / name)
                for words in [f"{name} 1"], [recording, "--symfs", moved]:
                    found = json.loads(auxc2c("report", "--json", "-i", *words, **how).stdout)
                    self.assertEqual(found["findings"][0]["name"], "tally")
                    self.assertEqual(found["lines"][0]["accesses"][0]["binary"], name)


if __name__ == "__main__":
    main()
