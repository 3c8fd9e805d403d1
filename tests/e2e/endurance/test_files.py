"""Outputs that cannot be written, names with any bytes in them, and who can read what warpgrind makes."""

import json
import os
import re
import shutil
import stat
import subprocess
from urllib.parse import unquote_to_bytes

import pytest

from harness import BUILD, WARPGRIND, compile_cuda

ODD = os.fsdecode("a b'c\"d\\e\né".encode() + b"\xff1")


@pytest.mark.parametrize("option", ["--sarif", "--log-file", "--gen-suppressions", "--coverage"])
def test_one_output_on_a_full_disk_makes_the_others_incomplete(check, option):
    result = check("launch", option, "/dev/full")
    assert (result.status, result.report["status"], result.complete) == (125, 125, False)
    assert "incomplete: cannot write /dev/full: No space left on device" in result.stderr


def test_standard_error_on_a_full_disk_fails_the_run(check):
    result = check("launch", setup="exec 2>/dev/full")
    assert (result.status, result.complete) == (125, False)


def test_variables_that_cannot_be_printed_are_an_error(start):
    result = start("env", setup="exec >/dev/full").end()
    assert result.status == 2
    assert "No space left on device" in result.stderr


def test_a_report_for_a_closed_stream_goes_into_no_other_file(start, reporter, tmp_path):
    assert start("--json=-", "--log-file=log", reporter, "launch", setup="exec <&- >&- 2>&-").end().status == 125
    assert '"format"' not in (tmp_path / "log").read_text()


def test_a_slow_reader_of_a_non_blocking_pipe_gets_all_the_text(start, reporter):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    job = start("--print-limit=0", reporter, "distinct=2000", "print=sent", stderr=writing)
    os.close(writing)
    job.process.stdout.readline()
    with open(reading) as pipe:
        text = b"".join(iter(lambda: os.read(pipe.fileno(), 16), b""))
    assert text.count(b"a write lands") == 2000


def test_files_that_cannot_grow_keep_what_they_held(start, reporter, tmp_path):
    options = ["--merge", "--json=report.json", "--sarif=sarif", "--gen-suppressions=known"]
    start(*options, reporter, "distinct=2").end()
    known = (tmp_path / "known").read_text()
    # The records fit in the limit, and the reports do not.
    result = start(*options, reporter, "distinct=100", setup="ulimit -f 32").end()
    assert "cannot write report.json: File too large (under `ulimit -f 32`)" in result.stderr
    assert (len(result.findings), result.complete) == (2, False)
    sarif = json.loads((tmp_path / "sarif").read_text())["runs"][0]
    assert (len(sarif["results"]), sarif["invocations"][0]["executionSuccessful"]) == (2, False)
    assert (tmp_path / "known").read_text().startswith(known)
    assert sorted(os.listdir(tmp_path)) == ["known", "report.json", "sarif"]


def test_a_report_of_absurd_depth_is_not_added_to(check, start, reporter, tmp_path):
    deep = json.dumps(check("launch").report)[:-1] + f', "more": {"[" * 200_000}{"]" * 200_000}}}'
    (tmp_path / "deep.json").write_text(deep)
    result = start("--merge", "--json=deep.json", reporter, "launch").end()
    assert (result.status, (tmp_path / "deep.json").read_text() == deep) == (2, True)
    assert "nested too deeply" in result.stderr


def test_a_source_may_have_an_odd_name(start, tmp_path):
    source = tmp_path / "é d'x/a b.cu"
    source.parent.mkdir()
    source.write_text("__global__ void k(int* d) { *d = 1; }\nint main() { k<<<1, 1>>>(nullptr); }\n")
    (tmp_path / "a.cu").write_text(f'#include "{source}"\n')  # nvcc's own command lines cannot take the quote
    program = compile_cuda(tmp_path / "a.cu")
    result = start("--json=report.json", "--coverage=lcov", program).end()
    assert result.findings[0]["sites"][0]["stack"][0]["file"] == str(source)
    assert "é d'x/a b.cu:1" in result.stderr
    assert "*d = 1;" in result.stderr
    assert f"SF:{source}\n" in (tmp_path / "lcov").read_text()
    listed = start("inspect", "--json=-", program).end().stdout
    assert set(re.findall(r'"(/[^"]*a b.cu)"', listed)) == {str(source)}


