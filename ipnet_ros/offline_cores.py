"""Explains why ONNX Runtime aborts on an Arm computer that has some cores switched off.

A Jetson Orin's reduced power modes do that. The abort cannot be caught, and names only a C++
header, so ONNX Runtime is first tried in a process of its own.
"""

import platform
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ipnet_ros.errors import Error

_CPUS = Path("/sys/devices/system/cpu")
_TRIAL = """
import onnxruntime, onnxruntime.datasets
example = onnxruntime.datasets.get_example("sigmoid.onnx")
onnxruntime.InferenceSession(example, providers=["CPUExecutionProvider"])
"""


@cache
def check_onnxruntime_starts() -> None:
    """Raises `Error` if importing ONNX Runtime would end this process. Call it before that."""
    if platform.machine() != "aarch64":
        return
    try:
        present, online = ((_CPUS / name).read_text().strip() for name in ("present", "online"))
    except OSError:
        return
    if online == present:
        return
    trial = subprocess.run([sys.executable, "-c", _TRIAL], capture_output=True)
    if trial.returncode < 0:  # ended by a signal
        raise Error(
            f"ONNX Runtime {version('onnxruntime')} crashes on this computer, where only cores "
            f"{online} of {present} are on. Switch them all on; on a Jetson, choose a power mode "
            "that has them all, as with `sudo nvpmodel -m 0`"
        )
