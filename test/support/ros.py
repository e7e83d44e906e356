"""Nodes as real processes, and a node of the test's own that talks to them over DDS."""

import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import rclpy
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter

from ipnet_ros.ros.processes import isolate, start_node, stop_node

# Only a failing test waits this long. A first start on a busy machine compiles for much of it.
PATIENCE_S = 120
_numbers = count()


@contextmanager
def isolated_ros():
    isolate()
    rclpy.init()
    try:
        yield
    finally:
        rclpy.shutdown()


class NodeProcess:
    """A node in a process of its own. Leaving its `with` block presses Ctrl-C."""

    def __init__(self, executable, namespace="/", arguments=(), **parameters):
        self.namespace = namespace.rstrip("/")
        self._folder = tempfile.TemporaryDirectory()
        self._log_path = Path(self._folder.name, "log")
        arguments = ["-r", f"__ns:={namespace}", "--disable-external-lib-logs", *arguments]
        for name, value in parameters.items():
            arguments += ["-p", f"{name}:={value}"]
        with self._log_path.open("w") as log:
            self.process = start_node(executable, arguments, stdout=log, stderr=subprocess.STDOUT)

    @property
    def log(self):
        return self._log_path.read_text(errors="replace")

    @property
    def is_alive(self):
        return self.process.poll() is None

    def stop(self):
        return stop_node(self.process)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        if exception[0]:
            print(self.log)
        self._folder.cleanup()


class Probe:
    """Callbacks run only inside `wait_for`, `spin_until` and `call`, so a test needs no locks."""

    def __init__(self, namespace="/"):
        self.node = rclpy.create_node(
            f"probe_{next(_numbers)}", namespace=namespace, start_parameter_services=False
        )
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._clients = {}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._executor.shutdown()
        self.node.destroy_node()

    def record(self, message_type, topic, qos=100):
        """A list that grows with the topic's messages."""
        messages = []
        self.node.create_subscription(
            message_type, topic, lambda message: messages.append(message), qos
        )
        return messages

    def spin_until(self, condition, timeout_s):
        deadline = time.monotonic() + timeout_s
        while not (result := condition()) and (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=min(left, 0.05))
        return result

    def wait_for(self, condition, what="the condition"):
        result = self.spin_until(condition, PATIENCE_S)
        assert result, f"gave up waiting for {what}"
        return result

    def call(self, service_type, name, **fields):
        """Calls a service, and asks again if DDS loses the reply, as it can to a new client."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service_type, name)
        client = self._clients[name]
        self.wait_for(client.service_is_ready, name)
        for _ in range(PATIENCE_S // 10):
            future = client.call_async(service_type.Request(**fields))
            if self.spin_until(future.done, 10):
                return future.result()
        raise AssertionError(f"{name} did not answer")

    def set_parameter(self, node_name, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(
            SetParameters, f"{node_name}/set_parameters", parameters=parameters
        ).results[0]
