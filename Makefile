PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-slow lint bench compact clean

run: .venv/.installed  ## Train a teacher and its students on the bundled sample.
	$(BIN)/python -m tagkd.launch.kd --config=configs/kd.py

test: .venv/.installed-dev  ## The tests. Those on real data run if $TAGKD_DATA_DIR has it.
	$(BIN)/python -m pytest -q -n 2 --dist=loadfile -m "not slow"

test-slow: .venv/.installed-bench  ## Parity with PyTorch on every pretrained model, and fault tests.
	$(BIN)/python -m pytest -q -m slow

lint: .venv/.installed-dev  ## ruff on everything, mypy on the source.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.installed-bench  ## BERT's rates beside PyTorch's. Needs PicAlert and an idle machine.
	$(BIN)/python -m benchmarks.bert

compact: .venv/.installed  ## Distil the bundled model anew, from PicAlert.
	$(BIN)/python -m tagkd.launch.kd --config=configs/kd.py:compact --workdir=runs/kd-compact
	cp runs/kd-compact/split1/compact_kd/* tagkd/inference/compact/
	cp runs/kd-compact/results.json results/kd_compact.json

clean:  ## Remove the environment and the tools' caches. Run folders stay.
	rm -rf .venv build *.egg-info .mypy_cache .pytest_cache .ruff_cache .hypothesis

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.py | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.installed-dev: setup.py | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@ .venv/.installed

.venv/.installed-bench: setup.py | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev,bench]"
	touch $@ .venv/.installed-dev .venv/.installed
