PYTHON ?= python3
BIN := .venv/bin
SYNC := $(BIN)/uv sync --frozen --inexact --quiet
READY := .venv/ready
SHIPPED := truco_lab/selfplay/balanced-24-loser-flor-seed0-7000.parquet
# Idle threads must sleep, and not spin on the other worker's core.
PYTEST := TRUCO_LAB_QUICK=1 OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder
# tests/paper/test_study.py runs notebooks 4 to 6, and compares their numbers with those of reproduce.
NOTEBOOKS := $(wildcard notebooks/further/*.ipynb notebooks/0[1237]_*.ipynb)
# Notebooks and tests change folder, so a relative path would lose its meaning.
ifneq ($(TRUCO_LAB_DATA),)
override TRUCO_LAB_DATA := $(shell cd "$(TRUCO_LAB_DATA)" 2>/dev/null && pwd || echo "$(TRUCO_LAB_DATA)")
export TRUCO_LAB_DATA
endif

.PHONY: reproduce setup compiled test test-all lint lab bench figures notebooks leaderboard strategy balanced

reproduce: $(READY)
	$(BIN)/truco-lab reproduce $(ARGS)

setup: $(READY)

# Compiling once here spares every worker and notebook from doing it at the same time.
compiled: $(READY)
	$(BIN)/truco-lab duel PVCNPS search --matches 2 >/dev/null

test: compiled
	$(PYTEST) -m "not slow"

test-all: test
	$(PYTEST) -m slow --nbmake --nbmake-timeout=600 $(NOTEBOOKS) tests

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# It serves the whole checkout, so that the notebooks' links to the manual open.
lab: $(READY)
	$(BIN)/jupyter lab --FileContentsManager.preferred_dir=notebooks $(ARGS)

bench: $(READY)
	$(SYNC) --group peers
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/index.py
	$(BIN)/python benchmarks/revision.py
	$(BIN)/python benchmarks/score.py
	$(BIN)/python benchmarks/tune.py
	$(BIN)/python benchmarks/intervals.py
	$(BIN)/python benchmarks/kappa.py
	$(BIN)/python benchmarks/luck.py
	$(BIN)/python benchmarks/room.py
	$(BIN)/python benchmarks/balanced.py

figures: $(READY)
	$(BIN)/python figures/refresh.py figures

notebooks: $(READY)
	$(BIN)/python figures/refresh.py notebooks $(ARGS)

leaderboard: $(READY)
	$(BIN)/python figures/leaderboard.py

strategy: $(READY)
	$(BIN)/python figures/strategy.py

balanced: $(READY)
	$(BIN)/python -c "import pathlib, truco_lab as tl; tl.BalancedAgent().train_into(pathlib.Path('$(SHIPPED)'))"

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' || \
		{ echo "truco_lab needs Python 3.11 to 3.14; name one, as in: make setup PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

$(READY): pyproject.toml uv.lock | $(BIN)/uv
	$(SYNC) --python $(BIN)/python
	@touch $@
