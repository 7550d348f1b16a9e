"""A team's threads."""

import subprocess
import sys
import threading
import time

import pytest

from dendropy_bipart.runtime.parallel import Team


def test_threads_are_reused():
    threads = {
        thread for _ in range(200) for thread in Team(2).gather([0, 1], lambda *_: threading.current_thread())
    }
    assert len(threads) < 100


def test_a_team_may_work_inside_another():
    def inner(thread, task):
        return sum(Team(2).gather(range(task), lambda thread, number: number))

    assert Team(2).gather([3, 4, 5], inner) == [3, 6, 10]


def test_an_error_is_raised_only_when_all_threads_have_stopped():
    both, finished = threading.Barrier(2), []

    def work(thread, task):
        both.wait(30)
        if task:
            raise KeyError(task)
        time.sleep(0.2)
        finished.append(task)

    with pytest.raises(KeyError):
        Team(2).run([0, 1], work)
    assert finished == [0]


FORKING = """
import multiprocessing, time
from dendropy_bipart.runtime.parallel import Team
def squares(count):
    return Team(2).gather(range(count), lambda thread, number: time.sleep(0.01) or number**2)
squares(4)
time.sleep(0.1)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(squares, [4]).get(30))
"""


def test_a_forked_process_gets_threads_of_its_own():
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True)
    assert done.stdout.strip() == "[0, 1, 4, 9]", done.stderr
