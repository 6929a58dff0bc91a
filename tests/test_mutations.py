"""Damaged input gives a result or a short, clear error, and never a traceback."""

import json
import os
import tomllib

import mutation
import numpy as np
import pytest

from marginlab.experiments.study.plan import make_plan
from marginlab.experiments.study.read import read_study
from marginlab.solvers import load_model

SEEDS = range(int(os.environ.get("MUTATIONS", "40")))


@pytest.mark.parametrize("kind", mutation.KINDS)
def test_damaged_bytes(kind, tmp_path):
    for seed in SEEDS:
        rng, originals = np.random.default_rng(seed), mutation.originals(kind)
        mutation.use(kind, tmp_path, mutation.damaged(originals[seed % len(originals)], rng))


@pytest.mark.parametrize("kind", mutation.KINDS)
def test_the_originals_are_good(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(mutation, "clear_outcome", mutation.contextlib.nullcontext)
    for original in mutation.originals(kind):
        assert mutation.use(kind, tmp_path, original)


def test_a_study_with_another_value():
    for seed in SEEDS:
        study = mutation.restructured(tomllib.loads(mutation.STUDY), np.random.default_rng(seed))
        with mutation.clear_outcome():
            make_plan(read_study(study))


@pytest.mark.parametrize("which", range(5))
def test_a_model_with_another_value_or_array(which, tmp_path):
    header, arrays, *_ = mutation.models()[which]
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        other = json.dumps(mutation.restructured(json.loads(header), rng)).encode()
        mutation.use_model(tmp_path, mutation.packed(other, arrays), which)
        content = mutation.packed(header, mutation.with_another_array(arrays, rng))
        mutation.use_model(tmp_path, content, which)


@pytest.mark.parametrize(
    ("which", "old", "new"),
    [
        (2, b'"first": {"kernel": ["linear", {}]}', b'"first": null'),
        (0, b'["w", ""]', b'["w", [[]]]'),
        (0, b'["w", false]', b'["w", []]'),
    ],
)
def test_faults_that_mutation_has_found_in_a_model(which, old, new, tmp_path):
    header, arrays, *_ = mutation.models()[which]
    assert old in header
    (tmp_path / "m").write_bytes(mutation.packed(header.replace(old, new), arrays))
    with pytest.raises(ValueError, match="damaged"):
        load_model(tmp_path / "m")


def test_a_kernel_matrix_for_a_model_that_has_no_layout(tmp_path):
    header, arrays, *_ = mutation.models()[4]
    content = mutation.packed(header.replace(b'"layout_"', b'"unused_"'), arrays)
    assert mutation.use_model(tmp_path, content, 4) == "1\n2\n"
