"""What `cmake --install` gives: the program, the library, the man pages and completion."""
import json
import os
import re
import unittest

import harness
from planted import BACKGROUND, PlantedCase, side

CACHE = (harness.BUILD / "CMakeCache.txt").read_text()


@harness.needs_native
@unittest.skipIf(re.search(r"AUXC2C_SANITIZE:STRING=.", CACHE),
                 "other programs cannot link a sanitized library")
class Installed(PlantedCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.prefix = cls.folder / "préfixe"
        harness.run("cmake", "--install", harness.BUILD, "--prefix", cls.prefix)
        cls.library = next(cls.prefix.rglob("libauxc2c.so.1"))
        elf, at = cls.layouts()
        cls.recording = cls.plant(elf + side(0, at["tally"]) + side(1, at["tally"] + 8, "kernel=1"))

    def test_examples_build_with_cmake(self):
        build = self.folder / "examples"
        harness.run("cmake", "-S", harness.ROOT / "examples/library", "-B", build,
                    f"-DCMAKE_PREFIX_PATH={self.prefix}")
        harness.run("cmake", "--build", build)
        self.assertEqual(harness.run(build / "list_findings", self.recording).stdout,
                         "tally: false-sharing, 100%\n  +0 tally.rx\n  +8 tally.tx\n")
        self.assertEqual(harness.run(build / "count_samples", self.recording).stdout,
                         "200 user, 200 kernel, 0 with registers\n")

    def test_the_library_gives_what_the_commands_print(self):
        program, baseline = self.folder / "client", self.folder / "baseline.json"
        harness.run("cc", f"-I{self.prefix}/include", harness.PROGRAMS / "texts_client.c",
                    self.library, "-o", program, f"-Wl,-rpath,{self.library.parent}")
        baseline.write_text(json.dumps(harness.report(self.plant(BACKGROUND))))

        def ask(what, saved=baseline, root=harness.PROGRAMS, **how):
            return harness.run(program, what, self.recording, saved, root, **how)

        ours, theirs = json.loads(ask("json").stdout), harness.report(self.recording)
        keys = [key for key in theirs if not key.startswith("profile")]
        self.assertEqual([ours[key] for key in keys], [theirs[key] for key in keys])
        self.assertEqual(ask("diff").stdout,
                         harness.auxc2c("diff", "--json", baseline, self.recording, status=1).stdout)
        self.assertEqual(ask("changes").stdout, "worse 1, conclusive 1\ntally: 0, 0.00 to 1.00\n")
        self.assertRegex(ask("edits").stdout, r"^0, ready 1, \S*layouts.c:\d+\n  before tx\n$")
        patch = harness.auxc2c("fix", "-i", self.recording, "--source-root", harness.PROGRAMS).stdout
        self.assertIn("_Alignas(64)", patch)
        self.assertEqual(ask("patch").stdout, patch)
        elsewhere = ask("patch", root=self.prefix)
        self.assertEqual((elsewhere.stdout, elsewhere.stderr[:7]), ("", "tally: "))
        self.assertIn("not JSON", ask("diff", saved=harness.ROOT / "LICENSE", status=2).stderr)

    def test_an_example_builds_with_pkg_config_as_c_plus_plus(self):
        environment = dict(os.environ, PKG_CONFIG_PATH=self.library.parent / "pkgconfig",
                           LD_LIBRARY_PATH=self.library.parent)
        flags = harness.run("pkg-config", "--cflags", "--libs", "auxc2c", env=environment, text=False)
        program = self.folder / "list_findings"
        harness.run("c++", "-xc++", harness.ROOT / "examples/library/list_findings.c", "-o", program,
                    *flags.stdout.replace(b"\\", b"").decode().split())
        self.assertIn("tally.rx", harness.run(program, self.recording, env=environment).stdout)

    def test_a_program_built_with_shorter_structs_runs(self):
        """As if an older header had lacked each struct's last members."""
        header = (self.prefix / "include/auxc2c/auxc2c.h").read_text()
        for first in r"const char \*vmlinux;", r"uint32_t coalesce;", r"uint64_t stride;":
            header, count = re.subn(first + r".*?\};", "};", header, flags=re.DOTALL)
            self.assertEqual(count, 1)
        (self.folder / "older.h").write_text(header)
        program = self.folder / "older"
        harness.run("cc", f"-I{self.prefix}/include", "-include", self.folder / "older.h",
                    harness.PROGRAMS / "older_client.c", self.library, "-o", program,
                    f"-Wl,-rpath,{self.library.parent}")
        self.assertEqual(harness.run(program, self.recording).stdout, "tally 128\n")

    def test_the_library_exports_its_header_and_nothing_else(self):
        header = (self.prefix / "include/auxc2c/auxc2c.h").read_text()
        declared = set(re.findall(r"^AUXC2C_API[^(]*\b(auxc2c_\w+)\(", header, re.MULTILINE))
        listing = harness.run("nm", "-D", "--defined-only", self.library).stdout
        self.assertEqual(set(re.findall(r" [^A] (\w+)", listing)), declared)

    def test_nothing_installed_names_the_build(self):
        for path in self.prefix.rglob("*"):
            if path.is_file():
                self.assertNotIn(bytes(harness.ROOT), path.read_bytes(), path)

    def test_each_command_has_a_man_page_with_its_options(self):
        commands = re.findall(r"^  ([a-z]+)  ", harness.auxc2c("--help").stdout, re.MULTILINE)
        self.assertIn("report", commands)
        for command in commands:
            page = (self.prefix / f"share/man/man1/auxc2c-{command}.1").read_text().replace("\\-", "-")
            help_text = harness.auxc2c(command, "--help").stdout
            self.assertIn("Examples:", help_text)
            for option in re.findall(r"^  .{4}(--[a-z-]+)", help_text, re.MULTILINE):
                self.assertIn(option, page)

    def test_bash_completes(self):
        def complete(*words):
            script = (f"source '{self.prefix}/share/bash-completion/completions/auxc2c'; "
                      f"COMP_WORDS=(auxc2c {' '.join(words)}); COMP_CWORD={len(words)}; _auxc2c; "
                      'echo "${COMPREPLY[*]}"')
            return harness.run("bash", "-c", script).stdout.split()

        self.assertEqual(complete("rep"), ["report"])
        self.assertEqual(complete("report", "--fai"), ["--fail-on"])
        self.assertEqual(complete("record", "--source", "t"), ["timer"])

    @harness.needs("zsh")
    def test_zsh_reads_its_completion(self):
        script = self.prefix / "share/zsh/vendor-completions/_auxc2c"
        stand_in = f"_arguments() {{ print -l -- $@ }}; words=(auxc2c report -); CURRENT=3; source '{script}'"
        self.assertIn("--line-size=[", harness.run("zsh", "-fc", stand_in).stdout)


class Usage(unittest.TestCase):
    def test_mistakes_get_a_suggestion_and_status_2(self):
        for words, message in (["reprot"], "did you mean 'report'"), (["report", "--jsno"], "did you mean --json"), \
                              (["report", "--line-size"], "needs a value"), (["report", "--json=1"], "takes no value"), \
                              (["report", "--line-size", "x"], "whole number"), (["report", "perf.data"], "with -i"):
            self.assertIn(message, harness.auxc2c(*words, status=2).stderr)

    def test_version(self):
        self.assertRegex(harness.auxc2c("--version").stdout, r"^auxc2c \d+\.\d+\.\d+\n$")


if __name__ == "__main__":
    harness.main()
