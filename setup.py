"""The dependency lists live in requirements/, where a colcon install can read them too."""

import sys
from pathlib import Path

import setuptools

HERE = Path(__file__).absolute().parent
LISTS = {
    path.stem: path.read_text().splitlines() for path in sorted(HERE.glob("requirements/*.txt"))
}
NOT_EXTRAS = ("runtime", "dev", "lock", "ros-")


def pyproject_as_keywords():
    """What setuptools before 61 cannot read from pyproject.toml.

    Ubuntu 22.04's pip builds with the system's setuptools 59, whichever one the project asks for.
    That would install an empty package named UNKNOWN.
    """
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    sys.path.insert(0, str(HERE))
    from ipnet_ros import __version__

    pyproject = tomllib.loads((HERE / "pyproject.toml").read_text())
    project, layout = pyproject["project"], pyproject["tool"]["setuptools"]
    scripts = [f"{name} = {function}" for name, function in project["scripts"].items()]
    return {
        "name": project["name"],
        "version": __version__,
        "python_requires": project["requires-python"],
        "entry_points": {"console_scripts": scripts},
        "packages": setuptools.find_namespace_packages(**layout["packages"]["find"]),
        "package_data": layout["package-data"],
    }


reads_pyproject = int(setuptools.__version__.partition(".")[0]) >= 61
setuptools.setup(
    install_requires=LISTS["runtime"],
    extras_require={
        name: lines for name, lines in LISTS.items() if not name.startswith(NOT_EXTRAS)
    },
    **({} if reads_pyproject else pyproject_as_keywords()),
)
