PYTHON ?= python3
SHARED ?= ../shared
WORK ?= build/real-models
BIN := .venv/bin
READY := .venv/.ready
# The tests of the hf backend need these. They are not in the lock, since the app does not, and PyTorch is large.
HF := torch==2.13.0 transformers==5.27.1 accelerate==1.16.0
OLDEST_TRANSFORMERS := transformers==4.57.1
PARALLEL := -n auto --maxprocesses 4 --dist loadfile

.PHONY: install run test test-slow compile lint typecheck check-install browser manual benchmarks prefixes real-models real-servers calibration floors lock

install: $(READY)

$(READY): requirements.lock pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.lock
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps -e .
	touch $@

$(READY)-hf: $(READY) Makefile
	$(BIN)/pip install --quiet --disable-pip-version-check -c requirements.lock $(HF)
	touch $@

run: $(READY)
	$(BIN)/python app.py

test: browser compile $(READY)-hf
	$(BIN)/pytest $(PARALLEL) -m "not slow"

test-slow: browser compile $(READY)-hf
	$(BIN)/pytest $(PARALLEL) -m slow

# The tests start many processes. Where Python writes no bytecode, each would compile the source again.
compile: $(READY)
	$(BIN)/python -m compileall -q estimator leaderboard

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

typecheck: $(READY)
	$(BIN)/mypy

check-install: $(READY)
	$(BIN)/python .ci/check_install.py

# The system's Chromium if there is one or root can install it, else Playwright's own.
browser: $(READY)
	@if command -v chromium-headless-shell >/dev/null || command -v chromium >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium-headless-shell >/dev/null; \
	else $(BIN)/playwright install chromium; fi

# Rewrites the output that the README and the guides show.
manual: $(READY)
	REWRITE_MANUAL=1 $(BIN)/pytest tests/manual

benchmarks: $(READY)
	for name in replies decisions deep_scores deep_decisions deep_runs stopping serving rechecks repeats question_files estimates reading tables checkpoints shrinking patches hub board task_boards; do SHARED=$(SHARED) $(BIN)/python -m benchmarks.$$name || exit; done

# It downloads a small model, and takes an hour or more on two cores.
prefixes: $(READY)-hf
	SHARED=$(SHARED) $(BIN)/python -m benchmarks.prefixes

# Both need llama.cpp's llama-server and llama-quantize, and real-servers needs ollama and litellm too. They download
# PyTorch and a small model into WORK, and take up to an hour.
real-models real-servers:
	test -x $(WORK)/venv/bin/pip || $(PYTHON) -m venv $(WORK)/venv
	$(WORK)/venv/bin/pip install --quiet --disable-pip-version-check -e ".[run]" "lm-eval[hf]" torch==2.13.0 \
		"transformers[serving]" scikit-build-core sentencepiece
	SHARED=$(SHARED) WORK=$(WORK) $(WORK)/venv/bin/python -m benchmarks.$(subst -,_,$@) $(STUDIES)

calibration: $(READY)
	out=$$(mktemp -d) && $(BIN)/tinyboard calibrate --data $(SHARED)/data --out $$out && \
		cp -r $$out/benchmarks $$out/suites $$out/published.csv data && rm -r $$out
	$(BIN)/tinyboard submit $(SHARED)/logs/smollm2-360m --dry-run > data/example.json
	$(BIN)/tinyboard accuracy > docs/measurements/accuracy.md
	$(BIN)/tinyboard accuracy --suite chat > docs/measurements/accuracy-chat.md
	$(BIN)/python -m leaderboard.reports.readme README.md

# Needs uv. The tests, with each dependency at its lower bound.
floors: browser compile
	env=$$(mktemp -d) && uv venv --quiet --python 3.11 $$env && \
		uv pip install --quiet --python $$env --resolution lowest-direct --only-binary :all: -r pyproject.toml && \
		uv pip install --quiet --python $$env -r pyproject.toml --extra run && \
		uv pip install --quiet --python $$env httpx2 hypothesis playwright pytest pytest-xdist torch accelerate $(OLDEST_TRANSFORMERS) && \
		$$env/bin/pytest $(PARALLEL) --deselect tests/test_project.py && rm -r $$env

# Needs uv. Afterwards, copy the new versions to requirements.txt and the README's header; a test checks both.
lock:
	uv pip compile --quiet pyproject.toml --extra run --group dev --universal --python-version 3.11 --no-header --no-annotate \
		-o requirements.lock
