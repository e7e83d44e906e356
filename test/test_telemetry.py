import os
import subprocess
import sys

# Prints the switches as ONNX Runtime would find them, and stops before it could send anything.
PROGRAM = """
import os, sys

def stop_at_onnxruntime(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        names = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "RS2_RUM_CLOUD_ENABLED")
        print(*map(os.getenv, names), flush=True)
        os._exit(0)

sys.addaudithook(stop_at_onnxruntime)
import ipnet_ros.runtime.network
"""


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    switches = ("ORT_", "HF_", "RS2_")
    environment = {name: os.environ[name] for name in os.environ if not name.startswith(switches)}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert printed.split() == ["1", "1", "0"]
