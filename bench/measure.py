"""What the benchmarks share: paths, and timing commands side by side."""
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("AUXC2C_BUILD", ROOT / "build"))
AUXC2C = BUILD / "auxc2c"

Command = Sequence[Union[str, int, Path]]


@dataclass
class Cost:
    seconds: float
    megabytes: float


def run(command: Command) -> str:
    """Runs a command that must succeed, and returns its output."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(done.args)} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def once(command: Command) -> Cost:
    """Wall time and peak resident size, with the output thrown away."""
    # A child's peak starts at its parent's size, so let the small `time` program be the parent.
    words = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    start = time.perf_counter()
    done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{' '.join(words[3:])} exited with {done.returncode}:\n{done.stderr}")
    return Cost(seconds, int(done.stderr.split()[-1]) * 1024 / 1e6)


def side_by_side(commands: Sequence[Command], rounds: int) -> list[Cost]:
    """Takes the commands in turn, so that drift hits all alike; gives median time and peak size."""
    costs = [[once(command) for command in commands] for _ in range(rounds)]
    return [Cost(statistics.median(cost.seconds for cost in column),
                 max(cost.megabytes for cost in column)) for column in zip(*costs)]


def compare(name: str, ours: Command, peer: Command) -> None:
    """Prints both costs and their ratio. The peer is slow, so it runs once, amid five of ours."""
    costs = [once(ours) for _ in range(3)]
    theirs = once(peer)
    costs += [once(ours) for _ in range(2)]
    seconds = statistics.median(cost.seconds for cost in costs)
    print(f"{name}: auxc2c {seconds:.2f} s, {max(cost.megabytes for cost in costs):.0f} MB; "
          f"{peer[0]} {theirs.seconds:.2f} s, {theirs.megabytes:.0f} MB; "
          f"{theirs.seconds / seconds:.1f}x")


def expect_same(commands: Sequence[Command]) -> None:
    first = run(commands[0])
    for command in commands[1:]:
        if not first or run(command) != first:
            sys.exit(f"{' '.join(map(str, command))} does not print what "
                     f"{' '.join(map(str, commands[0]))} does")
