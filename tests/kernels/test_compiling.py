"""Our leaner use of Numba's compiler, what is said while it works, and `marginlab compile`."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from helpers import ROOT
from marginlab.kernels.compute.jit import NOTICE
from marginlab.kernels.compute.pipeline import Lean
from marginlab.kernels.compute.processor import has_amx, has_vnni


def shuffled(source, target, places):
    for i, j, k in places:
        target[i, j, k] = source[k, j, i] + source[i][j][k] + source[0, -1, np.uint8(2)]


@pytest.mark.parametrize("given", [np.int8, np.uint16, np.int64, np.float32, float, bool])
@pytest.mark.parametrize(("wanted", "order"), [(np.int16, "C"), (np.float32, "C"), (float, "F")])
def test_indexing_means_what_it_does_to_numbas_own_compiler(given, wanted, order):
    rng = np.random.default_rng(0)
    source = rng.uniform(-100, 100, (3, 5, 3)).astype(int).astype(given, order)
    places = rng.integers(-3, 3, (40, 3)).astype(np.int8)
    ours, theirs = (np.zeros((4, 5, 6), wanted, order) for _ in range(2))
    numba.njit(pipeline_class=Lean, _nrt=False)(shuffled)(source, ours, places)
    numba.njit(shuffled)(source, theirs, places)
    assert theirs.any()
    np.testing.assert_array_equal(ours, theirs)


def test_bounds_can_still_be_checked():
    with pytest.raises(IndexError):
        numba.njit(pipeline_class=Lean, _nrt=False, boundscheck=True)(lambda a: a[3])(np.zeros(3))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals")
def test_a_terminal_is_told_once_of_compiling_and_not_of_loading(tmp_path):
    def said(cache, terminal=True):
        code = (
            "from marginlab.solvers.problems.batch import grows_with_c as f; import numpy as np;"
            "f(*np.ones((3, 2))); f(*np.ones((3, 2), int)); import sys; print(file=sys.stderr)"
        )
        reader, writer = os.openpty() if terminal else os.pipe()
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        subprocess.run([sys.executable, "-c", code], env=env, stderr=writer, check=True)
        text = os.read(reader, 10_000).decode().strip()
        os.close(reader), os.close(writer)
        return text

    assert (said("first"), said("first"), said("piped", terminal=False)) == (NOTICE, "", "")


AFTERWARDS = """
import sys, warnings, numba
from numba.core import event
from benchmarks.tools.first_day import compiling_seconds
from marginlab.solvers.precompile import compile_all

warnings.simplefilter("ignore")
with event.install_recorder("numba:compile") as compiled:
    list(compiling_seconds())
    list(compile_all())
print(len(compiled.buffer))
for name, module in list(sys.modules.items()):
    for f in vars(module).values() if name.startswith("marginlab.") else ():
        if isinstance(f, numba.core.dispatcher.Dispatcher) and not f.signatures:
            if not f.targetoptions.get("no_cpython_wrapper") and f.__module__ == name:
                print(f.__name__)
"""


@pytest.mark.end_to_end
def test_after_the_command_nothing_is_left_to_compile(tmp_path):
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True, "cwd": ROOT}
    said = subprocess.check_output(
        [sys.executable, "-m", "marginlab.experiments.cli", "compile"], **options
    )
    assert said.strip().endswith(str(tmp_path))
    count, *never_used = subprocess.check_output(
        [sys.executable, "-c", AFTERWARDS], **options
    ).split()
    assert count == "0"
    if has_vnni() and not has_amx():  # other processors leave other engines unused
        assert never_used == ["_split"]
