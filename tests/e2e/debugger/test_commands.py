"""The commands, through --batch."""

import re

import pytest

from harness import ROOT


def test_the_wild_bin_index_is_among_the_locals(compile, debug):
    program = compile(ROOT / "tests/cases/mem_batched_offset_bad_bins.cu", "-G", "-arch=compute_90")
    talk = debug([program, "bug"], "run; info locals; print x[i]; print bin_start[bin]; backtrace")
    assert "error[out-of-bounds]" in talk.text and re.search(r"^15 +start_of_point", talk.text, re.M), talk.text
    assert "i = 0\nbin = 19\n" in talk.text and talk.values == ["1.25"], talk.text
    assert talk.errors == ["byte 76 is outside the allocation, which has 64 bytes"]
    assert re.search(r"host:\n#1  run \(\) at \S+bins.cu:34\n#2  main", talk.text), talk.text


def test_catch_stops_where_a_nan_is_made(compile, debug):
    program = [compile(ROOT / "tests/e2e/kernels/numbers.cu"), "empty_mean_ok"]
    assert "non-finite" not in debug(program, "run").text
    talk = debug(program, "catch nan; catch non-finite; run; backtrace 1; continue")
    assert "NaN is made as f32 from 0 and 0" in talk.text and re.search(r"#0 .*mean_of", talk.text), talk.text
    assert talk.errors == ["`catch` takes non-finite, integer-overflow or off"] and "0 errors" in talk.text, talk.text


@pytest.fixture
def racy(compile):
    return [compile(ROOT / "tests/cases/race_attention_tile_missing_sync.cu", "-G", "-arch=compute_90"), "bug"]


def test_a_watchpoint_leads_back_from_a_race_to_its_write(racy, debug):
    script = "run; who-wrote keys[col][d]; watch keys[col][d]; reverse-continue; print row; print keys[1][0]; continue"
    talk = debug(racy, script)
    write = r"block \(0,0,0\) thread \(16,0,0\) at race_attention_tile_missing_sync.cu:22"
    assert re.search(f"Last written by {write}", talk.text), talk.text
    assert len(re.findall(f"Written by {write}\nOld value = <undefined>\nNew value = 0\n", talk.text)) == 2, talk.text
    assert talk.values == ["1", "<undefined>"] and not talk.errors, talk.text


def test_other_goes_to_the_other_side_of_a_race_and_back(racy, debug):
    talk = debug(racy, "run; other; print threadIdx.x; who-wrote keys[row][col]; other; print threadIdx.x; print d")
    assert talk.values == ["16", "1", "0"] and "It will next be written by block (0,0,0) thread (16,0,0)" in talk.text


EXPRESSIONS = {
    "params": "{id = 2, scale = {0.25, 8}, small = 1.5, brain = -3, low = 5, high = -7, mode = Mode::kFast, name = 0x",
    "params.name[1]": "111 'o'",
    "params.small * params.brain + params.high": "-11.5",
    "(&params)->scale[1] / 3": "2.6666667",
    "params.mode == Mode::kFast && !(t > 9)": "true",
    "tile[2]@3": "{3, 4.5, 6}",
    "&tile[4] - tile": "4",
    "*(tile + t)": "7.5",
    "((half *) &params.small)[0]": "1.5",
    "unset": "{<undefined>, 11}",
    "unset[0] + 1": "<undefined>",
    "*out@128": "{<undefined> <repeats 128 times>}",
    "sum": "<not set yet>",
    "table": "{0.5, 1.5, 2.5}",
    "counter << 2 | 1": "45",
    "threadIdx": "{x = 5, y = 0, z = 0}",
    "blockIdx.x * blockDim.x + $lane": "69",
    "sizeof(Params) + sizeof tile": "288",
    "/x count * 100": "0x12c",
    "$1.id": "2",
}


