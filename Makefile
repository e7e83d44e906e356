# Without a sourced ROS 2, the wheels of ROS_WHEELS (jazzy or kilted) stand in for one.
ROS_WHEELS ?= jazzy
VENV ?= .venv
PYTHON ?= python3
LEROBOT_VENV ?= build/lerobot
LEROBOT_PYTHON ?= python3.12

ACTIVATE = . $(VENV)/bin/activate &&
DEVELOPMENT = train plots mano teleop realsense robot view cluster dev

ifdef ROS_DISTRO
install = $(PYTHON) scripts/install_dependencies --venv $(VENV) $(1)
else
install = $(PYTHON) scripts/install_wheels $(VENV) runtime ros-$(ROS_WHEELS) $(1)
endif

.PHONY: setup demo test test-lerobot lint lock

setup: $(VENV)/.development $(VENV)/.messages

demo: $(VENV)/.robot $(VENV)/.messages
	$(ACTIVATE) python -m ipnet_ros.ros.demo build/demo.gif

test: setup
	$(ACTIVATE) pytest --numprocesses auto --dist loadfile

# LeRobot needs its own Python and torch, so it gets an environment of its own, of about 6 GB.
test-lerobot: $(LEROBOT_VENV)/.installed
	$(LEROBOT_VENV)/bin/pytest test/outputs/demonstrations/test_lerobot.py

lint: setup
	$(ACTIVATE) ruff check . scripts/* && ruff format --check . scripts/* && mypy && lint-imports

# Records the versions now in the environment. The ROS wheels are pinned in their own lists.
lock: setup
	$(ACTIVATE) python scripts/write_lock runtime ros-$(ROS_WHEELS) $(DEVELOPMENT) > requirements/lock.txt

$(VENV)/.runtime: pyproject.toml requirements/runtime.txt requirements/ros-$(ROS_WHEELS).txt requirements/lock.txt
	$(call install)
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

$(LEROBOT_VENV)/.installed: pyproject.toml requirements/runtime.txt requirements/demonstrations.txt
	$(LEROBOT_PYTHON) -m venv $(LEROBOT_VENV)
	$(LEROBOT_VENV)/bin/pip install --quiet --editable '.[demonstrations]' pytest hypothesis
	touch $@
