"""Servers as people really set them up."""

import os
import socket

import psutil
import pytest
from driving import momentlab, stages_run

from momentlab.storage.processes import identify, is_alive


def test_a_service_account_behind_a_proxy_runs_and_tells_the_proxy_nothing(workspace):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment = {name: value for name, value in os.environ.items() if name.lower() != "no_proxy"}
        environment |= dict.fromkeys(("http_proxy", "HTTPS_PROXY"), address)
        environment["ALL_PROXY"] = address.replace("http", "socks5")
        environment |= {"NO_PROXY": "example.test", "SHELL": "/usr/sbin/nologin"}
        assert stages_run(momentlab(workspace, "run", "events", "--force", env=environment)) == ["events"]
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


@pytest.mark.parametrize("step_seconds", [3, -3600])
def test_a_process_is_still_itself_after_the_clock_is_set(monkeypatch, step_seconds):
    ourselves = identify(os.getpid())
    boot = psutil.boot_time()
    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: boot + step_seconds)
    assert is_alive(ourselves)
    assert not is_alive(ourselves | {"started": ourselves["started"] - 5})  # Its id was used before.