def test_expressions(sample, debug):
    prints = ";".join(f"print {text}" for text in EXPRESSIONS)
    talk = debug([sample], f"break @call if threadIdx.x == 5 && blockIdx.x == 1; run; {prints}; x/3fw tile + 1")
    assert len(talk.values) == len(EXPRESSIONS), talk.text
    # Three of the four warps have written their part of `out`.
    expected = {**EXPRESSIONS, "params": talk.values[0], "*out@128": talk.values[11]}
    assert dict(zip(EXPRESSIONS, talk.values, strict=True)) == expected
    assert talk.values[0].startswith(EXPRESSIONS["params"]) and talk.values[0].endswith(' "tour"}')
    assert talk.values[11].startswith("{16.75, -5.75, ") and "<undefined> <repeats 32 times>" in talk.values[11]
    assert "<tile+4>:  1.5  3  4.5\n" in talk.text


def test_steps_go_through_real_and_inlined_calls(sample, debug):
    talk = debug(
        [sample], "tbreak @barrier; run; next; step; next 2; step; print x; backtrace; finish; up; down; finish"
    )
    assert talk.lines == ["barrier", "call", "total", "add", "square", "add", "call", "add", "call"], talk.text
    assert re.search(r"#0  square \(x=0\) .*\n#1  total \(values=\S+ <tile>, count=3\) .*\n#2  tour ", talk.text), (
        talk.text
    )
    assert "Value returned is 11.25" in talk.text


def test_steps_backwards_show_the_values_of_their_time(sample, debug):
    script = """break @return if threadIdx.x == 0; run; print sum; reverse-next 2; print i; print sum
                reverse-step 3; print x
                reverse-finish; reverse-finish; reverse-next; reverse-continue; continue; print sum"""
    talk = debug([sample], script)
    assert talk.values == ["11.25", "2", "2.25", "1.5", "11.25"] and not talk.errors, talk.text
    assert "Reached the start of the launch." in talk.text and talk.lines[-3:] == ["call", "call", "return"], talk.text


def test_going_back_undoes_global_memory_and_changes_no_result(sample, debug):
    script = """break @increase if round == 3 && $launch == 2 && $warp == 1; run; print cells[3]; reverse-continue
                print cells[3]; delete; continue"""
    talk = debug([sample, "count"], script)
    assert talk.values == ["12", "6"] and talk.text.count("cell 12\n") == 1, talk.text
    assert "no findings" in talk.text and "3 launches" in talk.text


def test_a_change_takes_effect_and_stays_in_the_history(sample, debug):
    script = """tbreak @branch if threadIdx.x == 0; run; set var sum = 100; set var tile[0] += 7; print count = 1
                next 2; reverse-next 2
                reverse-next; print tile[0]; advance @store; print sum; print tile[0]; continue"""
    talk = debug([sample], script)
    assert talk.values == ["0", "100", "7"] and "first 105.5" in talk.text, talk.text
    assert len(talk.errors) == 1 and "parameter cannot be changed" in talk.errors[0]


def test_watchpoints_on_global_memory_outlast_their_launch(sample, debug):
    script = """start; who-wrote cells[3]; watch cells[3] if round == 3; rwatch cells[3]; disable 3; continue 1
                continue
                tbreak show; continue; who-wrote cells[3]; enable 3; continue; info breakpoints"""
    talk = debug([sample, "count"], script)
    assert re.search(r"Last written by `cudaMemset`.\n  in main .*\n\d+ .*// @clear", talk.text), talk.text
    assert re.findall(r"Old value = (\d+)\nNew value = (\d+)", talk.text) == [("3", "6"), ("9", "12")], talk.text
    assert re.search(r"thread \(3,0,0\) at sample.cu:\d+, in launch 2.\n  in count_up.*\n.*\n  in main", talk.text), (
        talk
    )
    assert re.search(r"Read by .*\nValue = 12", talk.text) and re.search(r"2 +watch +yes +2 +cells", talk.text), (
        talk.text
    )


def test_breakpoints(sample, debug, marks):
    script = f"""break count_up; break sample.cu:{marks["comment"]}; break nowhere; run; print $launch; continue
                 print $launch; break @increase if $lane == 7; ignore 4 5; continue; print $warp; print round
                delete 4; continue"""
    talk = debug([sample, "count"], script)
    assert talk.values == ["1", "2", "1", "1"] and "Breakpoint 3 was in no kernel that was launched" in talk.text, (
        talk.text
    )
    talk = debug([sample], "break @comment; break Tile::area; run; delete 1; continue; print rows; print *this")
    assert f"breakpoint 1 is at line {marks['barrier']}" in talk.text and talk.values == ["11", "{rows = 11}"], (
        talk.text
    )


