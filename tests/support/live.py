"""What the tests of the recorder share: running it in the background, and reading what it wrote."""
import json
import os
import signal
import subprocess
import time
from unittest import mock

from harness import AUXC2C, LiveCase, auxc2c

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def samples(path, *arguments):
    lines = auxc2c("script", "--json", "-i", path, *arguments).stdout.splitlines()
    return [json.loads(line) for line in lines]


def records(path):
    return json.loads(auxc2c("info", "--json", "-i", path).stdout)["records"]


def fields(result):
    """The fields on the falsely shared lines of a report."""
    return {access["field"] for line in result["lines"] if line["verdict"] == "false-sharing"
            for access in line["accesses"]}


def wait_until(condition, what, pause=0.01):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(pause)


class RecorderCase(LiveCase):
    """Each test has an output file of its own, `self.data`."""

    def setUp(self):
        self.data = self.folder / f"{self.id()}.data"
        # The build-id cache is under HOME.
        home = mock.patch.dict(os.environ, HOME=str(self.folder))
        home.start()
        self.addCleanup(home.stop)

    def record(self, *arguments, **options):
        return auxc2c("record", "--source", "timer", "-o", self.data, *arguments, **options)

    def start(self, *command, **options):
        """Starts a process in a session of its own, which ends with the test."""
        process = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                                   start_new_session=True, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(
            lambda: process.poll() is not None or os.killpg(process.pid, signal.SIGKILL))
        return process

    def start_recorder(self, *arguments, **options):
        return self.start(AUXC2C, "record", "--source", "timer", "-o", self.data, *arguments,
                          **options)

    def wait_for_samples(self, count=600):
        """Waits until the recording has grown by about this many."""
        wait_until(lambda: self.data.exists() and self.data.stat().st_size > 1000, "the recording")
        wanted = records(self.data).get("SAMPLE", 0) + count
        wait_until(lambda: records(self.data).get("SAMPLE", 0) > wanted, "samples", pause=0.1)

    @staticmethod
    def order(puppet, letter):
        """Has a puppet start a worker, and gives its id."""
        puppet.stdin.write(letter)
        puppet.stdin.flush()
        return int(puppet.stdout.readline())
