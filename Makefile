PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test soak bench lint install pins

demo: install
	$(BIN)/radseek demo $(ARGS)

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

soak: install
	RADSEEK_TEST_LONG=1 $(BIN)/pytest -rP tests/test_crashes.py tests/test_rebuild.py tests/test_fuzz.py tests/test_overload.py

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Radseek needs Python 3.14 or later: make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# Pin the versions that .venv has now. CUDA's libraries are pinned by torch and FAISS.
pins:
	$(BIN)/python -m pip list --format freeze --exclude-editable | grep -viE '^(pip|setuptools|triton|nvidia-.*|cuda-.*)==' > constraints.txt
