"""Drives the real viewer in tmux and reads its screens."""
import os
import random
import re
import signal

import harness
import scenes
from terminal import Terminal


class Screens(Terminal):
    cells = 1

    def test_every_screen(self):
        self.open("--source-root", str(self.folder))
        written, idle = "W" * 8 * self.cells, "·" * 8 * self.cells
        self.expect("3 findings", r"1 +false sharing +62% .* tally +on_send, server.c:19",
                    r"2 +true sharing +25% .* requests", f"1002 sender +{idle}{written}·")
        tour = [
            ("2", r"1 +62% .* tally +800 +800"),
            ("3", r"1 +37% .* on_send +400 +400"),
            ("4", r"Load HITM", r"57\.14% +800 +400 +400"),
            ("5", r"Total records +: +2800", r"Load Remote HITM +: +500"),
            ("1", "Verdict"),
            ("Enter", "Threads use different bytes", "┌sent", f"1001 receiver +{written}·"),
            ("2", r"8 +8 +tally.sent .* on_send", r"> +19 +tally.sent = 2;"),
            ("3", "No call chains were recorded"),
            ("4", r"> +19 +tally.sent = 2;", r"\* +14 +tally.received = 1;"),
            (",", r"> +14 +tally.received = 1;"),
            ("5", r"> [0-9a-f]+ +\w+ .* 25% contended: tally.received"),
            ("6", "40 ms", f"1002 sender +■{{{64 * self.cells}}}$"),
            ("7", r"1001 receiver +1002 sender +[\d,]+ +0", r"node 0 +node 1 +[\d,]+ +0"),
            ("8", "What to change", r"_Alignas\(64\) long sent;"),
            ("G", r"^\+ +_Alignas\(64\) long sent;", "git apply"),
            ("g", "What to change"),
            ("?", "Inside a finding"),
            ("q", "What to change"),
            ("q", "3 findings"),
        ]
        for key, *patterns in tour:
            self.press(key)
            self.expect(*patterns)
        self.press("q")
        self.expect_restored(0)


class WideScreens(Screens):
    size = (250, 60)
    cells = 3


class Keys(Terminal):
    def test_moving(self):
        self.open()
        for key, place in (("j", 2), ("Down", 3), ("g", 1), ("End", 3), ("k", 2), ("PPage", 1)):
            self.press(key)
            self.expect(f" {place}/3$")
        self.press("G", "Enter", "]")
        self.expect("in buckets .* line 2 of 2", r"buckets|\[32\]")
        self.press("Escape")
        self.expect(" 3/3$")
        self.press("Right")
        self.expect("Costliest finding")

    def test_sorting(self):
        self.open()
        self.press(">")
        self.expect("Data↑", r"buckets.*\n.*requests.*\n.*tally")
        self.press("r")
        self.expect("Data↓", r"tally.*\n.*requests.*\n.*buckets")

    def test_search_and_filters(self):
        self.open()
        for keys, note, kept, gone in (("/ON_REQ\n", "matching ON_REQ: 1 of 3", "requests", "tally"),
                                       ("v", "false sharing: 2 of 3", "buckets", "requests"),
                                       ("tworker\n", "thread worker: 2 of 3", "buckets", "tally"),
                                       ("t1001\n", "thread 1001: 2 of 3", "tally", "buckets"),
                                       ("p1000\n", "process 1000: 3 of 3", "tally", "Nothing"),
                                       ("blibc\n", "binary libc: 0 of 3", "Nothing", "tally")):
            self.type("c" + keys)
            self.expect(note, kept, without=gone)
        self.type("c5/merged\n")
        self.expect("Total Merged records +: +2800")

    def test_function_leads_to_its_finding(self):
        self.open()
        self.type("3/bucket\n\n")
        self.expect("8 Advice", "False sharing in buckets")

    def test_keys_of_perf_c2c(self):
        self.open()
        self.press("d")
        self.expect("RmtHitm +LclHitm", r"100\.00% +0\.00% .* 0x8 ")
        self.press("n")
        self.expect(r"1\{1 100\.0% 100\.0%\}")
        self.press("n")
        self.expect(r"1\{2\}")
        self.press("Enter")
        self.expect("No call chains")

    def test_mouse(self):
        self.open()
        self.mouse(0, 10, 5)
        self.expect(" 2/3$")
        self.mouse(65, 10, 5)
        self.expect(" 3/3$")
        self.mouse(0, 5, 3)
        self.expect("Verdict↓")
        self.mouse(0, 10, 4)
        self.expect("8 Advice")
        self.mouse(0, 70, 0)
        self.expect("What to change")

    def test_editor_gets_the_line_and_the_path_as_one_word(self):
        log = self.folder / "edited"
        editor = self.folder / "editor"
        editor.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {log}\n')
        editor.chmod(0o755)
        self.open(recording=scenes.server(self.folder, "a$b;'c"), EDITOR=f"{editor} --wait")
        self.press("e", "j")
        self.expect(" 2/3$")
        self.assertEqual(log.read_text().splitlines(),
                         ["--wait", "+19", str(self.folder.resolve() / "a$b;'c.c")])

    def test_analysing_again(self):
        self.open(recording=scenes.server(self.folder, "traced", kind="spe"))
        self.type("L128\n")
        self.expect("128-byte lines", r"byte +0 +16 +32")
        self.type("L48\n")
        self.expect("Nothing has changed: .*power of two", "1 true")
        self.type("iM!\n")
        self.expect("Nothing has changed: .*itrace", "1 true")
        self.type("ib\n")
        self.expect("--itrace=b", without="1 true")
        self.type("i\x15\n")
        self.expect("1 true")

    def test_any_keys_in_any_order(self):
        keys = [*"jkhlgG12345678[],.<>rvcdns?\t\n\n ", "/e\n", "t1\n"]
        self.open()
        self.type("".join(random.Random(1).choices(keys, k=600)) + "Q")
        self.expect_restored(0)

    def test_long_list(self):
        self.open("--show-all", recording=scenes.crowd(self.folder, 1500))
        self.press("G")
        self.expect(" 1500/1500$")
        self.type("/part1234\n")
        self.expect("1 of 1500")


