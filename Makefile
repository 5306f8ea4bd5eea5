PYTHON ?= python3
PYTHON313 ?= python3.13
BIN := .venv/bin
TESTS := -m pytest -q -n 2 --dist=loadfile -m "not (slow or faults or install)"
COMPACT := runs/kd-compact
TEACHER := runs/kd-teacher

# Each process that the tests start would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

measure = $(BIN)/python -m benchmarks.$(1) --output=results/speed_$(2).json

experiment = $(BIN)/python -m tagkd.launch.$(1) --config=configs/$(1).py:$(2)

define test-on
$(BIN)/uv venv -q --clear --python $(PYTHON313) build/$(1)
$(BIN)/uv pip install -q --python build/$(1) -e ".[dev]" $(2)
build/$(1)/bin/python $(TESTS)
endef

.PHONY: run test test-slow test-faults test-install test-stacks lint bench check-accelerator reproduce compact wording pixels clean

run: .venv/.installed  ## Train a teacher and its students on the bundled sample.
	$(BIN)/python -m tagkd.launch.kd --config=configs/kd.py

test: .venv/.installed-dev  ## The tests. Those on real data run if $TAGKD_DATA_DIR has it.
	$(BIN)/python $(TESTS)

test-slow: .venv/.installed-bench  ## Parity with PyTorch on every pretrained model; whole notebooks.
	JAX_DISABLE_MOST_OPTIMIZATIONS=0 $(BIN)/python -m pytest -q -m slow

test-faults: .venv/.installed-dev  ## Kills and signals, and a full disk.
	$(BIN)/python -m pytest -q -m faults

test-install: .venv/.installed-dev  ## The commands from a wheel and from a git URL.
	$(BIN)/python -m pytest -q -m install

test-stacks: test  ## The tests with the newest releases too, and with Colab's and the oldest. Needs Python 3.13.
	$(call test-on,newest,)
	$(call test-on,colab,-c tools/colab-constraints.txt --resolution=lowest-direct)

lint: .venv/.installed-dev  ## ruff on everything, mypy and the order of imports on the source, shellcheck on the scripts.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/shellcheck -x launch/*.sh .ci/run

bench: .venv/.installed-bench $(TEACHER)/results.json  ## The ratios of docs/results/performance.md. Needs an idle machine.
	$(call measure,bert,minilm) --model=$(TEACHER)/split1/bert
	$(call measure,bert,bert_base) --encoder=google-bert/bert-base-uncased --batches=4 --rounds=3
	$(call measure,time_to_f1,time_to_f1)
	$(call measure,scan_speed,scan)
	$(call measure,image_features,dinov2)
	$(call measure,active_speed,active)
	$(call measure,predict,predict) --run=$(TEACHER)
	$(call measure,release,release)
	$(call measure,review,review)
	$(call measure,labeling,labeling)

check-accelerator: .venv/.installed  ## Compare a GPU's or a TPU's results with the CPU's, and write accelerator.json.
	$(BIN)/python -m benchmarks.accelerator

$(TEACHER)/results.json: | .venv/.installed-dev
	$(call experiment,kd,ensemble) --config.splits=1 --workdir=$(TEACHER)

reproduce: .venv/.installed  ## What two cores can run of docs/results/papers.md. It takes many hours, and resumes.
	$(call experiment,kd,picalert)
	$(BIN)/python -m tagkd.launch.analyze --run=runs/kd-picalert --config.attack.draws=200 \
	  --config.models="('tagcnn','tagcnn_kd','bert','bert_kd')" $(if $(NRC),--config.nrc_path=$(NRC))
	$(call experiment,semi,picalert)
	$(call experiment,kd,paper) --config.splits=1 --config.models="('bert','bert_kd')" \
	  --config.bert.epochs=2 --workdir=runs/kd-paper-short
	$(call experiment,kd,deep)
	$(call experiment,kd,paper_deep)
	for variant in breeds5 breeds9 flickr25 flickr25_printed cifar10 caltech101; do \
	  $(call experiment,active,$$variant) || exit; \
	done
	$(call experiment,active,breeds9) --config.backbone=facebook/dinov2-small --config.image_size=0 \
	  --workdir=runs/active-breeds9-dinov2
	for breeds in breeds5 breeds9; do for d in 60 120 1000; do \
	  $(call experiment,active,$${breeds}_printed) --config.semantic.dimensions=$$d \
	    --workdir=runs/active-$${breeds}_printed-d$$d || exit; \
	done; done

compact: .venv/.installed-dev  ## Distil the bundled model anew, from PicAlert.
	$(BIN)/python -m tagkd.launch.kd --config=configs/kd.py:compact --workdir=$(COMPACT)
	cp $(COMPACT)/split1/compact_kd/* tagkd/inference/compact/
	cp $(COMPACT)/results.json results/kd_compact.json

wording: .venv/.installed-dev  ## Distil the models of medical and money matters anew.
	for kind in medical money; do \
	  rm -rf build/$$kind && $(BIN)/python -m tools.write_lessons $$kind build/$$kind.csv && \
	  $(BIN)/python -m tagkd.launch.kd --config=configs/kd.py:wording \
	    --config.data.path=build/$$kind.csv --workdir=build/$$kind && \
	  cp build/$$kind/split1/compact_kd/* tagkd/scan/text/bundled/$$kind/ && \
	  cp build/$$kind/results.json results/wording_$$kind.json || exit; \
	done

pixels: .venv/.installed  ## Train the bundled pixel model anew, from PicAlert, DIPA2 and flickr25.
	rm -rf build/pixels
	$(BIN)/python -m tagkd.launch.pixels --config=configs/pixels.py --workdir=build/pixels
	cp build/pixels/model/* tagkd/privacy/pixels/bundled/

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
