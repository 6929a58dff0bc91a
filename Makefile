# Every target needs only Python 3.11 or later, and makes .venv on first use.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Each peer is installed by itself, so that one that cannot be had stops nothing else.
PEERS := $(BIN)/python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['peers'], sep='\n')"
LESSONS := $(wildcard experiments/lessons/*.md)
SOURCE := $(shell find kernels solvers experiments -name "*.py")
RANGE ?= HEAD~5..HEAD
BENCH ?= .
export BASE BENCH RANGE

.PHONY: demo test end-to-end lowest newest wheels aarch64 drop-in check bench perf perf-history results targets yardstick rivals ridge uci forecasts reading playground mismatches gates plants lessons docs

demo: .venv/base  ## compare four solvers, and write runs/quick/report.html
	$(BIN)/marginlab run quick

# Idle OpenBLAS threads would spin, and take a core from the other half of the tests.
test end-to-end: export OPENBLAS_THREAD_TIMEOUT = 4

test: .venv/full
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m "not end_to_end"

end-to-end: .venv/full  ## whole jobs, with a browser, a cluster, git and LaTeX
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m end_to_end

lowest newest: .venv/uv  ## install a wheel beside those versions of its libraries, on PYTHON, and test it
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/versions $@ "$$(command -v $(PYTHON))"

wheels: .venv/uv  ## see whether each platform and Python can install without a compiler
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/wheels

aarch64: .venv/uv  ## fit by each route on an emulated ARM processor; needs qemu-user and micromamba
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/aarch64

drop-in: .venv/full  ## run scikit-learn's own tests on our estimators; docs/scikit-learn.md explains those that fail
	PYTHONPATH=tests $(BIN)/python -m pytest -p drop_in --quiet --tb=no -c /dev/null -p no:cacheprovider --pyargs \
		sklearn.svm.tests.test_svm sklearn.svm.tests.test_sparse sklearn.tests.test_kernel_ridge

check: .venv/full build/typing  ## lint and type-check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=build/typing $(BIN)/mypy -p marginlab -p benchmarks

bench: .venv/full  ## run every benchmark once on the working tree, to see that it works
	$(BIN)/asv machine --yes > /dev/null
	$(BIN)/asv run --python=same --quick --dry-run --show-stderr --bench "$$BENCH"

perf: .venv/base  ## compare HEAD with BASE, by default its merge base with main, or on main its parent
	@$(BIN)/marginlab track gate --base="$$BASE" --bench="$$BENCH" --budget 400

perf-history: .venv/base  ## measure the commits in RANGE, into .asv/history/index.html
	$(BIN)/marginlab track history "$$RANGE" --bench="$$BENCH"

results: .venv/full  ## run the built-in studies, or those in STUDIES, into results/
	$(BIN)/python -m benchmarks.tools.results $(STUDIES)

targets ridge uci forecasts reading playground mismatches: .venv/full
yardstick rivals: .venv/yardstick
gates plants: .venv/base
targets yardstick rivals ridge uci forecasts reading playground mismatches gates plants:  ## measure results/NAME.md
	mkdir -p build
	$(BIN)/python -m benchmarks.tools.$@ > build/$@.md
	git log -1 --format='%nThe package was that of commit `%h`.' -- kernels solvers experiments >> build/$@.md
	mv build/$@.md results/$@.md

lessons: $(LESSONS:experiments/lessons/%.md=build/lessons/%.ipynb)  ## run the lessons, with their answers

build/lessons/%.ipynb: experiments/lessons/%.md $(SOURCE) .venv/full
	rm -rf build/answers && $(BIN)/marginlab lessons build/answers --answers > /dev/null
	$(BIN)/ruff check --quiet --no-respect-gitignore --ignore E501 build/answers/$*.ipynb
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter nbconvert --execute --to notebook \
		--ExecutePreprocessor.timeout=600 --output-dir build/lessons build/answers/$*.ipynb

docs: lessons build/typing  ## build the manual in build/site/
	$(BIN)/mkdocs build --strict

# mypy and mkdocstrings do not follow setuptools' mapping of folders to packages, so link them under one name.
build/typing:
	mkdir -p $@/marginlab
	ln -s ../../../kernels ../../../solvers ../../../experiments $@/marginlab/

$(BIN)/python:
	@$(PYTHON) -m venv .venv

.venv/uv: constraints.txt | $(BIN)/python
	$(INSTALL) uv
	@touch $@

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

.venv/full: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[cluster,tables,lessons,docs,dev]"
	@$(PEERS) | while read -r peer; do $(INSTALL) "$$peer" || echo "going on without $$peer"; done
	@touch $@ .venv/base

.venv/yardstick: .venv/full
	$(INSTALL) -e ".[yardstick]"
	-$(INSTALL) thundersvm-cpu
	@touch $@