def test_threads_lanes_and_barriers(sample, debug, marks):
    script = """break @fill if $warp == 1; run; info cuda kernels; info cuda blocks; info cuda threads
                info cuda barriers
                cuda thread 2; print t; cuda warp 1 lane 3; print t; cuda block 1; cuda thread 64; delete
                break @odd; continue; lanes t % 32 / 16; info cuda warps"""
    talk = debug([sample], script)
    for row in (
        r"\* +1 +0 +\(2,1,1\) +\(64,1,1\) +0 +tour\(float\*, Params, int\)",
        r"Of 2 blocks, 0 have ended and 1 have not started",
        rf" \(0,0,0\) +\(31,0,0\) +32 +sample.cu:{marks['barrier']} +waits at barrier 0",
        r"\(0,0,0\) +0 +32 of 64 +0 +1 +sample.cu",
        r"lane 0 = 0  \(at line \d+\)\nlane 1 = 0\n",
        rf"\* +\(0,0,0\) +1 +1, 3, 5, .* 31 +sample.cu:{marks['odd']} +ready",
    ):
        assert re.search(row, talk.text), talk.text
    assert talk.values == ["2", "35"] and len(talk.errors) == 2, talk.text
    assert "not running now" in talk.errors[0] and "there is no block (0,0,0) thread (64,0,0)" in talk.errors[1]


def test_a_dropped_assignment_leaves_no_stale_value(sample, debug, marks):
    talk = debug([sample, "corners"], "break @loop; run; print unused")
    assert talk.values == [f"<optimised out at line {marks['ticket'] - 1}, whose result is never read>"], talk.text


def test_every_lane_round_and_inlined_copy_meets_its_breakpoint(sample, debug):
    script = """start; watch out[0] if threadIdx.x == 2; continue; print $lane; who-wrote out[0]
                break @loop if i == 2; continue; print out[10]; break twice; continue; print x; continue; print x
                up; watch out[1]; watch out[2]; continue"""
    talk = debug([sample, "corners"], script)
    assert talk.values == ["2", "1", "0", "2"] and talk.lines[0] == "ticket" and not talk.errors, talk.text
    assert "Last written by block (0,0,0) thread (3,0,0) at sample.cu" in talk.text and "Also watchpoint" in talk.text


def test_a_line_in_a_lambda_stops_in_the_lambda(sample, debug):
    talk = debug([sample, "corners"], "break @lambda; run; print ticket; print n")
    assert talk.values == ["40", "2"] and "#0  corners::{lambda#1}::operator() (" in talk.text, talk.text


def test_a_deadlock_stops_and_can_be_undone(sample, debug):
    script = "run; other; info cuda warps; cuda thread 0; reverse-next; continue; set var *flag = 1; continue"
    talk = debug([sample, "stuck"], script)
    assert talk.text.count("error[deadlock]") >= 2 and not talk.errors, talk.text
    assert {"waiting", "spinning"} <= set(talk.lines) and "waits at barrier 1" in talk.text, talk.text


def test_a_finding_in_host_code_stops_too(sample, debug):
    talk = debug([sample, "unwritten"], "run; backtrace; next; print 6 * 7; print cells; continue")
    assert talk.text.count("error[uninitialized-read]: ") == 1 and talk.lines == ["unwritten"], talk.text
    assert talk.values == ["42"] and len(talk.errors) == 2 and "exited normally" in talk.text, talk.text


def test_a_suppressed_finding_does_not_stop(sample, debug, run, tmp_path):
    run(sample, "unwritten", options=["--gen-suppressions", "known"])
    assert "exited normally" in debug([sample, "unwritten"], "run", ["--suppressions", "known"]).text


def test_a_launch_that_cannot_be_repeated_says_so(sample, debug):
    talk = debug([sample, "heap"], "break @allocated; run; reverse-next; continue")
    assert talk.errors == ["this launch cannot be run backwards, because it has called malloc or free"], talk.text
    assert "no findings" in talk.text


