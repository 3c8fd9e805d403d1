"""`warpgrind run`: exit statuses, options and the text of its reports."""

import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, WARPGRIND


@pytest.mark.parametrize(
    ("steps", "options", "status", "complete"),
    [
        ("launch", "", 0, True),
        ("launch exit=7", "", 7, True),
        ("error=1", "", 1, True),
        ("error=1 exit=7", "--error-exitcode 42", 42, True),
        ("error=1 gap=no", "", 1, False),
        ("warning=1", "", 0, True),
        ("warning=1", "--fail-on=warning", 1, True),
        ("gap=no exit=7", "", 125, False),
        ("print=x", "", 125, False),
        ("print=x", "--require-cuda-init no", 0, False),
        ("exit=7", "", 7, False),
        ("unchecked launch", "--kernel one", 0, False),
        ("unchecked", "--kernel other", 125, False),
        ("unchecked", "--launch-skip 1", 125, False),
        ("note=x", "--kernel other", 125, False),
        ("unchecked", "--kernel other --require-cuda-init no", 0, False),
        ("sampled", "--sample-blocks 1", 0, False),
        ("launch _exit=0", "", 0, True),
        ("launch _exit=3", "", 3, False),
        ("launch pending _exit=0", "", 125, False),
        ("launch signal=11", "", 139, False),
        ("launch sleep=60000", "--timeout 0.2", 125, False),
    ],
)
def test_exit_status_and_completeness(run, reporter, steps, options, status, complete):
    result = run(reporter, *steps.split(), options=options.split())
    assert (result.status, result.report["status"], result.complete) == (status, status, complete), str(result)
    assert ("the run is incomplete" in result.stderr) != complete
    assert bool(result.report["incomplete"]) != complete
    assert complete or "no findings" not in result.stderr
    assert complete or ("ERROR SUMMARY: 0 errors" in result.stderr) == (status == 0)


def test_the_json_report_has_the_documented_fields(run, reporter):
    report = run(reporter, "launch", "error=2", "error=2", "exit=3").report
    assert (report["format"], report["complete"], report["exit_code"]) == (1, True, 3)
    assert (report["stats"]["launches"], report["stats"]["thread_instructions"]) == (1, 4096)
    [finding] = report["findings"]
    assert (finding["kind"], finding["severity"], finding["count"]) == ("out-of-bounds", "error", 2)
    assert finding["kernel"] == "scale(float*, int)"
    assert finding["sites"][0]["role"] == "write"
    assert finding["sites"][0]["stack"] == [
        {"file": "kernel.cu", "line": 2, "column": 3, "function": finding["kernel"]}
    ]


def test_the_programs_streams_and_arguments_are_untouched(command, reporter):
    script = f'{reporter} error=1; cat; printf "[%s]" "$@"'
    arguments = ["--json", "", "a b", "--", "-h"]
    done = command("sh", "-c", script, "sh", *arguments, input=b"\xff\0in", text=False)
    assert done.stdout == b"\xff\0in[--json][][a b][--][-h]"


def test_options_reach_the_program(run, reporter):
    options = "--arch=80 --devices 2 --strict --kernel a\\d+ --kernel=b -s 1 -c2 --sample-blocks 3 --seed 9 -j 4"
    assert run(reporter, "options", options=options.split()).stdout == (
        "arch=sm_80 devices=2 strict=1 kernel=a[0-9]+|b exclude= skip=1 count=2 sample=3 seed=9 jobs=4\n"
    )


