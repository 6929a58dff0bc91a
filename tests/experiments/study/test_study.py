import pytest

from helpers import SAMPLES

BASE = 'datasets = ["moons"]\nsolvers = ["smo"]\n'


def trials(cli, tmp_path, text):
    (tmp_path / "s.toml").write_text(text, encoding="utf-8")
    return cli("run", "s.toml", "--dry-run").out.splitlines()


def test_lists_multiply_and_unused_settings_do_not(cli, tmp_path):
    text = (
        BASE
        + "C = [1, 2]\nnu = [0.1, 0.2]\nrepeats = 2\n"
        + 'kernels = ["linear", {name = "rbf", sigma = [1, 2]}]'
    )
    assert len(trials(cli, tmp_path, text)) == 2 * 2 * 3 * 5


def test_a_study_is_the_union_of_its_cases(cli, tmp_path):
    assert len(trials(cli, tmp_path, BASE + "[[cases]]\nC = [1, 2]\n[[cases]]\nC = [2.0, 3]")) == 15


def test_a_study_saved_on_windows_is_the_same(cli, tmp_path):
    assert (
        trials(cli, tmp_path, "\ufeff" + BASE.replace("\n", "\r\n"))
        == trials(cli, tmp_path, BASE)
        != []
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "sizs = 10", "did you mean 'sizes'"),
        (BASE + "C = 0", "`C` is 0"),
        (BASE + "C = nan", "`C` is nan"),
        (BASE + "C = []", "`C`"),
        (BASE + 'kernels = [{name = "gaussian", sigma = -1}]', "sigma"),
        (BASE + 'kernels = [{name = "gaussian", sigma = 1, gamma = 1}]', "exactly one"),
        (BASE + 'kernels = ["gausian"]', "did you mean 'gaussian'"),
        (BASE + 'kernels = ["bag-of-words"]', "texts"),
        (BASE.replace("smo", "smoo"), "did you mean 'smo'"),
        (BASE.replace('"smo"', '{name = "smo", shrink = true}'), "did you mean 'shrinking'"),
        (BASE.replace('"moons"', '{train = "absent.txt"}'), "no file"),
        (BASE.replace('"moons"', '{train = "one"}'), "one class"),
        (BASE + 'plugins = ["mine"]', "--allow-plugins"),
        (BASE + 'baseline = "qp"', "baseline"),
        (BASE + 'expect = [{column = "acuracy", value = 1}]', "did you mean 'accuracy'"),
        (BASE + "version = 2", "later"),
        (BASE + "repeats = 1000000000", "5,000,000,000 trials"),
        ('solvers = ["smo"]', "`datasets` is required"),
        ("solvers = [“smo”]", "straight quotation marks"),
    ],
)
def test_a_mistake_is_one_message_before_any_trial(cli, tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text, encoding="utf-8")
    (tmp_path / "one").write_text("1 1:1\n" * 9)
    found = cli("run", "s.toml")
    assert (found.code, found.err.count("\n")) == (2, 1)
    assert message in found.err
    assert not (tmp_path / "runs").exists()


def test_a_version_1_study_still_means_the_same(cli):
    found = cli("run", SAMPLES / "study-v1.toml", "--dry-run")
    assert len(found.out.splitlines()) == 16


def test_an_option_that_is_false_is_in_its_solvers_label(tmp_path, no_figures):
    from marginlab.experiments import run

    study = {
        "datasets": ["iris"],
        "folds": 1,
        "solvers": [{"name": "smo", "shrinking": [True, False]}],
    }
    assert {*run(study, tmp_path).label} == {"smo (shrinking)", "smo (shrinking=false)"}