class Surroundings(Terminal):
    COLOUR = r"\x1b\[(\d+;)*3[1-6]"

    def test_resize(self):
        self.open()
        for columns, rows, pattern in ((250, 60, "Confidence"), (30, 5, "too small"),
                                       (50, 12, r"62% +tally\n"), (80, 24, "on_send")):
            self.tmux("resize-window", "-x", columns, "-y", rows)
            self.expect(pattern)

    def test_colour_unless_refused(self):
        for words, ready in ([], "q quit"), (["--stdio", "--top", "1"], "restored"):
            for refusal, check in ("", self.assertRegex), ("1", self.assertNotRegex):
                self.start(*words, NO_COLOR=refusal)
                self.expect(ready)
                check(self.screen("-e", "-S", "-"), self.COLOUR)

    def test_without_utf8(self):
        self.assertRegex(self.open(LC_ALL="C"), r"\A[ -~\n]*\Z")
        self.expect(r"1002 sender +\.{8}W{8}\.{48}")

    def test_recording_on_stdin(self):
        self.open(recording="-", stdin=self.server)
        self.type("L32\n")
        self.expect("32-byte lines", "3 findings")
        self.press("q")
        self.expect_restored(0)

    def test_signals_restore_the_terminal(self):
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            self.open()
            self.press("/")
            self.expect("Search:")
            os.kill(int(self.pid_file.read_text()), number)
            self.expect_restored(128 + number)

    def test_crash_restores_the_terminal(self):
        self.open()
        os.kill(int(self.pid_file.read_text()), signal.SIGABRT)
        self.expect_restored(128 + signal.SIGABRT)

    def test_unknown_terminal_gets_text(self):
        self.start(TERM="no-such-terminal")
        self.expect("restored, status 0")
        self.assertIn("False sharing in tally", self.screen("-S", "-"))

    def test_nothing_found_and_inconclusive_differ(self):
        self.assertIn("No contention found", self.open(recording=scenes.quiet(self.folder)))
        self.type("\ndejG>]/x\n234q")
        self.expect_restored(0)
        self.assertIn("Inconclusive", self.open(recording=scenes.blind(self.folder)))

    def test_outside_names_stay_plain_text(self):
        self.open(recording=scenes.nasty(self.folder))
        self.expect(re.escape(scenes.NASTY_SHOWN), re.escape("False sharing in <u>\\x1bc"))
        self.type("\n4,")
        self.expect(re.escape('\\x1b[2J<hr>\\xff"'), "tally.received = 1;", "8 Advice")


if __name__ == "__main__":
    harness.main()
