import os
import subprocess
import sys

# Prints the switches as ONNX Runtime would find them, and stops before it could send anything.
PROGRAM = """
import os, sys

def stop_at_onnxruntime(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.getenv("ORT_DISABLE_TELEMETRY"), os.getenv("HF_HUB_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(stop_at_onnxruntime)
import ipnet_ros.runtime.network
"""


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    command = [sys.executable, "-c", PROGRAM]
    assert subprocess.check_output(command, env=environment, text=True).split() == ["1", "1"]