def test_a_capture_that_does_not_fit_leaves_the_old_one(check, tmp_path):
    (tmp_path / "old.wgc").write_text("precious")
    result = check("scatter", "--capture=old.wgc", setup="ulimit -f 32")
    assert result.status == 125, str(result)
    assert "File too large" in result.stderr
    assert (tmp_path / "old.wgc").read_text() == "precious"
    assert sorted(os.listdir(tmp_path)) == ["old.wgc", "report.json"]


def test_a_run_needs_no_temporary_folder_and_takes_the_longest_name(check, tmp_path):
    assert check("launch", "--sarif", "x" * 255, setup="export TMPDIR=/nowhere").clean
    assert json.loads((tmp_path / ("x" * 255)).read_text())["runs"]


def test_odd_names_pass_through_every_report_and_printed_command(start, steps, tmp_path):
    folder = tmp_path / ODD
    shutil.copytree(BUILD / "lib/warpgrind", folder / "lib/warpgrind", symlinks=True, ignore_dangling_symlinks=True)
    (folder / "bin").mkdir()
    shutil.copy(WARPGRIND, folder / "bin")
    program = shutil.copy(steps, folder / ODD)
    subprocess.run(["strip", "--strip-debug", program], check=True)
    there = {"command": folder / "bin/warpgrind", "env": {**os.environ, "PATH": f"{folder}/bin:{os.environ['PATH']}"}}

    def again(command):
        return start("-c", command, **{**there, "command": "bash"}).end()

    files = {"--json": "json", "--sarif": "sarif", "--timeline": "trace.json", "--coverage": "lcov"}
    options = [f"{option}={folder / name}" for option, name in files.items()]
    result = start("--schedules=2", *options, program, "fault=1", **there).end()
    assert result.status == 1, str(result)
    assert json.loads((folder / "json").read_text())["command"][0] == str(program).replace("\udcff", "\ufffd")
    assert json.loads((folder / "trace.json").read_text())["traceEvents"]
    leak = json.loads((folder / "sarif").read_text())["runs"][0]["results"][-1]
    uri = leak["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert unquote_to_bytes(uri) == os.fsencode(f"{ODD}/{ODD}")
    assert "error[out-of-bounds]" in again(result.stderr.split("to repeat: ")[1].splitlines()[0]).stderr

    saved = start(f"--capture={folder / ODD}.wgc", program, "fault=1", **there).end()
    assert "error[out-of-bounds]" in again(saved.stderr.split("the launch is saved;")[1].split("`")[1]).stderr
    script = 'eval "$(warpgrind env --log-file "$0.log")"; "$0" fault=1'
    assert start("-c", script, program, **{**there, "command": "sh"}).end().status == 1
    assert "error[out-of-bounds]" in (folder / f"{ODD}.log").read_text()
    assert "line break" in start("env", "--plain", **there).end().stderr


@pytest.mark.parametrize("command", ["run", "debug"])
def test_the_channel_is_private_whatever_the_umask(start, tmp_path, command):
    script = "for file in /proc/$PPID/fd/*; do case $(readlink $file) in *spool*) stat -Lc mode=%a $file; esac; done"
    options = ["--batch", "-ex", "run"] if command == "debug" else []
    result = start(command, *options, "--", "sh", "-c", script, setup="umask 000; export TMPDIR=$PWD").end()
    assert "mode=600" in result.stdout
    assert os.listdir(tmp_path) == []


def test_a_replaced_report_keeps_its_mode(check, tmp_path):
    (tmp_path / "report.json").touch(0o640)
    assert check("launch", setup="umask 000").clean
    assert stat.S_IMODE((tmp_path / "report.json").stat().st_mode) == 0o640
