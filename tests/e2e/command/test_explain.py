"""`warpgrind explain` as a command, and on the failures of the real tools."""

import json
import subprocess

import pytest

from harness import WARPGRIND, nvcc

TYPO = b'a.cu(37): error: identifier "BlockIdx" is undefined\n'


def explain(*arguments, log=b""):
    return subprocess.run([WARPGRIND, "explain", *arguments], input=log, capture_output=True, check=False)


def test_json_on_standard_output_stands_alone():
    done = explain("--json", "-", log=b"make\n" + TYPO)
    assert done.returncode == 0
    assert json.loads(done.stdout) == {
        "format": 1,
        "causes": [
            {
                "id": "undeclared-identifier",
                "file": "a.cu",
                "line": 37,
                "summary": "`BlockIdx` is not declared; did you mean `blockIdx`?",
                "evidence": [2],
                "fix": "Write `blockIdx`, or declare `BlockIdx`.",
                "certain": True,
            }
        ],
    }


def test_an_unknown_error_is_placed():
    log = b"""Traceback (most recent call last):
  File "fit.py", line 7, in <module>
    step()
  File "/v/site-packages/k/ops.py", line 3, in step
    return table[name]
KeyError: 'name'
"""
    done = explain("--json", "-", log=log)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["causes"], answer["unexplained"]) == (1, [], [6])
    assert answer["arose_at"] == {"file": "/v/site-packages/k/ops.py", "line": 3}
    assert answer["called_from"] == {"file": "fit.py", "line": 7}


def test_a_broad_rule_says_possibly():
    log = b"RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm(handle)`"
    assert explain(log=log).stdout.startswith(b"cause[cublas-failed]: possibly ")
    assert json.loads(explain("--json", "-", log=log).stdout)["causes"][0]["certain"] is False


def test_a_json_file_comes_beside_the_text(tmp_path):
    (tmp_path / "log").write_bytes(TYPO.replace(b"a.cu", "café.cu".encode()) + b"stray \xe9\n")
    done = explain("--json", tmp_path / "answer.json", tmp_path / "log")
    assert " --> café.cu:37\n" in done.stdout.decode()
    assert json.loads((tmp_path / "answer.json").read_bytes())["causes"][0]["file"] == "café.cu"


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (b"", "is empty"),
        (bytes(range(256)) * 99, "binary data"),
        (b"x" * 50_000_000, "shows no build"),
        (b"KeyError: 3", "log line 1"),
    ],
    ids=["empty", "binary", "one-line", "unknown"],
)
def test_no_cause_exits_1_and_says_why(log, words):
    done = explain(log=log)
    assert (done.returncode, words in done.stdout.decode()) == (1, True)


def test_an_unreadable_log_is_wrong_usage(tmp_path):
    for path, words in ((tmp_path / "absent", b"No such file"), (tmp_path, b"Is a directory")):
        done = explain(path)
        assert (done.returncode, words in done.stderr) == (2, True)


def test_the_answer_never_replaces_the_log(tmp_path):
    (tmp_path / "log").write_bytes(TYPO)
    assert explain("--json", tmp_path / "log", tmp_path / "log").returncode == 2
    assert (tmp_path / "log").read_bytes() == TYPO


def test_a_log_mistaken_for_the_value_of_json_is_kept(tmp_path):
    (tmp_path / "log").write_bytes(TYPO)
    done = explain("--json", tmp_path / "log", log=b"make\n" + TYPO)
    assert (done.returncode, b"would overwrite" in done.stderr) == (2, True)
    assert (tmp_path / "log").read_bytes() == TYPO


def test_an_earlier_answer_is_replaced(tmp_path):
    answer = tmp_path / "answer.json"
    for name in (b"a.cu", b"b.cu"):
        assert explain("--json", answer, log=TYPO.replace(b"a.cu", name)).returncode == 0
        assert json.loads(answer.read_bytes())["causes"][0]["file"] == name.decode()


@pytest.mark.parametrize(
    ("cause", "line", "flags", "source"),
    [
        ("unsupported-gpu-arch", None, "-arch=sm_30", ""),
        ("missing-submodule", 2, "", "\n#include <cutlass/absent.h>"),
        ("host-function-in-device-code", 2, "", "int f();\n__global__ void k(int* p) { *p = f(); }"),
        ("device-link-missing", None, "", "__device__ int f();\n__global__ void k(int* p) { *p = f(); }"),
        (
            "arch-feature-unavailable",
            None,
            "-arch=sm_75",
            '__global__ void k() { asm volatile("cp.async.wait_all;"); }',
        ),
    ],
)
def test_a_real_failure_under_make(tmp_path, cause, line, flags, source):
    (tmp_path / "k.cu").write_text(source + "\n")
    (tmp_path / "Makefile").write_text(f"k.o:\n\t{nvcc()} {flags} -c k.cu -o k.o\n")
    log = subprocess.run(["make"], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False).stdout
    found = json.loads(explain("--json", "-", log=log).stdout)["causes"][0]
    assert (found["id"], found["line"]) == (cause, line)
    assert found["file"] == ("k.cu" if source else None)
