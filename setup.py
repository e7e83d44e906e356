"""The dependency lists live in requirements/, where a colcon install can read them too."""

from pathlib import Path

from setuptools import setup

LISTS = {
    path.stem: path.read_text().splitlines()
    for path in sorted(Path(__file__).with_name("requirements").glob("*.txt"))
}
NOT_EXTRAS = ("runtime", "dev", "lock", "ros-")

setup(
    install_requires=LISTS["runtime"],
    extras_require={
        name: lines for name, lines in LISTS.items() if not name.startswith(NOT_EXTRAS)
    },
)
