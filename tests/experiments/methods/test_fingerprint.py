"""Every edit to a notebook's solver changes its fingerprint, and nothing else does."""

import os
import subprocess
import sys
import threading

import nbformat
import pytest
from nbclient import NotebookClient

from marginlab.experiments.methods.fingerprint import fingerprint

CELL = """
import dataclasses, numba, numpy as np
from marginlab.solvers import Solver, solve

GLOBAL, ARRAY, WORDS = 1, np.zeros(2000), {"a", "b", "c"}
ARRAY[1000] = 1

def helper(default=1):
    return default + (lambda: 1)()

@numba.njit
def jitted(x):
    return x + 1

def closure(kept):
    return lambda: kept

class Base(Solver):
    @property
    def inherited(self):
        return 1

@dataclasses.dataclass
class Mine(Base):
    name, shared = "mine", 1
    field: int = 1
    def __post_init__(self):
        self._hidden, self.function = [{"deep": 1}], closure(1)
    def solve(self, problem, tol, time_limit):
        found = solve(problem, "smo", tol)
        total = 1 + GLOBAL + ARRAY.sum() + helper() + jitted(0) + self.inherited
        total += self.shared + self.field + self._hidden[0]["deep"] + self.function() + len(WORDS)
        return dataclasses.replace(found, extras={"total": float(total)})
"""
EDITS = [
    *("total = 1", "WORDS = 1", "[1000] = 1", "default=1", "lambda: 1", "x + 1", "return 1"),
    *('"mine", 1', "int = 1", '"deep": 1', "closure(1"),
]


def edited(cell, edit):
    assert cell.count(edit) == 1
    return cell.replace(edit, edit[:-1] + "2")


def digest(cell):
    exec(cell, names := {"__name__": "__main__"})
    found = fingerprint(names["Mine"]())
    assert found.is_users and found.is_known
    return found.digest


def test_each_edit_gives_another_digest_and_comments_do_not():
    assert len({digest(CELL), *(digest(edited(CELL, edit)) for edit in EDITS)}) == len(EDITS) + 1
    assert digest(CELL) == digest(f"# a comment\nUNUSED = 5\n\n{CELL}")


def test_another_process_gets_the_same_digest():
    script = f"{CELL}\nfrom {fingerprint.__module__} import fingerprint\njitted(1)\n"
    command = [sys.executable, "-c", script + "print(fingerprint(Mine()).digest)"]
    said = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "7"}, text=True)
    assert said.strip() == digest(CELL)


def test_a_file_or_a_variable_that_the_code_reads_counts(tmp_path, monkeypatch):
    (path := tmp_path / "w.txt").write_text("1")
    cell = CELL.replace(
        "total = 1", f"import os; total = np.loadtxt({str(path)!r}), os.getenv('W')"
    )
    seen = [digest(cell), digest(cell)]
    path.write_text("2")
    seen.append(digest(cell))
    monkeypatch.setenv("W", "1")
    assert seen[0] == seen[1] and len({*seen, digest(cell)}) == 3


@pytest.mark.parametrize("module", ["builtins", "abc", "numpy"])
def test_a_class_that_only_claims_to_be_a_librarys_counts_by_its_code(module):
    first, second = (type("Mine", (), {"__module__": module, "k": k})() for k in (1, 2))
    assert fingerprint(first).digest != fingerprint(second).digest


def test_what_cannot_be_read_is_never_taken_for_unchanged():
    thing = [threading.Lock()]
    assert fingerprint(thing).digest != fingerprint(thing).digest


@pytest.mark.end_to_end
def test_edited_cells_in_a_jupyter_kernel_give_new_rows(tmp_path):
    start = "from marginlab.experiments import run\nimport marginlab.experiments.report.build as b"
    start += "\nb.files_of = lambda p, _: {f'figures/{p.name}.png': b''}\nrows = []"
    study = '{"datasets": {"name": "moons", "rows": 40}, "folds": 1, "solvers": [Mine()]}'
    cells, cell = [start, CELL, again := f"rows.append(run({study}, 'out').iloc[0])"], CELL
    for edit in EDITS:
        cells += [cell := edited(cell, edit), again]
    cells += [cell, again, "print([(int(r.total - rows[0].total), r.started) for r in rows])"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    *rows, unchanged = eval(notebook.cells[-1].outputs[0].text)
    assert [total for total, _ in rows] == list(range(len(EDITS) + 1))
    assert unchanged == rows[-1] and "resuming" in notebook.cells[-2].outputs[0].text
