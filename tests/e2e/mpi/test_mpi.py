"""Device memory in the calls of Open MPI and MPICH, on two ranks that talk through shared memory."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.scenario import read_scenarios

pytestmark = pytest.mark.skipif("WARPGRIND_TEST_MPI" not in os.environ, reason="`make test-ecosystem` installs MPI")

SOURCE = Path(__file__).parent / "data" / "buffers.cu"
SCENARIOS = {scenario.name: scenario for scenario in read_scenarios(SOURCE)}
# By the suffix of each one's commands in Debian: its package of pkg-config, and the options of its mpirun.
IMPLEMENTATIONS = {
    "openmpi": ("ompi-c", "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader"),
    "mpich": ("mpich", "-launcher fork -genv UCX_TLS self,sm"),
}


@pytest.fixture(params=IMPLEMENTATIONS)
def on_two_ranks(request, compile, run):
    package, options = IMPLEMENTATIONS[request.param]
    query = ["pkg-config", "--cflags-only-I", "--libs-only-L", "--libs-only-l", package]
    flags = subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()
    program = compile(SOURCE, *flags, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX")
    command = [f"mpirun.{request.param}", *options.split(), "-n", "2", program]
    # hwloc would spend most of each run on starting OpenCL.
    return lambda name: run(*command, name, env={"HWLOC_COMPONENTS": "-opencl"}, timeout=40)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_meets_its_marks(on_two_ranks, name):
    result = on_two_ranks(name)
    faults = SCENARIOS[name].faults(result, refresh=False)
    assert not faults and not result.stdout, "\n".join([*faults, str(result)])


def test_a_finding_that_each_rank_has_is_reported_once(on_two_ranks):
    result = on_two_ranks("too_long")
    assert [finding["count"] for finding in result.findings] == [2], str(result)
    assert sorted(witness["rank"] for witness in result.findings[0]["witnesses"]) == ["0", "1"]
    assert result.stderr.count("error[out-of-bounds]:") == result.stderr.count("ERROR SUMMARY") == 1
