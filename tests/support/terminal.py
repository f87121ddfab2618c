"""Runs the viewer in tmux, presses keys and reads its screen."""
import itertools
import os
import re
import shlex
import time

import harness
import scenes
from harness import AUXC2C, needs, run

PATIENCE_SECONDS = 60


@needs("tmux", "cc", "nm")
class Terminal(harness.Case):
    size = (80, 24)
    sessions = itertools.count()

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.server = scenes.server(cls.folder)
        cls.socket = cls.folder / "tmux"
        cls.addClassCleanup(run, "tmux", "-S", cls.socket, "kill-server", status=None)

    def tmux(self, command, *words):
        target = [] if command == "new-session" else ["-t", self.session]
        return run("tmux", "-u", "-f", os.devnull, "-S", self.socket, command, *target, *words,
                   encoding="utf-8").stdout

    def start(self, *words, recording=None, stdin=os.devnull, **variables):
        self.start_command("report", "-i", recording or self.server, *words,
                           stdin=stdin if recording == "-" else None, **variables)

    def start_command(self, *words, stdin=None, **variables):
        """Runs it from a shell that then says how it ended and if the modes were restored."""
        self.session = f"s{next(self.sessions)}"
        self.pid_file = self.folder / f"{self.session}.pid"
        variables = {"LC_ALL": "C.UTF-8", "NO_COLOR": "", "VISUAL": "", **variables}
        command = shlex.join(
            ["env", *(f"{name}={value}" for name, value in variables.items()), "sh", "-c",
             'echo $$ > "$0"; exec "$@"', str(self.pid_file), str(AUXC2C), *map(str, words)])
        if stdin:
            command = f"cat {shlex.quote(str(stdin))} | {command}"
        script = (f'ulimit -c 0; trap : INT; before=$(stty -g); {command}; status=$?; '
                  '[ "$before" = "$(stty -g)" ] && echo "restored, status $status."; read _')
        self.tmux("new-session", "-d", "-s", self.session, "-x", self.size[0], "-y", self.size[1],
                  "sh", "-c", script)

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def expect(self, *patterns, without=None):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            screen = self.screen()
            if (all(re.search(pattern, screen, re.M) for pattern in patterns)
                    and not (without and re.search(without, screen, re.M))):
                return screen
            if time.monotonic() > deadline:
                self.fail(f"wanted {patterns} without {without} on:\n{screen}")
            time.sleep(0.01)

    def open(self, *words, **options):
        self.start(*words, **options)
        return self.expect("q quit")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def mouse(self, button, column, row):
        """Presses and releases, in the encoding that the viewer asked the terminal for."""
        if self.tmux("display-message", "-p", "#{mouse_sgr_flag}").strip() == "1":
            press, release = (f"\x1b[<{button};{column + 1};{row + 1}{end}" for end in "Mm")
        else:
            press, release = (f"\x1b[M{32 + code:c}{33 + column:c}{33 + row:c}"
                              for code in (button, 3))
        self.type(press + (release if button == 0 else ""))

    def expect_restored(self, status):
        self.expect(f"restored, status {status}\\.")
        modes = "#{alternate_on} #{cursor_flag} #{mouse_any_flag}"
        self.assertEqual(self.tmux("display-message", "-p", modes).strip(), "0 1 0")
