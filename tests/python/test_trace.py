"""HEARTH_TRACE. Each test starts a job of its own on two ranks."""

import json

import hearth as ht
import pytest
from test_jobs import run

pytestmark = pytest.mark.skipif(ht.MPI_WORLD.size > 1, reason="it starts jobs itself")

NAME = 'a "quoted" \\ name,\né'


@pytest.fixture
def trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEARTH_TRACE", "trace.json")
    return tmp_path / "trace.json"


def slices(events, rank, name):
    return [e for e in events if (e["pid"], e["name"]) == (rank + 1, name)]


def end(event):
    return round(event["ts"] + event["dur"], 3)


def test_it_shows_who_computes_and_who_waits(trace):
    script = f"""
os.chdir("/")
with ht.trace_region({NAME!r}):
    x = ht.ones((300, 300), split=0)
    time.sleep(0.05 * W.rank)
    W.Barrier()
    (x @ x).sum()
ht.save(x, {str(trace.with_name("x.h5"))!r}, "x")
"""
    job = run(script)
    assert (job.returncode, job.stderr) == (0, "")
    assert sorted(path.name for path in trace.parent.iterdir()) == ["trace.json", "x.h5"]
    events = json.loads(trace.read_text())
    for rank in (0, 1):
        (region,) = slices(events, rank, NAME)
        products = slices(events, rank, "matmul")
        assert products
        assert all(region["ts"] < e["ts"] and end(e) < end(region) for e in products)
        assert {e.get("cat") for e in events if e["pid"] == rank + 1} >= {
            "compute",
            "communication",
            "waiting",
            "files",
        }
    # On one clock, neither leaves the barrier before the other has entered it.
    first, second = (slices(events, rank, "barrier")[0] for rank in (0, 1))
    assert end(first) > second["ts"]
    assert end(second) > first["ts"]

    # Viewers drop slices of a track that overlap without nesting.
    for track in {e["tid"] for e in events}:
        enclosing = []
        whole = (e for e in events if e["tid"] == track and e["ph"] == "X")
        for event in sorted(whole, key=lambda e: (e["ts"], -e["dur"])):
            enclosing = [limit for limit in enclosing if limit > event["ts"]]
            assert all(end(event) <= limit for limit in enclosing)
            enclosing.append(end(event))


def test_a_killed_job_leaves_the_wait_that_never_ended(trace):
    script = """
if W.rank == 0:
    W.Barrier()
part = os.environ["HEARTH_TRACE"] + ".rank-0"
while not any('"ph":"B"' in line and "barrier" in line for line in open(part)):
    time.sleep(0.02)
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert run(script).returncode != 0
    events = json.loads(trace.with_name("trace.json.rank-0").read_text().rstrip(",\n") + "]")
    last = [e for e in events if e["ph"] in "BE"][-1]
    assert (last["ph"], last["args"]["call"]) == ("B", "barrier")


def test_it_ends_at_its_limit(trace, monkeypatch):
    monkeypatch.setenv("HEARTH_TRACE_EVENTS", "50")
    job = run("x = ht.ones(4)\nfor _ in range(500): x += 1")
    assert job.returncode == 0
    assert job.stderr.count("HEARTH_TRACE_EVENTS allows more") == 2
    assert 100 <= sum(e["ph"] != "M" for e in json.loads(trace.read_text())) <= 102


@pytest.mark.parametrize(
    ("path", "cause"), [("no/trace.json", "No such file"), (".", "not a file")]
)
def test_a_bad_path_is_refused_at_the_start(trace, monkeypatch, path, cause):
    monkeypatch.setenv("HEARTH_TRACE", path)
    job = run("print('started')")
    assert job.returncode != 0
    assert cause in job.stderr
    assert "started" not in job.stdout
    assert not list(trace.parent.iterdir())
