# Without a sourced ROS 2, the wheels of ROS_WHEELS (jazzy or kilted) stand in for one. They exist
# only for x86-64 Linux. Elsewhere it is none, and everything but the nodes is set up.
ROS_WHEELS ?= $(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),jazzy,none)
VENV ?= .venv
PYTHON ?= python3
LEROBOT_VENV ?= build/lerobot
LEROBOT_PYTHON ?= python3.12

ACTIVATE = . $(VENV)/bin/activate &&
DEVELOPMENT = train plots mano teleop realsense robot view cluster dev
RUNTIME = runtime $(filter-out ros-none,ros-$(ROS_WHEELS))
HAS_ROS = $(or $(ROS_DISTRO),$(filter-out none,$(ROS_WHEELS)))
MESSAGES = $(if $(HAS_ROS),$(VENV)/.messages)

ifdef ROS_DISTRO
install = $(PYTHON) scripts/install_dependencies --venv $(VENV) $(1)
else
install = $(PYTHON) scripts/install_wheels $(VENV) $(RUNTIME) $(1)
endif

.PHONY: setup demo test test-lerobot lint lock
# pip must not run twice at once in one environment.
.NOTPARALLEL:

setup: $(VENV)/.development $(MESSAGES) $(VENV)/.compiled

demo: $(VENV)/.robot $(MESSAGES) $(VENV)/.compiled
ifneq ($(HAS_ROS),)
	$(ACTIVATE) python -m ipnet_ros.ros.demo build/demo.gif
else
	@echo "There is no ROS 2 here, so this runs the tracker without its node."
	mkdir -p build
	$(ACTIVATE) ipnet track sim --video build/demo.gif --overwrite
endif

test: setup
	$(ACTIVATE) pytest --numprocesses auto --dist loadfile

# LeRobot needs its own Python and torch, so it gets an environment of its own, of about 6 GB.
test-lerobot: $(LEROBOT_VENV)/.installed
	$(LEROBOT_VENV)/bin/pytest test/outputs/demonstrations/test_lerobot.py

lint: $(VENV)/.development $(MESSAGES)
	$(ACTIVATE) ruff check . scripts/* && ruff format --check . scripts/* && mypy && lint-imports

# Records the versions now in the environment. The ROS wheels are pinned in their own lists.
lock: $(VENV)/.development
	$(ACTIVATE) python scripts/write_lock $(RUNTIME) $(DEVELOPMENT) > $(VENV)/lock.txt
	mv $(VENV)/lock.txt requirements/lock.txt

# Ubuntu 22.04's pip has no --config-settings.
$(VENV)/.runtime: pyproject.toml $(RUNTIME:%=requirements/%.txt) requirements/lock.txt
	$(call install)
	$(ACTIVATE) pip install --quiet 'pip>=23'
	$(ACTIVATE) pip install --quiet --no-deps --editable . --config-settings editable_mode=compat
	touch $@

$(VENV)/.robot: $(VENV)/.runtime requirements/robot.txt
	$(call install,robot)
	touch $@

$(VENV)/.development: $(VENV)/.robot $(DEVELOPMENT:%=requirements/%.txt)
	$(call install,$(DEVELOPMENT))
	touch $@

$(VENV)/.messages: CMakeLists.txt $(wildcard msg/*) scripts/build_messages | $(VENV)/.runtime
	$(ACTIVATE) python scripts/build_messages
	touch $@

$(VENV)/.compiled: $(VENV)/.runtime $(shell find ipnet_ros -name '*.py')
	$(ACTIVATE) python -m ipnet_ros.cli.compile
	touch $@

$(LEROBOT_VENV)/.installed: pyproject.toml requirements/runtime.txt requirements/demonstrations.txt
	$(LEROBOT_PYTHON) -m venv $(LEROBOT_VENV)
	$(LEROBOT_VENV)/bin/pip install --quiet --editable '.[demonstrations]' pytest hypothesis
	touch $@
