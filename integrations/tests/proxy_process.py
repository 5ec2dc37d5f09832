"""Runs the real proxy through integrations/proxy/start.sh."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

MASTER_KEY = "sk-proxy-0123456789"
_FOLDER = Path(__file__).parents[1] / "proxy"
_LONGEST_START_SECONDS = 300


class StartError(Exception):
    pass


@contextmanager
def proxy(
    folder: Path, models: dict[str, dict], settings: dict | None, workers: int = 2
) -> Iterator[str]:
    """Gives the base URL. The config is the shipped one with these models and settings."""
    config = yaml.safe_load((_FOLDER / "config.yaml").read_text())
    config["model_list"] = [{"model_name": n, "litellm_params": p} for n, p in models.items()]
    config["guardrails"][0]["litellm_params"]["uncertainty"] = settings
    if settings is None:
        del config["guardrails"]
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {
        **os.environ,
        "CONFIG": str(folder / "config.yaml"),
        "PORT": str(port),
        "WORKERS": str(workers),
        "LITELLM_MASTER_KEY": MASTER_KEY,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    }
    output = folder / "proxy.out"
    with output.open("w") as file:
        process = subprocess.Popen(
            [_FOLDER / "start.sh"],
            env=environment,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + _LONGEST_START_SECONDS
        while output.read_text().count("Application startup complete") < workers:
            if process.poll() is not None or time.monotonic() > deadline:
                raise StartError(output.read_text()[-3000:])
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
