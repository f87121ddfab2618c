"""Two threads take references to one object, or each to its own. Prints its pid."""
import os
import sys
import threading
import time


class Settings:
    pass


def borrow(box):
    for _ in range(20000):
        taken = box[0]
    return taken


def work(shared, cpu):
    os.sched_setaffinity(0, {cpu})
    box = [shared or Settings()]
    end = time.monotonic() + 0.25
    while time.monotonic() < end:
        borrow(box)


one = Settings() if sys.argv[1] == "shared" else None
for cpu in sorted(os.sched_getaffinity(0))[:2]:
    threading.Thread(target=work, args=(one, cpu)).start()
print(os.getpid())
