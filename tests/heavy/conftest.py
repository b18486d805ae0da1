import socket
import subprocess
import sys
import time

import pytest


@pytest.fixture(scope="module")
def serve():
    """Starts a Python module as a process that ends with the test module. `{port}` is a free loopback port."""
    processes = []

    def start(*words, listens=True):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [sys.executable, "-m", *(word.format(port=port) for word in words)]
        processes.append(process := subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        for _ in range(600 * listens):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None, f"{command} ended"
            time.sleep(0.1)
        return process, port

    yield start
    for process in processes:
        process.kill()
        process.wait()
