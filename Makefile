PYTHON ?= python3
BIN := .venv/bin

# A sourced ROS brings its own rclpy, which must not be mixed with the wheels, and the numpy that it was built for.
ifdef ROS_DISTRO
EXTRAS := sim,learn,report,servers,dev
VENV_FLAGS := --system-site-packages
# Any later patch of it fits ROS as well, and ONNX Runtime needs one on Humble.
NUMPY := 'numpy~=$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')'
else
EXTRAS := all,dev
endif

export ORT_DISABLE_TELEMETRY := 1

.PHONY: setup train lint test test-all test-robot bench gpu

setup: .venv/installed

.venv/installed: setup.py constraints.txt
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
ifdef ROS_DISTRO
	$(BIN)/pip install --upgrade pip  # an old one searches for minutes for what suits an old numpy
endif
	$(BIN)/pip install --constraint constraints.txt --editable '.[$(EXTRAS)]' $(NUMPY)
	touch $@

train: setup
	$(BIN)/rtcontrol train $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The graph's tests mostly wait, so two workers pay even on two cores.
PYTEST_FLAGS ?= --numprocesses 2 --dist worksteal

test: lint
	$(BIN)/pytest $(PYTEST_FLAGS) -m 'not slow'

test-all: lint
	$(BIN)/pytest $(PYTEST_FLAGS)

# The robot's half as an old robot has it. The tests that need more skip themselves.
OLDEST_PYTHON ?= python3.10

test-robot:
	$(OLDEST_PYTHON) -m venv .venv-robot
	.venv-robot/bin/pip install --requirement tests/oldest-requirements.txt --editable . hypothesis psutil pytest pytest-xdist websockets
	.venv-robot/bin/pytest $(PYTEST_FLAGS)

BENCHMARKS ?= startup tick latency deadlines stream learner training replay log_size inference offline datasets chunks report gentleness link stop_time endurance

bench: setup
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS),bench]' $(NUMPY)
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit 1; done

# It installs nothing. It uses the environment of `make setup`, or with `make gpu PYTHON=...` one of yours.
GPU_PYTHON := $(if $(and $(filter file,$(origin PYTHON)),$(wildcard $(BIN)/python)),$(BIN)/python,$(PYTHON))

gpu: export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu:
	@$(GPU_PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit(f"torch {torch.__version__} finds no CUDA device")'
	$(GPU_PYTHON) -m pytest --numprocesses auto --maxprocesses 8 tests/learn/test_cuda.py
	$(GPU_PYTHON) benchmarks/learner_gpu.py
