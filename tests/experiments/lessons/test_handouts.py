"""The students' copies. `make lessons` runs the copies with answers."""

import re
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from marginlab.experiments.lessons.handouts import FOLDER, notebook

LESSONS = sorted(FOLDER.glob("[0-9]*.md"))


def read(source, with_answers):
    nbformat.validate(found := nbformat.reads(notebook(source, with_answers), as_version=4))
    return found


def tagged(lesson, tag):
    return [cell for cell in lesson.cells if tag in cell.metadata.tags]


@pytest.mark.parametrize("source", LESSONS, ids=lambda path: path.stem)
def test_a_students_copy_has_a_check_for_each_exercise_and_no_answer(source):
    student, teacher = read(source, False), read(source, True)
    text = "\n".join(cell.source for cell in student.cells)
    count = len(re.findall("^### Exercise", text, re.MULTILINE))
    assert len(tagged(student, "exercise")) == len(tagged(student, "check")) == count >= 3
    assert len(tagged(teacher, "answer")) == 2 * count  # in words and in code
    assert not any(cell.source in text for cell in tagged(teacher, "answer"))
    assert ("Answer" in text, "```" in text, "](notation.ipynb)" in text) == (False, False, True)


@pytest.mark.end_to_end
@pytest.mark.parametrize("source", LESSONS, ids=lambda path: path.stem)
def test_a_students_copy_runs_and_only_its_checks_fail(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lesson = NotebookClient(read(source, False), allow_errors=True, timeout=600).execute()
    for cell in lesson.cells:
        errors = [out.evalue[:7] for out in cell.get("outputs", ()) if out.output_type == "error"]
        assert errors == ["Fill in"] * ("check" in cell.metadata.tags), cell.source
        printed = [out.data for out in cell.get("outputs", ()) if "execution_count" in out]
        assert not re.search(r"Axes|Text\(|<matplotlib", str(printed)), "end it with plt.show()"


def test_the_command_never_replaces_a_students_work(cli, tmp_path):
    assert cli("lessons", "class").code == cli("lessons", "class").code == 0
    assert len([*(tmp_path / "class").iterdir()]) == len(LESSONS) + 1
    (tmp_path / "class/1-kernel-trick.ipynb").unlink()
    (mine := tmp_path / "class/9-approximations.ipynb").write_text("my work")
    found = cli("lessons", "class")
    assert (found.code, "may hold someone's work" in found.err) == (2, True)
    assert (mine.read_text(), (tmp_path / "class/1-kernel-trick.ipynb").exists()) == (
        "my work",
        False,
    )
    assert cli("lessons", "key", "--answers").code == 0
    assert "**Answer.**" in (tmp_path / "key/1-kernel-trick.ipynb").read_text("utf-8")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"data": "wine"}, "data must be one of"),
        ({"sigmas": 1}, "sigmas is not among"),
        ({"view": "margin"}, "view must be one of"),
    ],
)
def test_a_live_view_refuses_a_setting_that_it_would_ignore(settings, cause):
    from marginlab.experiments.playground import show

    with pytest.raises(ValueError, match=cause):
        show(**settings)


def test_a_live_view_says_which_extra_it_needs(monkeypatch):
    from marginlab.experiments.playground import show

    monkeypatch.setitem(sys.modules, "anywidget", None)
    with pytest.raises(ValueError, match="extra `lessons`"):
        show()
