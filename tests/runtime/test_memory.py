"""The memory limit, on control groups laid out as Slurm and containers lay them out."""

from types import SimpleNamespace

import pytest

from dendropy_bipart.runtime.parallel import memory, memory_bytes

MACHINE, NO_LIMIT = 256_000, 9223372036854771712
V1_JOB, V2_JOB = "slurm/uid_1000/job_7", "system.slice/slurmstepd.scope/job_7"
V1 = f"5:cpu,cpuacct:/other\n4:memory:/{V1_JOB}/step_0/task_0\n1:name=systemd:/other\n0::/other\n"
V2 = f"0::/{V2_JOB}/step_0/user/task_0\n"
CASES = {
    "a job under version 1": (
        V1,
        {
            "memory/memory.limit_in_bytes": NO_LIMIT,
            "memory/other/memory.limit_in_bytes": 1,
            f"memory/{V1_JOB}/memory.limit_in_bytes": 4000,
            f"memory/{V1_JOB}/step_0/task_0/memory.limit_in_bytes": NO_LIMIT,
        },
        4000,
    ),
    "a step smaller than its job under version 2": (
        V2,
        {
            f"{V2_JOB}/memory.max": 4000,
            f"{V2_JOB}/step_0/user/memory.max": 2000,
            f"{V2_JOB}/step_0/user/task_0/memory.max": "max",
            f"{V2_JOB}/step_1/memory.max": 1,
        },
        2000,
    ),
    "a container under version 1": ("4:memory:/docker/a:b\n", {"memory/memory.limit_in_bytes": 3000}, 3000),
    "a container under version 2": ("0::/\n", {"memory.max": 3000}, 3000),
    "no limit": (V1, {"memory/memory.limit_in_bytes": NO_LIMIT}, MACHINE),
    "not Linux": (None, {}, MACHINE),
}


@pytest.mark.parametrize("case", CASES)
def test_the_lowest_limit_over_this_process_counts(case, tmp_path, monkeypatch):
    membership, limits, expected = CASES[case]
    if membership:
        (tmp_path / "cgroup").write_text(membership)
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=MACHINE))
    monkeypatch.delattr("os.sysconf")
    assert memory_bytes() == expected
