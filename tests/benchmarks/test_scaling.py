"""hearth-bench's scaling runs, as counts and never as times, and the scripts that read them."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "benchmarks"


def bench(ranks, flags, **settings):
    launcher = shlex.split(os.environ["HEARTH_MPIEXEC"])
    command = ["timeout", "200", *launcher, "-n", str(ranks), os.environ["HEARTH_BENCH"]]
    command += ["--repeats", "0", *shlex.split(flags)]
    return subprocess.run(
        command, env=os.environ | settings, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def script(name, *arguments):
    command = [sys.executable, SCRIPTS / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def results_of(job, path):
    assert job.returncode == 0, job.stderr
    document = json.loads(path.read_text())
    assert len(job.stdout.splitlines()) == len(document["results"])
    return {
        (r["case"], r.get("sync"), r["scaling"], r["ranks"]): r["each_rank"] | {"nodes": r["nodes"]}
        for r in document["results"]
    }


def test_every_kind_of_case_runs_on_parts_of_an_uneven_job(tmp_path):
    path = tmp_path / "run.json"
    flags = f"--scaling strong,weak --ranks-per-node 2 --scale 0.01 --batch-size 4 --json {path}"
    results = results_of(bench(5, flags), path)
    assert {(key[3], value["nodes"]) for key, value in results.items()} == {(2, 1), (4, 2), (5, 3)}
    assert len(results) == 3 * 2 * (2 * 4 + 11)
    assert all(len(value["sent_mb"]) == key[3] for key, value in results.items())
    document = json.loads(path.read_text())
    assert document["hardware"]["cores_a_node"] >= 1
    assert "MPI" in document["versions"]["mpi"]

    # Between two nodes, mlp's 5,824,522 gradients cross once each way. DASO halves them, and
    # sends in every fourth step.
    for sync, share in (("blocking", 1), ("nonblocking", 1), ("daso", 1 / 8)):
        crossing = sum(results["mlp", sync, "weak", 4]["internode_mb"])
        assert crossing == pytest.approx(2 * 4 * 5.824522 * share, rel=0.01)


def test_a_streamed_product_sends_no_crumbs(tmp_path):
    path = tmp_path / "run.json"
    job = bench(7, f"--scaling weak --ranks 7 --scale 0.15 --json {path} matmul-00 matmul-01")
    # In shared memory the roll calls need no message. There are 15 panels, and each rank's part of
    # the operand lies in at most 4 of them.
    for result in results_of(job, path).values():
        assert max(result["messages"]) <= 4 * 6


def test_a_ranks_load_does_not_grow_with_the_job(tmp_path):
    path = tmp_path / "run.json"
    cases = "allreduce-medium moments sort resplit kmeans lasso"
    job = bench(
        18,
        f"--scaling weak --ranks 6,18 --scale 0.05 --json {path} {cases}",
        HEARTH_SHARED_MEMORY="0",
    )
    results = results_of(job, path)
    for case in cases.split():
        few, many = (results[case, None, "weak", ranks] for ranks in (6, 18))
        assert max(many["peak_mb"]) < 1.25 * max(few["peak_mb"]), case
        assert max(many["sent_mb"]) < 1.25 * min(many["sent_mb"]), case


def test_a_gpus_kernels_are_traced_after_the_host_has_queued_them(tmp_path):
    job = bench(1, "--device gpu matmul-0r mlp-captured", HEARTH_TRACE=str(tmp_path / "t.json"))
    if "no GPU can be used" in job.stderr and "HEARTH_TEST_REQUIRE_GPU" not in os.environ:
        pytest.skip("there is no GPU")
    assert job.returncode == 0, job.stderr
    events = json.loads((tmp_path / "t.json").read_text())
    tracks = {e["args"]["name"]: e["tid"] for e in events if e["name"] == "thread_name"}

    def on(track, name):
        return [e for e in events if (e["tid"], e["name"]) == (tracks[track], name)]

    assert on("gpu:0", "captured step")
    assert on("main", "wait for the GPU")
    # The first product is of the first case, which ends by waiting for the GPU.
    queued, ran = on("main", "matmul")[0], on("gpu:0", "matmul")[0]
    waits = [e for e in on("main", "wait for the GPU") if e["ts"] > queued["ts"] + queued["dur"]]
    skew = 1000
    assert queued["ts"] - skew < ran["ts"]
    assert ran["ts"] + ran["dur"] < waits[0]["ts"] + waits[0]["dur"] + skew


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--ranks 1,3 sort", "the job has only 2"),
        ("--nodes 2 sort", "the job has only 1"),
        ("--json no/such/folder.json sort", "cannot write"),
        ("--scaling fast", "--scaling"),
    ],
)
def test_bad_flags_are_refused_before_any_work(flags, cause):
    job = bench(2, flags)
    assert (job.returncode, job.stdout) == (1, "")
    assert job.stderr.count(cause) == 1


def write_results(path, *results):
    keys = ("case", "sync", "nodes", "ms", "internode_mb", "messages")
    rows = [dict(zip(keys, result, strict=True)) for result in results]
    rows = [row | {"scaling": "weak", "ranks": row["nodes"]} for row in rows]
    path.write_text(json.dumps({"format": 1, "results": rows}))
    return path


def test_the_model_follows_the_link(tmp_path):
    # 100 MB/s, no latency to speak of, 10 MB of gradients and 20 ms of compute.
    path = write_results(
        tmp_path / "run.json",
        ("allreduce-small", "", 2, 1e-6, 0, 1),
        ("allreduce", "", 2, 160, 16, 2),
        ("mlp", "blocking", 1, 20, 0, 0),
        ("mlp", "daso", 1, 20, 0, 0),
        ("mlp", "blocking", 2, 120, 10, 3),
        ("mlp", "blocking", 4, 200, 15, 10),
    )
    lines = script("model_scaling.py", path).stdout.splitlines()
    assert lines[0].startswith("A model of mlp: 10 MB in 3 bucket(s)")
    assert "| 4 | blocking | 170 | 0.12 | 170 | 200 | -15% |" in lines
    # 20 ms, and a quarter of what a step does not hide of 75.
    assert "| 4 | daso | 33.75 | 0.59 |  |  |  |" in lines


def test_only_shared_work_is_expected_to_shrink(tmp_path):
    rows = [
        {"case": case, "scaling": "strong", "ranks": nodes, "nodes": nodes, "ms": 8}
        for case in ("allreduce", "sort")
        for nodes in (2, 4)
    ]
    path = tmp_path / "run.json"
    path.write_text(json.dumps({"format": 1, "results": rows}))
    # The table comes first, so it is there even without matplotlib.
    lines = script("plot_scaling.py", tmp_path / "plot.svg", path).stdout.splitlines()
    assert any("allreduce" in line and line.endswith("8 (1.00) | 8 (1.00) |") for line in lines)
    assert any("sort" in line and line.endswith("8 (1.00) | 8 (0.50) |") for line in lines)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"case": "a"}\n{"case": "b"}\n', "one JSON document"),
        ("[]", "not written by hearth-bench"),
        ('{"format": 2, "results": []}', "its format is 2"),
        ('{"format": 1, "results": [{"case": "a"}]}', "each result needs"),
        ('{"format": 1, "results": []}', "no result"),
    ],
)
def test_another_file_gets_its_cause(tmp_path, text, cause):
    (tmp_path / "run.json").write_text(text)
    job = script("plot_scaling.py", tmp_path / "plot.svg", tmp_path / "run.json")
    assert job.returncode == 1
    assert cause in job.stderr
    assert "Traceback" not in job.stderr
