"""The compile cache never hides an edit, and its failures cost only a compilation."""

import os
import subprocess
import sys

KERNEL = """
import resource, signal, sys
from dendropy_bipart.kernels.jit import kernel
if len(sys.argv) > 2:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), int(sys.argv[2])))
@kernel
def double(x):
    return 2 * x
print(double(eval(sys.argv[1])), sum(double.stats.cache_hits.values()))
"""


def doubled(*arguments):
    """The kernel's answer and its cache hits, perhaps under a limit on the size of files."""
    done = subprocess.run(
        [sys.executable, "double.py", *map(str, arguments)],
        env=os.environ | {"NUMBA_CACHE_DIR": "cache"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_a_full_or_damaged_cache_costs_only_a_compilation(folder):
    (folder / "double.py").write_text(KERNEL)
    assert [doubled(3, 0), doubled(3), doubled(3)] == ["6 0", "6 0", "6 1"]
    (index,), (code,) = folder.glob("cache/*/*.nbi"), folder.glob("cache/*/*.nbc")
    room_for_the_index = (index.stat().st_size + code.stat().st_size) // 2
    index.write_bytes(b"")
    assert doubled(3) == "6 0"
    # The index now fits and the code does not. It must not point at the code for integers.
    assert [doubled(1.25, room_for_the_index), doubled(1.25), doubled(1.25)] == ["2.5 0", "2.5 0", "2.5 1"]


HELPER = "from dendropy_bipart.kernels.jit import inline\n@inline\ndef helper():\n    return {}\n"
USE = """
from dendropy_bipart.kernels.jit import kernel
{}
@kernel
def use():
    return {}()
print(use(), sum(use.stats.cache_hits.values()))
"""
IMPORTS = {
    "direct": ("from .inner.source import helper", "helper"),
    "exported": ("from .inner import helper", "helper"),
    "module": ("from . import relay", "relay.helper"),
    "absolute": ("from edited.inner.source import helper", "helper"),
    "absolute_module": ("import edited.inner.source as source", "source.helper"),
}


def test_an_edit_to_a_kernel_in_another_file_is_not_hidden(folder):
    (folder / "edited" / "inner").mkdir(parents=True)
    for path, text in {
        "__init__.py": "",
        "inner/__init__.py": "from .source import helper",
        "relay.py": "from .inner import helper",
        **{f"{way}.py": USE.format(*words) for way, words in IMPORTS.items()},
    }.items():
        (folder / "edited" / path).write_text(text)

    def answers_and_hits(value, unrelated):
        (folder / "edited" / "inner" / "source.py").write_text(HELPER.format(value))
        (folder / "edited" / "unrelated.py").write_text(unrelated)
        script = f"from edited import {', '.join(IMPORTS)}"
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return dict(zip(IMPORTS, done.stdout.splitlines(), strict=True))

    assert answers_and_hits(1, "") == dict.fromkeys(IMPORTS, "1 0")
    assert answers_and_hits(1, "X = 0") == dict.fromkeys(IMPORTS, "1 1")
    assert answers_and_hits(22, "") == dict.fromkeys(IMPORTS, "22 0")