def test_an_optimised_build_has_lines_frames_parameters_registers_and_memory(optimised, debug):
    script = """break area; run; backtrace; up; info args; print $param0[0]; print ((float*) tile)[3]; print t
                frame 0; stepi; disassemble 1; info registers; reverse-stepi; who-wrote ((float*) tile)[3]"""
    talk = debug([optimised], script)
    assert re.search(r"#0  Tile::area .*\n#1  tour .*\n.*host:\n#2  main", talk.text), talk.text
    assert "$param2 = 3\n" in talk.text and talk.values == ["<undefined>", "4.5"], talk.text
    assert talk.errors == ["there is no `t` here; local variables need a build with -G"]
    assert re.search(r"^=> +\d+ \w+\.", talk.text, re.M) and re.search(r"^\$r\d+ = 3$", talk.text, re.M), talk.text
    assert "Last written by block (0,0,0) thread (3,0,0)" in talk.text


WRONG = [
    "brake tour",
    "re",
    "info nothing",
    "print",
    "print 1 +",
    "print sun",
    "print params.scael",
    "print *(int*) 0",
    "print tile[64]",
    "print out[-1]",
    "print 1 / 0",
    "print *t",
    "print square(2)",
    "print tile[unset[1]]",
    "print (Nothing *) out",
    "print " + "(" * 5000,
    "print tile[0]@0",
    "print/z t",
    "x/4w 12345",
    "watch t",
    "who-wrote unset",
    "set var 3 = 4",
    "break a.cu:",
    "break tour if t = 1",
    "delete 9",
    "frame 99",
    "list missing.cu:3",
    "cuda thread 1,2,3,4",
    "next many",
    "other",
    "finish",
    "source missing",
]


def test_a_wrong_command_gets_a_message_and_the_debugger_goes_on(sample, debug):
    talk = debug(
        [sample], ";".join(["print t", "next", "break @call", "run", *WRONG, "print t", "continue", "print t"])
    )
    assert len(talk.errors) == len(WRONG) + 2 and talk.values == ["32", "0"] and talk.status == 0, talk.text
    for advice in ("did you mean `break`?", "did you mean `sum`?", "did you mean `scale`?"):
        assert advice in talk.text
    assert debug([sample], "print t").status == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_command_file_as_people_save_it(sample, debug, tmp_path, encoding):
    text = "# a comment\r\nset pagination off\r\n\r\n  break count_up \r\nrun count\r\nprint rounds"
    (tmp_path / "commands").write_text(text, encoding, newline="")
    talk = debug([sample], "", ["-x", "commands"])
    assert (talk.values, talk.status) == (["4"], 0), talk.text


def test_a_child_process_is_debugged_and_ends_with_the_debugger(sample, debug):
    talk = debug(["sh", "-c", f"'{sample}' count; echo went on"], "break show; run; print cells[1]")
    assert talk.values == ["12"] and "went on" not in talk.text, talk.text


def test_a_child_grid_can_be_stepped_in_but_not_run_backwards(compile, debug):
    program = compile(ROOT / "tests/e2e/runtime/child_grids.cu", "-rdc=true", "-G")
    talk = debug([program, "no_barrier"], "break add; run; print from[63]; reverse-stepi; continue; print threadIdx.x")
    assert talk.values == ["3", "1"] and "error[data-race]" in talk.text, talk.text
    assert len(talk.errors) == 1 and "a kernel has launched it" in talk.errors[0], talk.text


def test_tensor_memory_is_shown_by_lanes(compile, debug):
    source = ROOT / "tests/e2e/blackwell/tensor_memory_races.cu"
    program = [compile(source, "-gencode=arch=compute_100a,code=compute_100a"), "read_early"]
    script = "run; info cuda tmem; tmem/2 15; tmem/x (127 << 16) + 1; tmem 64; tmem 128 << 16; tmem 1.5"
    talk = debug(program, script, ["--arch", "sm_100a"])
    assert re.search(r"\(0,0,0\) +0-63 +\S+:\d+", talk.text), talk.text
    assert len(re.findall(r"^lane \d+:  16  <undefined>$", talk.text, re.M)) == 32, talk.text
    assert "\nlane 127:  0x41800000\n" in talk.text, talk.text
    assert [error.partition(":")[0] for error in talk.errors] == [
        "column 64 of tensor memory is not allocated",
        "tensor memory has no lane 128",
        "`tmem` needs a defined integer",
    ]
