"""`score --ray` on a real Ray, which this file starts on loopback."""

import gzip
import ipaddress
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import ray

from uncertainty_guard import SettingsError
from uncertainty_guard.cli import main
from uncertainty_guard.evaluation.logs.score_row import score_row
from uncertainty_guard.integrations.ray.cluster import connected
from uncertainty_guard.integrations.ray.job import placement, score_on_ray
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

CITIES = ["Lima", "It is Lima.", "Cusco", "The capital is Arequipa.", "Lima, on the coast"]
ROWS = [
    {
        "id": number,
        "question": f"What is the capital of Peru? ({number})",
        "answer": CITIES[number % 5],
        "samples": [CITIES[number % 3], CITIES[number % 4]],
        "correct": "Lima" in CITIES[number % 5],
    }
    for number in range(24)
]


@pytest.fixture(scope="module")
def cluster():
    """Its GPU exists only in Ray's accounts, which is enough to see who is given it."""
    with connected("local", num_cpus=2, num_gpus=1):
        yield ray.get_runtime_context().gcs_address


@pytest.fixture
def rows(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in ROWS))
    return path


def records(*files):
    return [json.loads(line) for file in sorted(files) for line in file.read_text().splitlines()]


def test_shards_hold_what_one_process_writes_and_evaluate_reads_them(cluster, tmp_path, capsys):
    lines = [json.dumps(row) for row in ROWS]
    lines[9:9] = ["", '{"question": "No answer?"}', "not JSON"]
    source, log, folder = tmp_path / "rows.jsonl.gz", tmp_path / "log.jsonl", tmp_path / "shards"
    source.write_bytes(gzip.compress("\n".join(lines).encode()))

    def run(*arguments):
        return main([*map(str, arguments), "--json"]), json.loads(capsys.readouterr().out)

    command = ["score", source, "--similarity", "cosine", "-o"]
    status, summary = run(*command, folder, "--ray", cluster, "--workers", 2, "--shard-rows", 5)
    assert [bad["line"] for bad in summary["bad_lines"]] == [11, 12]
    assert run(*command, log) == (status, {**summary, "log": str(log)})
    ours, theirs = records(*folder.iterdir()), records(log)
    assert [record["id"] for record in ours] == list(range(24))
    for one, other in zip(ours, theirs, strict=True):
        assert one["verdict"]["scores"] == pytest.approx(other["verdict"]["scores"], abs=0.01)
    joined = tmp_path / "joined.jsonl"
    joined.write_bytes(b"".join(shard.read_bytes() for shard in sorted(folder.iterdir())))
    assert run("evaluate", folder)[1]["methods"] == run("evaluate", joined)[1]["methods"]


def test_a_killed_worker_loses_and_repeats_no_record(cluster, rows, tmp_path):
    loads, victim, folder = tmp_path / "loads", tmp_path / "victim", tmp_path / "shards"

    def load():
        with loads.open("a") as file:
            file.write(f"{os.getpid()} {ray.get_gpu_ids()}\n")
        scorer = Scorer(resolve_similarity("jaccard"))

        def score(row):
            # In the middle of a shard, with two of its records written.
            if row.id == 6 and not victim.exists():
                victim.with_suffix(".new").write_text(str(os.getpid()))
                victim.with_suffix(".new").replace(victim)
                time.sleep(600)
            return score_row(row, scorer)

        return score

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(list, score_on_ray(rows, folder, load, workers=2, shard_rows=4))
        while not (victim.exists() or job.done()):
            time.sleep(0.05)
        assert not list(folder.glob("*.jsonl")), "a job's shards show only when it has ended"
        os.kill(int(victim.read_text()), signal.SIGKILL)
        tallies = job.result()
    assert sum(tally.rows for tally in tallies) == 24
    assert [record["id"] for record in records(*folder.iterdir())] == list(range(24))
    processes, gpus = zip(*(line.split() for line in loads.read_text().splitlines()), strict=True)
    assert len(processes) == len(set(processes)) in (2, 3)
    assert set(gpus) == {"[0]"}


def test_a_similarity_that_does_not_load_ends_the_job_with_its_message(cluster, rows, tmp_path):
    def load():
        raise SettingsError("Check the name or the folder.")

    with pytest.raises(SettingsError, match=r"^Check the name or the folder\.$"):
        list(score_on_ray(rows, tmp_path / "shards", load, shard_rows=24))
    assert not (tmp_path / "shards").exists()


def test_another_process_joins_the_cluster_by_its_address(cluster, rows, tmp_path):
    command = [sys.executable, "-m", "uncertainty_guard.cli", "score", rows, "--json"]
    command += ["-o", tmp_path / "shards", "--similarity", "jaccard", "--ray", cluster]
    on_loopback = {**os.environ, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    done = subprocess.run(command, capture_output=True, text=True, env=on_loopback)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["rows"] == len(records(*(tmp_path / "shards").iterdir())) == 24


def test_a_local_ray_listens_on_loopback_alone_and_reports_no_usage(cluster):
    import psutil  # Ray brings it.

    ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
    (raylet,) = (one for one in ours if one.name() == "raylet")
    assert raylet.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
    assert not [one for one in ours if "dashboard.py" in " ".join(one.cmdline()[:3])]
    pids = {one.pid for one in ours}
    sockets = [one for one in psutil.net_connections() if one.pid in pids]
    hosts = {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN}
    assert {ipaddress.ip_address(h.removeprefix("::ffff:")).is_loopback for h in hosts} == {True}


@pytest.mark.parametrize(
    ("resources", "workers", "use_gpus", "expected"),
    [
        ({"CPU": 8}, None, True, (8, 0)),
        ({"CPU": 8, "GPU": 2}, None, True, (2, 1)),
        ({"CPU": 8, "GPU": 2}, None, False, (8, 0)),
        ({"CPU": 8, "GPU": 2}, 5, True, (5, 0.3333)),
        ({}, None, True, (1, 0)),
    ],
)
def test_every_worker_fits_on_a_gpu(resources, workers, use_gpus, expected):
    assert placement(resources, workers, use_gpus) == expected


def test_ray_client_is_refused_with_the_fix(rows, tmp_path, capsys):
    assert main(["score", str(rows), "-o", str(tmp_path / "o"), "--ray", "ray://127.0.0.1:0"]) == 2
    assert "ray job submit" in capsys.readouterr().err


def test_ray_is_not_started_if_a_private_switch_has_gone(monkeypatch):
    from uncertainty_guard.integrations.ray import cluster

    monkeypatch.setitem(cluster.PRIVATE_SWITCHES, "ray._private.node:Node.renamed", None)
    monkeypatch.setattr(cluster.ray, "is_initialized", lambda: False)
    monkeypatch.setattr(cluster.ray, "shutdown", lambda: None)
    monkeypatch.setattr(cluster.ray, "init", lambda *_, **__: pytest.fail("Ray was started."))
    with pytest.raises(SettingsError, match="kept to this machine"), cluster.connected("local"):
        pass