def test_the_summary_names_the_mode_and_what_it_omits(run, reporter):
    text = run(reporter, "launch", options=["--check", "memory,leak", "--arch", "sm_75"]).stderr
    assert (
        "on the CPU as sm_75, checking memory,leak and NOT init,race,sync,stream,api,numeric, seed 1: 1 launch" in text
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "PROGRAM is required"),
        ("--timeot 3 true", "did you mean `--timeout`?"),
        ("--check memroy true", "did you mean `memory`?"),
        ("--check memory, true", "is not one of"),
        ("--arch sm_110 true", "`sm_110` is not one of sm_70"),
        ("--devices 0 true", "from 1 to"),
        ("--seed -1 true", "not a whole number"),
        ("--error-exitcode 256 true", "from 0 to 255"),
        ("--timeout nan true", "not a number of seconds"),
        ("--kernel ( true", "not a regular expression"),
        ("--strict=no true", "takes no value"),
        ("--json", "needs a value"),
        ("--json= true", "empty"),
        ("--json - --sarif - true", "cannot both go to standard output"),
        ("--json s --suppressions s true", "would overwrite"),
        ("--json no/such/folder true", "cannot write no/such/folder"),
        ("--json . true", "cannot write ."),
        ("--suppressions absent true", "cannot read absent"),
        ("--log-file %z true", "% may start only"),
        ("./absent", "cannot run ./absent: No such file"),
        ("kernel.cu", "compile it first"),
        ("explian", "neither a program on PATH nor one of the commands"),
        ("env --schedules 2", "only `warpgrind run` can"),
        ("env --json -", "name a file"),
    ],
)
def test_wrong_usage_is_explained(command, reporter, tmp_path, arguments, message):
    done = command(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert os.listdir(tmp_path) == ["kernel.cu"]


def test_a_missing_feature_fails_by_name(command, reporter):
    done = command("--xml", reporter, "print=ran")
    assert (done.returncode, done.stdout) == (125, "")
    assert "not available" in done.stderr
    assert "--xml" in done.stderr


def test_a_file_that_is_no_program_is_refused(run, tmp_path):
    (tmp_path / "junk").write_bytes(b"\x7fELF junk")
    (tmp_path / "junk").chmod(0o755)
    result = run("./junk")
    assert (result.status, result.complete) == (125, False)
    assert "cannot run ./junk: Exec format error" in result.stderr


def test_a_statically_linked_cuda_program_is_refused(run, tmp_path):
    source = '__attribute__((section(".nv_fatbin"), used)) const char fatbin[] = "x"; int main() {}'
    subprocess.run(["g++", "-static", "-xc++", "-", "-o", tmp_path / "app"], input=source, text=True, check=True)
    result = run("./app")
    assert result.status == 125
    assert "without -static" in result.stderr


def test_a_program_built_with_address_sanitizer_starts(run, reporter, tmp_path):
    source = f'#include <cstdlib>\nint main() {{ return std::system("{reporter} launch"); }}'
    subprocess.run(
        ["g++", "-fsanitize=address", "-xc++", "-", "-o", tmp_path / "app"], input=source, text=True, check=True
    )
    result = run("./app", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert result.clean, str(result)


def test_the_users_own_preload_is_kept(run):
    shown = run("printenv", "LD_PRELOAD", "LD_LIBRARY_PATH", env={"LD_PRELOAD": "libm.so.6", "LD_LIBRARY_PATH": "/a"})
    assert re.fullmatch(r"\S+/libwarpgrind.so:libm.so.6\n\S+:/a\n", shown.stdout)


@pytest.mark.parametrize("folder", ["plain", "with space é", "with:colon"])
def test_an_installed_tree_works_when_moved(tmp_path, reporter, folder):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "first"], check=True, capture_output=True)
    (tmp_path / "first").rename(tmp_path / folder)
    script = f"{reporter} launch; grep libwarpgrind /proc/self/maps"
    done = subprocess.run([tmp_path / folder / "bin/warpgrind", "sh", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert f"{folder}/lib/warpgrind/libwarpgrind.so" in done.stdout
    assert all(path.resolve(strict=True).is_relative_to(tmp_path) for path in (tmp_path / folder).rglob("*"))


def test_a_command_without_its_libraries_says_so(tmp_path):
    done = subprocess.run([shutil.copy(WARPGRIND, tmp_path), "true"], capture_output=True, text=True)
    assert done.returncode == 125
    assert "libwarpgrind.so is missing" in done.stderr


def test_host_stacks_are_resolved_with_inlined_frames(run, reporter):
    stack = run(reporter, "leak=lost").findings[0]["sites"][0]["stack"]
    lines = Path(__file__).with_name("reporter.cpp").read_text().splitlines()
    assert [lines[frame["line"] - 1].split("// ")[1] for frame in stack[:2]] == ["the allocation", "its caller"]
    assert "inlined_allocator" in stack[0]["function"]
    assert stack[-1]["function"] == "main"


def test_a_stripped_program_still_has_offsets(run, reporter, tmp_path):
    subprocess.run(["strip", reporter, "-o", tmp_path / "bare"], check=True)
    assert re.search(r"--> bare\+0x[0-9a-f]+", run("./bare", "leak=lost").stderr)


def test_users_text_cannot_control_the_terminal_or_break_the_json(run, reporter):
    result = run(reporter, os.fsdecode(b"leak=a\x1b[2J\nb\xff"), "note=\x07", "gap=\r")
    assert "a\\x1b[2J\\x0ab\\xff" in result.stderr
    assert not set(result.stderr) & set("\x1b\x07\r")
    assert result.findings[0]["message"] == "a\x1b[2J\nb\ufffd"


def test_colour_is_for_terminals_only(command, reporter):
    def on_terminal(**variables):
        ours, theirs = pty.openpty()
        env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
        command(reporter, "error=1", capture_output=False, stderr=theirs, env=env)
        text = os.read(ours, 65536)
        os.close(ours)
        os.close(theirs)
        return text

    assert b"\x1b[1;31merror[out-of-bounds]" in on_terminal()
    assert b"\x1b" not in on_terminal(NO_COLOR="1")
    assert "\x1b" not in command(reporter, "error=1").stderr
    assert "\x1b" in command("--color=always", reporter, "error=1").stderr


def test_a_long_run_shows_progress(command, reporter):
    text = command("--progress", "0.05", reporter, "launch", "progress=void slow<4>(int)", "sleep=400").stderr
    assert re.search(r"warpgrind: \d+ s, 1 launch; slow: 3 of 8 blocks", text)


def test_quiet_is_silent_only_when_all_is_well(command, reporter):
    assert command("-q", reporter, "launch", "note=advice").stderr == ""
    assert "incomplete" in command("-q", reporter, "unchecked").stderr


def test_repeats_fold_and_their_total_is_in_the_summary(run, reporter):
    result = run(reporter, "same=20000")
    assert [finding["count"] for finding in result.findings] == [20000]
    assert result.stderr.count("a write lands") == 1
    assert "error[out-of-bounds] at kernel.cu:1, 20,000 times" in result.stderr


def test_the_number_of_findings_is_bounded(run, reporter):
    result = run(reporter, "distinct=5001", options=["--print-limit", "2"])
    assert (len(result.findings), result.complete) == (5000, False)
    assert result.stderr.count("a write lands") == 2
    assert "only the first 5,000 errors were kept" in result.stderr


def test_a_source_that_is_missing_or_has_changed_is_noted(run, reporter, tmp_path):
    assert "kernel.cu changed after" in run(reporter, "error=99").report["notes"][0]
    (tmp_path / "kernel.cu").unlink()
    os.mkfifo(tmp_path / "kernel.cu")
    result = run(reporter, "error=1")
    assert result.report["notes"] == ["kernel.cu cannot be read here, so its lines are not shown"]
    assert "4-byte write" in result.stderr


def test_a_report_that_cannot_be_written_fails_the_run(command, reporter):
    done = command("--json", "/dev/full", reporter, "launch")
    assert done.returncode == 125
    assert "No space left on device" in done.stderr
