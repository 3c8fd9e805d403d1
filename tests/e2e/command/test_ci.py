"""Suppressions, SARIF, merged reports and compute-sanitizer's command line."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import WARPGRIND

RELEASED = Path(__file__).parent / "data" / "format_1"  # as the first release wrote them
ENTRY = 'format = 1\n\n[[suppress]]\nreason = "é"\nkind = "out-of-bounds"\n'


@pytest.fixture
def suppressed(run, reporter, tmp_path):
    def result(text, *steps):
        (tmp_path / "known.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return run(reporter, *steps, options=["--suppressions", "known.toml"])

    return result


@pytest.mark.parametrize(
    ("keys", "lines_left"),
    [
        ("", []),
        ('kernel = "scale"', []),
        ('kernel = "sc*(float*, int)"', []),
        ('kernel = "scal"', [1, 2]),
        ('file = "kernel.cu"\nline = 2', [1]),
        ('file = "ernel.cu"', [1, 2]),
        ('code = "data[5] = 1;"', [1]),
        ('message = "*`data[4]`"\nfunction = "scale"', []),
    ],
)
def test_an_entry_covers_what_all_its_keys_match(suppressed, keys, lines_left):
    result = suppressed(ENTRY + keys, "error=1", "error=2")
    assert [finding["sites"][0]["stack"][0]["line"] for finding in result.findings] == lines_left
    assert (result.status, result.report["stats"]["suppressed"]) == (int(bool(lines_left)), 2 - len(lines_left))
    assert ("matched nothing: known.toml:3" in result.stderr) == (len(lines_left) == 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(suppressed, encoding):
    assert suppressed(ENTRY.replace("\n", "\r\n").encode(encoding), "error=1").clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENTRY + 'kernal = "k"', "known.toml:6: unknown key `kernal`; did you mean `kernel`?"),
        (ENTRY + "kernel = 3", "known.toml:6: `kernel` must be text"),
        (ENTRY + "line = 3", "`line` needs a `file`"),
        (ENTRY.replace("out-of-bounds", "data-rase"), "did you mean `data-race`?"),
        (ENTRY.replace("kind", "kernel"), "needs a `kind`"),
        (ENTRY.replace("= 1", "= 2"), "reads only `format = 1`"),
        (ENTRY.replace("format = 1", ""), "must start with `format = 1`"),
        (ENTRY.replace("[[suppress]]", "[suppress]"), "each entry starts with [[suppress]]"),
        ('<?xml version="1.0"?>', "this is XML"),
        (b"\x01\xfe\xff" * 100, "known.toml:1:"),
    ],
)
def test_a_wrong_file_is_refused_before_the_program_runs(suppressed, text, message):
    result = suppressed(text, "print=ran")
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr


def test_generated_entries_are_added_once_and_outlive_edits(run, reporter, tmp_path):
    source, known = tmp_path / "kernel.cu", tmp_path / "known.toml"
    source.write_bytes(b'  puts("a\\n\xff");\n  data[5] = 1;\n  data[6] = 2;\n')
    for steps in (["error=1"], ["error=1", "error=2", "leak=x"]):
        assert run(reporter, *steps, options=["--gen-suppressions", known]).status == 1
    assert known.read_text().count("[[suppress]]") == 3
    source.write_bytes(b"// A new first line.\n" + source.read_bytes())
    assert run(reporter, "error=2", "error=3", "leak=x", options=["--suppressions", known]).clean
    assert run(reporter, "error=4", options=["--suppressions", known]).status == 1


def test_sarif_has_a_result_with_its_rule_and_place(command, reporter):
    sarif = json.loads(command("--sarif", "-", reporter, "warning=2", "gap=cannot {do} it").stdout)
    assert sarif["version"] == "2.1.0"
    [run] = sarif["runs"]
    [result] = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "out-of-bounds"
    assert (result["level"], result["message"]["text"]) == ("warning", "a write lands outside `data\\[4\\]`")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "kernel.cu"},
        "region": {"startLine": 2, "startColumn": 3},
    }
    [invocation] = run["invocations"]
    assert invocation["executionSuccessful"] is False
    assert invocation["toolExecutionNotifications"][0]["message"]["text"] == "cannot {{do}} it"


def test_separate_runs_merge_into_one_file(command, reporter, tmp_path):
    statuses = [
        command("--merge", "--json", "all", reporter, step).returncode for step in ("error=1", "launch", "error=1")
    ]
    report = json.loads((tmp_path / "all").read_text())
    assert statuses == [1, 0, 1]
    assert ([f["count"] for f in report["findings"]], report["complete"], report["stats"]["runs"]) == ([2], True, 3)
    command("--merge", "--json", "all", reporter, "gap=no")
    assert json.loads((tmp_path / "all").read_text())["complete"] is False


@pytest.mark.parametrize("option", ["--json", "--sarif", "--gen-suppressions"])
def test_a_file_that_is_no_report_is_not_added_to(command, reporter, tmp_path, option):
    before = (tmp_path / "kernel.cu").read_text()
    done = command("--merge", option, "kernel.cu", reporter, "launch")
    assert (done.returncode, (tmp_path / "kernel.cu").read_text()) == (2, before)
    assert "cannot add to kernel.cu" in done.stderr


SANITIZER_LINE = {
    "--tool": "memcheck",
    "--error-exitcode": "99",
    "--leak-check": "full",
    "--padding": "32",
    "--print-limit": "0",
    "--kernel-name": "kne=_Z1fv,kns=a.b",
    "--kernel-name-exclude": "regex=x{1,2}",
    "--launch-skip": "1",
    "--launch-count": "2",
    "--launch-timeout": "0",
    "--target-processes": "all",
    "--track-stream-ordered-races": "all",
    "--require-cuda-init": "no",
    "--check-exit-code": "yes",
    "--nvtx": "true",
    "--check-device-heap": "yes",
    "--racecheck-report": "all",
}


@pytest.mark.parametrize("joint", [" ", "="])
def test_a_compute_sanitizer_command_line_works(command, reporter, joint):
    words = " ".join(name + joint + value for name, value in SANITIZER_LINE.items()).split()
    done = command(*words, "--force-blocking-launches", reporter, "options", "launch", "error=1", "error=2")
    assert (done.returncode, done.stderr) == (99, "")
    assert "kernel=^_Z1fv$|a\\.b exclude=x{1,2} skip=1 count=2" in done.stdout
    assert "checking memory,stream,leak,api and NOT init,race,sync" in done.stdout
    assert done.stdout.endswith("========= ERROR SUMMARY: 2 errors\n")


def test_with_a_tool_findings_leave_the_exit_status_alone(command, reporter):
    assert command("--tool", "initcheck", reporter, "error=1").returncode == 0
    assert command("--tool", "initcheck", reporter, "error=1", "exit=3").returncode == 3
    assert (
        "RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)"
        in command("--tool=racecheck", reporter, "error=1").stdout
    )


def test_what_could_not_be_done_is_never_zero_errors(command, reporter):
    assert command(reporter, "launch").stderr.endswith("========= ERROR SUMMARY: 0 errors\n")
    assert command(reporter, "gap=no").stderr.endswith("========= ERROR SUMMARY: 1 error\n")


def test_the_log_files_name_is_filled_in(command, reporter, tmp_path):
    done = command("--log-file", "%q{RANK}-%%-%p.log", reporter, "error=1", env={"RANK": "3"})
    [log] = tmp_path.glob("3-%-[0-9]*.log")
    assert done.stderr == ""
    assert log.read_text().startswith("error[out-of-bounds]")


def test_files_of_the_first_release_open_whole(run, command, reporter, tmp_path):
    assert run(reporter, "error=1", "warning=2", options=["--suppressions", RELEASED / "known.toml"]).clean
    before = json.loads((RELEASED / "report.json").read_text())
    shutil.copy(RELEASED / "report.json", tmp_path)
    for _ in range(2):
        command("--merge", "--json", "report.json", reporter, "allowance=same-value", "error=3")
    after = json.loads((tmp_path / "report.json").read_text())
    assert (after["findings"][:-1], after["stats"]["runs"]) == (before["findings"], 3)
    assert after["allowances"] == {"same-value": 4}


def test_ids_ignore_the_folder_and_fingerprints_the_line_number(command, reporter, tmp_path):
    def names(folder, line):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "kernel.cu").write_text("\n" * (line - 1) + "data[4] = 0;\n")
        done = command("--sarif", "-", reporter, f"here={line}", cwd=tmp_path / folder)
        [result] = json.loads(done.stdout)["runs"][0]["results"]
        return result["properties"]["id"], result["partialFingerprints"]

    first, moved, edited = names("a", 1), names("b", 1), names("c", 2)
    assert first == moved and first[0] != edited[0] and first[1] == edited[1]


def test_a_generated_entry_covers_only_its_own_pair_of_sites(run, reporter):
    run(reporter, "race=12", options=["--gen-suppressions", "known.toml"])
    result = run(reporter, "race=12", "race=21", "race=13", "race=11", options=["--suppressions", "known.toml"])
    assert [[site["stack"][0]["line"] for site in each["sites"]] for each in result.findings] == [[1, 3], [1, 1]]


def test_ctest_counts_findings_as_defects(reporter, tmp_path):
    (tmp_path / "CTestTestfile.cmake").write_text(f'add_test(two "{reporter}" error=1 leak=x warning=2)\n')
    settings = {"SourceDirectory": tmp_path, "BuildDirectory": tmp_path, "MemoryCheckCommand": WARPGRIND}
    lines = [f"{key}: {value}\n" for key, value in settings.items()]
    (tmp_path / "DartConfiguration.tcl").write_text("".join(lines) + "MemoryCheckType: CudaSanitizer\n")
    done = subprocess.run(["ctest", "-T", "memcheck"], cwd=tmp_path, capture_output=True, text=True)
    assert "Defects: 2" in done.stdout, done.stdout + done.stderr
