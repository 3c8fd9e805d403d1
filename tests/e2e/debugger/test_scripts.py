"""What scripts for cuda-gdb use: printf, dprintf, commands, variables of one's own, and settings."""

import re

import pytest

from harness import compile_cuda

AT_CALL = "break @call if threadIdx.x == 5; run; "


def test_printf_converts_as_c_does(sample, debug):
    values = "t, tile[t], params.small, params.high, params.high, 1L << 40, 'a', ',', unset[0], sum"
    talk = debug([sample], AT_CALL + rf'printf "[%03d|%-6.2f|%g|%x|%hhu|%ld|%c%c|%d|%f|100%%]\n", {values}')
    assert "[005|7.50  |1.5|fffffff9|249|1099511627776|a,|<undefined>|<not set yet>|100%]\n" in talk.text, talk
    talk = debug([sample], AT_CALL + r'pr params.name; printf "%s\t%p.", params.name, out; echo "50%"\n')
    assert re.search(re.search(r'"(\w+)"', talk.values[0])[1] + r'\t0x[0-9a-f]+\."50%"\n', talk.text), talk


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("%d, 1", "double quotes"),
        ('"%d %d", 1', "needs more values"),
        ('"%d", 1, 2', "more values than"),
        ('"%n", 1', "must lead to"),
        ('"%99999999d", 1', "must lead to"),
        ('"%s", 1', "needs a pointer"),
        ('"%d", t = 1', "only shows"),
        ('"%d", t', "not being run"),
    ],
)
def test_a_bad_format_is_refused(sample, debug, text, message):
    talk = debug([sample], f"printf {text}")
    assert talk.status == 1 and message in talk.errors[0], talk


def test_dprintf_prints_and_goes_on(sample, debug):
    talk = debug([sample], r'dprintf @call, "at %d.%d\n", blockIdx.x, t; run')
    assert sorted(re.findall(r"^at (.*)", talk.text, re.M)) == ["0.0", "0.32", "1.0", "1.32"], talk
    assert "exited normally" in talk.text and not talk.lines, talk


def test_dprintf_hides_no_breakpoint_on_its_line_and_is_quiet_backwards(sample, debug):
    script = r"""dprintf @fill, "one %d\n", t; break @fill if t == 33; dprintf @fill, "two %d\n", t; run; print t
                 delete 2; reverse-continue"""
    talk = debug([sample], script)
    assert re.findall(r"^(?:one|two) .*", talk.text, re.M) == ["one 0", "two 0", "one 32", "two 32"], talk
    assert talk.values == ["33"] and not talk.errors, talk


def test_commands_run_at_each_hit_and_variables_outlive_the_run(sample, debug):
    script = r"""set $hits = 0; set $sum = 0.5; set $wanted = 3; break @call if $lane == $wanted
                 commands; silent; set $hits++; set $sum += tile[t]; continue; echo never; end
                 run; printf "$hits=%d %g\n", $hits, $sum; print $hits * 2; info breakpoints"""
    talk = debug([sample], script)
    assert "$hits=4 114.5\n$hits * 2 = 8\n" in talk.text and not talk.lines and not talk.errors, talk
    assert len(re.findall("never", talk.text)) == 1, talk


def test_a_list_for_no_breakpoint_is_not_run(sample, debug):
    talk = debug([sample], "commands 7; echo never; end")
    assert talk.errors == ["there is no breakpoint 7"] and "never" not in talk.text
    assert debug([sample], "break @call; commands; print t").status == 2


def test_a_variable_keeps_its_value_and_type(sample, debug):
    script = """set $at = &tile[t]; set $h = params.small; set $low = params.high; print $big = -1.0 / 0
                set $u = unset[0]; set $own = &params; cuda thread 9; print $at[1]; print $h; print $low / 2
                print $own->id; print $big; set $at[0] = 1; print tile[5]"""
    talk = debug([sample], AT_CALL + script)
    assert talk.values == ["-inf", "9", "1.5", "-3", "2", "-inf", "1"], talk
    assert talk.errors == ["the value is undefined"], talk


def test_a_register_is_still_the_programs(optimised, debug):
    talk = debug([optimised], "break @branch; run; set $r1 = 77; info registers")
    assert "$r1 = 77\n" in talk.text, talk


def test_the_settings_of_a_script_for_cuda_gdb(sample, debug):
    script = """set print pretty on; set cuda memcheck on; set cuda api_failures stop; set width unlimited
                set env CUDA_VISIBLE_DEVICES = 0,1; set cuda break_on_launch application; run; info cuda devices
                set cuda break_on_launch none; set cuda nonsense; set nonsense on; continue"""
    talk = debug([sample], script, ["--devices", "3", "--sms", "7"])
    assert re.findall(r"^(.) +(\d) +sm_90 +7 +(\d)$", talk.text, re.M) == [("*", "0", "1"), (" ", "1", "0")], talk
    assert len(talk.errors) == 2 and "exited normally" in talk.text, talk


def test_info_frame_and_threads(sample, debug):
    talk = debug([sample], "break square if threadIdx.x == 2; run; up; info frame; info threads")
    frame = r"Frame 1, of block \(0,0,0\) thread \(2,0,0\):\n  total .*\n  called by tour .*\n  caller of square "
    assert re.search(frame, talk.text) and re.search(r"^\* .*sample.cu:33", talk.text, re.M), talk


@pytest.mark.parametrize("flags", [["-G", "-g"], ["-g"]])
def test_a_breakpoint_in_host_code_says_how_to_use_gdb(debug, tmp_path, flags):
    source = tmp_path / "both.cu"
    source.write_text(
        "__host__ __device__ int either(int x) {\n  return x + 1;\n}\n"
        "__global__ void kernel(int* out) { *out = either(*out); }\n"
        "int prepare(int x) {\n  return either(x);\n}\n"
        "int main() { kernel<<<1, prepare(0)>>>(nullptr); }\n"
    )
    program = compile_cuda(source, *flags, "-arch=compute_90")
    places = ["main", "prepare", "both.cu:6", "kernel", "either", "both.cu:2", "both.cu:4", "in_a_library"]
    said = debug([program], ";".join(f"break {place}" for place in places)).text.split("Breakpoint ")[1:]
    assert ["warpgrind env" in each for each in said] == [True] * 3 + [False] * 5, said
