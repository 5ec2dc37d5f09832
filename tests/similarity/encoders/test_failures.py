"""Damaged exports, failing GPUs, forks and the end of a process. No real model is needed."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from uncertainty_guard.similarity.encoders import exports, models
from uncertainty_guard.similarity.encoders.models import LocalModel
from uncertainty_guard.similarity.encoders.runner import Runner


class Doubler(Runner):
    batch_tokens, padding, turn, probes = 100, 0, 100, [0]

    def __init__(self, device, error=None, good_runs=0):
        self.device, self.error, self.good_runs = device, error, good_runs

    def lengths(self, items):
        return [1] * len(items)

    def run(self, items):
        self.good_runs -= 1
        if self.error and self.good_runs < 0:
            raise RuntimeError(self.error)
        return np.array([[2.0 * item] for item in items])


def on_a_failing_gpu(monkeypatch, device, error, good_runs):
    class Model(LocalModel):
        _on_onnx = classmethod(lambda cls, name: Doubler("onnx"))
        _on_torch = classmethod(
            lambda cls, name, on: Doubler(on, error if on == "cuda" else None, good_runs)
        )

    monkeypatch.setattr(models, "_shared", {})
    monkeypatch.setattr(models, "pick_device", lambda requested: "cuda")
    return Model.shared(next(iter(models.REVISIONS)), device)


@pytest.mark.parametrize("good_runs", [0, 1])
@pytest.mark.parametrize(
    ("device", "error"),
    [
        (None, "CUDA error: no kernel image is available"),
        (None, "Cannot re-initialize CUDA in forked subprocess"),
        (None, "CUBLAS_STATUS_ALLOC_FAILED"),
        ("cuda", "CUDA out of memory"),
    ],
)
def test_the_cpu_stands_in_for_a_gpu(monkeypatch, caplog, device, error, good_runs):
    model = on_a_failing_gpu(monkeypatch, device, error, good_runs)
    assert model.run([1, 2, 3]).ravel().tolist() == [2, 4, 6]
    assert (model.runner.device, error in caplog.text) == ("onnx", True)


@pytest.mark.parametrize("good_runs", [0, 1])
def test_a_gpu_that_was_named_fails_aloud(monkeypatch, good_runs):
    with pytest.raises(RuntimeError, match="no kernel image"):
        on_a_failing_gpu(monkeypatch, "cuda", "no kernel image", good_runs).run([1])


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "weights").write_bytes(b"ab"),
        lambda folder: (folder / "weights").write_bytes(b"abc\0"),
        lambda folder: (folder / "sums.json").write_text("{}"),
        lambda folder: [path.unlink() for path in folder.iterdir()],
    ],
)
def test_a_damaged_export_is_made_again(tmp_path, monkeypatch, caplog, damage):
    def write(folder):
        written.append(folder)
        for name in ("model.onnx", "weights"):
            (folder / name).write_bytes(b"abcd")

    written = []
    monkeypatch.setattr(exports, "cached_assets_path", lambda *names: tmp_path)
    folder = exports._exported("v", write)
    assert (exports._exported("v", write), len(written)) == (folder, 1)
    damage(folder)
    assert (exports._exported("v", write) / "weights").read_bytes() == b"abcd"
    assert (len(written), "damaged" in caplog.text) == (2, True)


def output_of(program, **environment):
    kept = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(
        command, env=kept | environment, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


BUSY = """
        import os, threading, time
        from uncertainty_guard.similarity.encoders.native import one_load_at_a_time
        entered, steps = threading.Event(), []
        def load():
            with one_load_at_a_time():
                entered.set()
                time.sleep(0.2)
                steps.append("loaded")
                print("loaded", flush=True)
        threading.Thread(target=load, daemon=True).start()
        entered.wait()
"""


def test_a_process_ends_only_when_a_load_has():
    assert output_of(BUSY) == ["loaded"]


def test_a_child_is_forked_between_loads():
    forking = """
        if os.fork() == 0:
            with one_load_at_a_time():
                print("child", *steps, flush=True)
            os._exit(0)
        os.wait()
    """
    assert output_of(BUSY + forking) == ["loaded", "child", "loaded"]


@pytest.mark.parametrize(
    ("given", "seen"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "true"}, "true")]
)
def test_telemetry_is_off_before_onnx_runtime_is_imported(given, seen):
    program = """
        import os, pathlib, sys
        class Watch:
            def find_spec(self, name, *_):
                if name == "onnxruntime":
                    print(os.environ.get("ORT_DISABLE_TELEMETRY"), "torch" in sys.modules)
                    sys.exit()
        sys.meta_path.insert(0, Watch())
        from uncertainty_guard.similarity.encoders import exports
        exports.TaskOnOnnx(pathlib.Path(), None)
    """
    assert output_of(program, **given) == [seen, "False"]
