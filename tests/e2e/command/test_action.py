"""The steps of the GitHub Action, with the variables that a runner gives them. test_wheel.py has the installation."""

import json
import os
import shutil
import subprocess

import pytest

from harness import ROOT, WARPGRIND, nvcc


@pytest.fixture
def step(tmp_path):
    def result(name, action=ROOT, **inputs):
        outputs = tmp_path / "outputs"
        outputs.write_text("")
        path = os.pathsep.join([str(tmp_path), str(WARPGRIND.parent), os.path.dirname(nvcc()), os.environ["PATH"]])
        runner = {"PATH": path, "RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(outputs)}
        env = {**os.environ, **runner, "OPTIONS": "", "SARIF": "out.sarif", "PACKAGE": "", **inputs}
        done = subprocess.run([action / "scripts/action", name], cwd=tmp_path, env=env, capture_output=True, text=True)
        return done, dict(line.split("=", 1) for line in outputs.read_text().splitlines())

    return result


def test_a_build_and_a_run_give_a_finding_at_a_path_of_the_repository(step, tmp_path):
    shutil.copy(ROOT / "examples/reverse.cu", tmp_path)
    built, _ = step("build", COMMAND="nvcc reverse.cu -o reverse", OPTIONS="--ptx-only")
    assert built.returncode == 0, built.stderr
    done, outputs = step("check", COMMAND="echo first\n./reverse")
    assert (done.returncode, outputs) == (1, {"status": "1", "reported": "true"}), done.stderr
    [result] = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "reverse.cu"


def test_options_are_words_that_no_shell_expands(step, reporter, tmp_path):
    done, outputs = step("check", COMMAND=f"{reporter} warning=1", OPTIONS="--json 'a $(b) *.json'\n--quiet\n")
    assert (done.returncode, outputs["status"]) == (0, "0"), done.stderr
    assert (tmp_path / "a $(b) *.json").exists()


def test_a_failure_in_the_middle_of_the_command_fails_the_step(step, reporter):
    done, _ = step("check", COMMAND=f"{reporter} warning=1\n(exit 7) | cat\ntrue")
    assert done.returncode == 7


@pytest.mark.parametrize(
    ("inputs", "status", "reason"),
    [
        ({"COMMAND": "true"}, 125, "::error::warpgrind could not check"),
        ({"COMMAND": " \n"}, 2, "needs the input 'command'"),
        ({"COMMAND": "true", "OPTIONS": "--arch 'sm_80"}, 2, "quote"),
        ({"COMMAND": "true", "OPTIONS": "--arhc sm_80"}, 2, "--arch"),
    ],
)
def test_a_step_that_checks_nothing_fails_and_uploads_no_earlier_report(step, tmp_path, inputs, status, reason):
    (tmp_path / "out.sarif").write_text("of an earlier step")
    done, outputs = step("check", **inputs)
    assert done.returncode == status and reason in done.stdout + done.stderr
    assert ("reported" in outputs) == (status == 125)


def test_warpgrind_is_compiled_only_if_it_has_no_release_and_again_if_its_sources_change(step, tmp_path):
    (tmp_path / "gh").write_text('#!/bin/sh\ncase "$*" in *"--repo an/owner "*" v1") ;; *) exit 1;; esac\n')
    (tmp_path / "gh").chmod(0o755)
    action = tmp_path / "action"
    for folder in ("cmake", "include", "python", "scripts", "src"):
        (action / folder).mkdir(parents=True)
    for file in ("CMakeLists.txt", "pyproject.toml", "scripts/action"):
        shutil.copy(ROOT / file, action / file)

    def key(**inputs):
        done, outputs = step("find", action, REPOSITORY="an/owner", **inputs)
        assert done.returncode == 0, done.stderr
        return outputs.get("key")

    assert key(REF="v1") is None and key(REF="main", PACKAGE="mine.whl") is None
    before = key(REF="main")
    assert before and before == key(REF="")
    (action / "src/new.cpp").write_text("")
    assert key(REF="main") != before
