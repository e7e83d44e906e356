"""The dependency lists live in requirements/, where a colcon install can read them too."""

from pathlib import Path

from setuptools import setup


def requirements(name):
    return Path(__file__).with_name("requirements").joinpath(f"{name}.txt").read_text().splitlines()


setup(
    install_requires=requirements("runtime"),
    extras_require={
        extra: requirements(extra)
        for extra in ("cuda", "train", "paper", "plots", "mano", "teleop", "realsense")
    },
)
