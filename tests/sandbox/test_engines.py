"""How the faults of Docker, Podman and Apptainer are met. A script stands in for each."""

import os

import pytest

from wardlight.sandbox import Failure, NoSandboxError, Sandbox

CONFINED = {
    "docker": ["--network=none", "--cap-drop=ALL", "--read-only", "--pull=never"],
    "podman": ["--network=none", "--cap-drop=ALL", "--read-only", "--read-only-tmpfs=false"],
    "apptainer": ["--network=none", "--containall", "--no-privs"],
}


@pytest.fixture
def engine(bench, tmp_path, monkeypatch):
    """Passes the trial, and then does as it is told in place of an entry."""

    def run(runner, fault, able="true true memory pids", trial="exit 0", **limits):
        (tmp_path / runner).write_text(f"""#!/bin/bash
echo "$@" $APPTAINER_BIND $SINGULARITY_BINDPATH >> {tmp_path}/calls
case $1 in info) echo {able}; exit;; rm | --version) exit;; esac
[[ $* == *:/infer:ro* ]] || {{ {trial}; }}
[[ $* =~ =([^=]*):/output:rw ]] && cd "${{BASH_REMATCH[1]}}" && {fault}
""")
        (tmp_path / runner).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        done = bench.run(runner=runner, base="debian", **limits)
        return done.failure, [
            line.split() for line in (tmp_path / "calls").read_text().splitlines()
        ]

    return run


@pytest.mark.parametrize("runner", CONFINED)
def test_a_container_is_confined_and_removed_when_its_time_is_up(engine, runner):
    failure, calls = engine(runner, "exec sleep 20", time="0.2 seconds", memory="1 GB", processes=9)
    started = [call for call in calls if call[0] in ("run", "exec")][-1]
    assert failure is Failure.TIME
    assert {*CONFINED[runner], "--memory=1000000000", "--pids-limit=9"} <= set(started)
    if runner != "apptainer":
        assert calls[-1][:4] == ["rm", "--force", started[1].removeprefix("--name="), "--volumes"]


def test_apptainer_is_not_told_of_the_folders_that_a_cluster_binds(engine, monkeypatch):
    for name in ("APPTAINER_BIND", "SINGULARITY_BINDPATH"):
        monkeypatch.setenv(name, "/records")
    started = [call for call in engine("apptainer", "true")[1] if call[0] == "exec"]
    assert ["/records" in call for call in started] == [False, False]


@pytest.mark.parametrize(
    ("fault", "failure"),
    [
        ("exit 137", Failure.MEMORY),
        ("exit 125", Failure.CRASHED),
        ("head -c 2000000 /dev/zero > big", Failure.DISK),
        ("ln -s /dev/zero predictions.csv", Failure.INVALID),
    ],
)
def test_each_fault_has_its_word(engine, fault, failure):
    assert engine("docker", fault, disk="1 MB")[0] is failure


def test_an_engine_that_cannot_confine_is_not_the_entrys_fault(engine):
    with pytest.raises(NoSandboxError, match="cannot limit memory"):
        engine("docker", "true", able="false true")
    with pytest.raises(NoSandboxError, match="here: no such image"):
        engine("podman", "true", trial="echo no such image; exit 125")
    with pytest.raises(ValueError, match="docker needs `base`"):
        Sandbox(runner="docker")
