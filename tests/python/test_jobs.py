"""How jobs start and end. Each test starts a script of its own on two ranks."""

import os
import shlex
import subprocess
import sys

import hearth as ht
import pytest

pytestmark = pytest.mark.skipif(ht.MPI_WORLD.size > 1, reason="it starts jobs itself")

HEARTH, MPI4PY = "import hearth as ht\n", "from mpi4py import MPI\n"
each_import_order = pytest.mark.parametrize(
    "imports", [HEARTH, HEARTH + MPI4PY, MPI4PY + HEARTH], ids=["alone", "first", "second"]
)


def run(script, imports=HEARTH):
    # What MPI has set for this process would make the job a part of ours.
    own, given = ("PMI", "OMPI_"), ("OMPI_ALLOW", "OMPI_MCA_rmaps", "OMPI_MCA_btl")
    environment = {
        k: v for k, v in os.environ.items() if k.startswith(given) or not k.startswith(own)
    }
    head = f"import os, signal, sys, threading, time\n{imports}W = ht.MPI_WORLD\n"
    launcher = shlex.split(os.environ.get("HEARTH_MPIEXEC", "mpiexec"))
    command = ["timeout", "20", *launcher, "-n", "2", sys.executable, "-c", head + script]
    job = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert job.returncode != 124, f"the job did not end: {job.stderr}"
    return job


def succeeds(script, imports=HEARTH):
    job = run(script, imports)
    assert (job.returncode, job.stderr) == (0, "")


@each_import_order
@pytest.mark.parametrize("other", ["W.Barrier()", "while True: ht.ones(1000).sum()"])
def test_an_exception_ends_the_job(imports, other):
    job = run(f"if W.rank == 1: 1 / 0\n{other}", imports)
    assert job.returncode != 0
    assert "rank 1: Traceback" in job.stderr
    assert "ZeroDivisionError" in job.stderr


def test_an_exit_status_ends_the_job():
    assert run("if W.rank == 1: sys.exit(3)\ntime.sleep(60)").returncode == 3
    assert run("if W.rank == 1: sys.exit(3)\nW.Barrier()", MPI4PY + HEARTH).returncode != 0


def test_a_forked_child_may_exit():
    # Since 3.12 Python warns of a fork beside any thread, and MPI has its own.
    succeeds("""
import warnings
warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
if os.fork() == 0: sys.exit()
assert os.wait()[1] == 0
W.Barrier()
""")


def test_a_rank_may_end_much_later():
    succeeds("time.sleep(6 * W.rank)")


@each_import_order
@pytest.mark.parametrize("delay", [0, 0.5])
def test_live_objects_at_exit(imports, delay):
    # With a delay, rank 0 ends MPI while its requests are still being polled.
    script = f"""
import numpy as np
x, stop = ht.asarray(np.ones(9), split=0), ht.StopSignal()
view = np.asarray(x.larray)
stop.agreed()
time.sleep({delay} * W.rank)
requests = [W.Irecv(np.ones(9), 0), W.Iallreduce(ht.MPI.IN_PLACE, np.ones(99999))]
"""
    succeeds(script, imports)


@pytest.mark.parametrize(
    "call",
    ["W.Barrier()", "ht.cluster.KMeans(50, n_init=10**6).fit(ht.random.rand(9999, 9))"],
)
def test_ctrl_c_interrupts(call):
    # The timer's thread can only send the signal if the call has released the GIL.
    job = run(f"""
if W.rank == 1: time.sleep(60)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
{call}
""")
    assert job.returncode != 0
    assert "KeyboardInterrupt" in job.stderr


def test_no_collective_follows_an_interrupted_one():
    job = run("""
if W.rank == 1: time.sleep(60)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try: W.Split(0)
except KeyboardInterrupt: W.Barrier()
""")
    assert job.returncode != 0
    assert "the ranks are out of step" in job.stderr


def test_warnings_are_pythons():
    script = "ht.cluster.KMeans(max_iter=1).fit(ht.random.rand(999, 2, split=0))"
    job = run(script)
    assert (job.returncode, "RuntimeWarning" in job.stderr) == (0, True)
    job = run(script, HEARTH + "import warnings; warnings.simplefilter('error')\n")
    assert (job.returncode != 0, "RuntimeWarning" in job.stderr) == (True, True)


def test_the_import_loads_no_other_library():
    succeeds("assert not {'torch', 'mpi4py', 'numpy'} & set(sys.modules)")
