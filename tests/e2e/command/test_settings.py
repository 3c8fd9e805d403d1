"""Options that a project states in warpgrind.toml or pyproject.toml."""

import json
import os
import subprocess

import pytest

from harness import WARPGRIND

KNOWN = 'format = 1\n[[suppress]]\nreason = "r"\nkind = "out-of-bounds"\nfile = "kernel.cu"\nline = {}\n'


@pytest.fixture
def options(command, reporter):
    """The options that reach the program."""

    def seen(*arguments, **how):
        done = command(*arguments, reporter, "launch", "options", **how)
        assert done.returncode == 0, done.stderr
        return dict(word.split("=", 1) for word in done.stdout.split())

    return seen


@pytest.mark.parametrize(
    ("name", "start"),
    [("warpgrind.toml", ""), ("pyproject.toml", '[project]\nname = "x"\n[tool.warpgrind]\n')],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_apply_in_the_folders_below(options, tmp_path, name, start, encoding):
    text = start + 'arch = "sm_80"\ndevices = 2\nstrict = true\nmerge = false\nother-orders = false\nprogress = 0.5\n'
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "pyproject.toml").write_text("[tool.other]\nnewer = {\n  syntax = 1,\n}\n")
    seen = options(cwd=tmp_path / "tests")
    assert (seen["arch"], seen["devices"], seen["strict"]) == ("sm_80", "2", "1")


def test_the_command_line_wins(options, tmp_path):
    (tmp_path / "warpgrind.toml").write_text('kernel = ["a", "b"]\njobs = 3\nseed = 5\n')
    (tmp_path / "other.toml").write_text("seed = 6\n")
    seen = options("--kernel", "c", "-j", "2")
    assert (seen["kernel"], seen["jobs"], seen["seed"]) == (
        options("--settings=none", "--kernel=c")["kernel"],
        "2",
        "5",
    )
    assert options()["kernel"] == options("--settings=none", "--kernel=a", "--kernel=b")["kernel"]
    assert (options("--settings", "none")["seed"], options("--settings", "other.toml")["seed"]) == ("1", "6")


def test_the_summary_says_what_the_file_added(command, reporter, tmp_path):
    (tmp_path / "warpgrind.toml").write_text('check = ["memory", "race"]\ncompare = true\n')
    done = command("--json", "-", reporter, "launch")
    assert json.loads(done.stdout)["complete"]
    assert "warpgrind.toml adds --check=memory,race" in " ".join(done.stderr.split())
    assert "--compare" not in done.stderr
    assert "--check" not in command("--tool", "initcheck", reporter, "launch").stdout


@pytest.mark.parametrize("start", ["{0} --suppressions two.toml", 'eval "$({0} env --suppressions two.toml)"; cd /;'])
def test_paths_start_from_the_file_and_suppressions_add_up(reporter, tmp_path, start):
    top = tmp_path / "100% sure"
    (top / "tests").mkdir(parents=True)
    (top / "warpgrind.toml").write_text('suppressions = ["one.toml"]\njson = "report.json"\nlog-file = "log"\n')
    (top / "one.toml").write_text(KNOWN.format(1))
    (top / "tests" / "two.toml").write_text(KNOWN.format(2))
    script = f"{start.format(WARPGRIND)} {reporter} launch error=1 error=2 error=3"
    assert subprocess.run(["sh", "-c", script], cwd=top / "tests", timeout=60).returncode == 1
    report = json.loads((top / "report.json").read_text())
    assert (len(report["findings"]), report["stats"]["suppressed"]) == (1, 2)
    assert "kernel.cu:3" in (top / "log").read_text()


def test_the_search_ends_at_the_top_of_a_repository(options, tmp_path):
    (tmp_path / "warpgrind.toml").write_text("seed = 5\n")
    (tmp_path / "clone" / ".git").mkdir(parents=True)
    assert options(cwd=tmp_path / "clone")["seed"] == "1"


def test_suppressions_may_have_the_name_of_the_settings(command, reporter, tmp_path):
    (tmp_path / "warpgrind.toml").write_text(KNOWN.format(1))
    assert command("--suppressions", "warpgrind.toml", reporter, "launch", "error=1").returncode == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_a_file_that_anyone_could_have_left_is_not_read(options, command, reporter, tmp_path):
    (tmp_path / "warpgrind.toml").write_text("seed = 5\n")
    os.chown(tmp_path / "warpgrind.toml", 12345, -1)
    assert options()["seed"] == "5"
    tmp_path.chmod(0o1777)
    assert options()["seed"] == "1"
    assert "was not read" in " ".join(command(reporter, "launch").stderr.split())


def test_the_debugger_passes_over_what_it_cannot_take(command, reporter, tmp_path):
    (tmp_path / "warpgrind.toml").write_text('on = "gpu"\ntimeout = 60\nschedules = 4\n')
    done = command("debug", "--batch", "-ex", "help", reporter)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fail_on = 'warning'", "unknown setting `fail_on`; did you mean `fail-on`?"),
        ("strict = 'yes'", "strict takes true or false"),
        ("devices = 99", "devices: `99` is not a whole number from 1 to 16"),
        ("devices = true", "devices takes a number"),
        ("arch = ['sm_80', 'sm_90']", "arch takes one value"),
        ("json = ''", "json takes FILE"),
        ("check = ['rase']", "did you mean `race`?"),
        ("seed = ", ""),
    ],
)
def test_a_mistake_gets_its_line_and_nothing_runs(command, reporter, tmp_path, line, message):
    (tmp_path / "pyproject.toml").write_text(f"[tool.warpgrind]\n\n{line}\n")
    done = command(reporter, "print=ran")
    assert (done.returncode, done.stdout) == (2, "")
    assert "pyproject.toml:3: " in done.stderr and message in done.stderr
