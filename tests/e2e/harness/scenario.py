"""Reads the `//@` directives and `//~` marks of a test program, and judges a run by them."""

import difflib
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from harness.tools import ROOT, Finding, Run, compile_cuda, lines_in, run_warpgrind

SCOPE = r"\s*(?:\[(?P<scope>[^\]]+)\])?\s*"
DIRECTIVE = re.compile(SCOPE + r"(?P<key>[a-z]+)(?::\s?(?P<value>.*))?")
MARK = re.compile(r"(?P<above>\^*)" + SCOPE + r"(?P<value>.+)")
EXPECTATION = re.compile(r"(?:(?P<severity>error|warning) )?(?P<kind>[a-z-]+)(?::\s*(?P<text>.*))?")


@dataclass
class Expectation:
    """A finding that must be reported: at `line`, or anywhere if that is None."""

    severity: str
    kind: str
    text: str
    line: int | None

    def met_by(self, finding: Finding, source: Path) -> bool:
        said = [finding["message"], finding["why"], finding["help"], *finding["notes"]]
        said += [site["label"] for site in finding["sites"]]
        return (
            (finding["severity"], finding["kind"]) == (self.severity, self.kind)
            and (self.line is None or self.line in lines_in(finding, source))
            and any(self.text in part for part in said)
        )


@dataclass
class Scenario:
    """One run of a test program, which gets `name` as its argument unless that is empty."""

    source: Path
    name: str
    nvcc: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    expectations: list[Expectation] = field(default_factory=list)
    stdout: list[str] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)
    status: int | None = None
    golden: bool = False

    def apply(self, key: str, value: str, line: int | None = None) -> None:
        if key in ("nvcc", "options", "arguments"):
            getattr(self, key).extend(shlex.split(value))
        elif key in ("stdout", "stderr", "incomplete"):
            getattr(self, key).append(value)
        elif key == "env":
            self.env.update(word.partition("=")[::2] for word in shlex.split(value))
        elif key == "status":
            self.status = int(value)
        elif key == "golden":
            self.golden = True
        elif key == "finding" and (parts := EXPECTATION.fullmatch(value)):
            self.expectations.append(
                Expectation(parts["severity"] or "error", parts["kind"], parts["text"] or "", line)
            )
        else:
            raise ValueError(f"cannot read `{key}: {value}`")

    def run(self) -> Run:
        program = compile_cuda(self.source, *self.nvcc)
        arguments = [self.name, *self.arguments] if self.name else self.arguments
        # A golden report names threads, which only a serial run is sure to pick alike.
        options = ["--jobs=1", *self.options] if self.golden else self.options
        return run_warpgrind(program, *arguments, options=options, env=self.env, cwd=self.source.parent)

    def faults(self, run: Run, refresh: bool) -> list[str]:
        """How the run differs from what the program's comments promise. `refresh` rewrites a golden report."""
        faults = self._finding_faults(run) + self._output_faults(run)
        if run.complete == bool(self.incomplete):
            faults.append(f"the run should be {'incomplete' if self.incomplete else 'complete'}")
        reasons = " ".join(f"{reason['message']} {reason['help']}" for reason in run.report.get("incomplete", []))
        faults += [f"no reason for being incomplete says: {text}" for text in self.incomplete if text not in reasons]
        if run.status != self._wanted_status():
            faults.append(f"the exit status should be {self._wanted_status()}")
        return faults + (self._golden_faults(run, refresh) if self.golden else [])

    def _wanted_status(self) -> int:
        if self.status is not None:
            return self.status
        if any(expected.severity == "error" for expected in self.expectations):
            return 1
        return 125 if self.incomplete else 0

    def _finding_faults(self, run: Run) -> list[str]:
        missed = [e for e in self.expectations if not any(e.met_by(f, self.source) for f in run.findings)]
        extra = [f for f in run.findings if not any(e.met_by(f, self.source) for e in self.expectations)]
        return [f"not reported at line {e.line or 'any'}: {e.severity} {e.kind}: {e.text}" for e in missed] + [
            f"not marked: {f['severity']} {f['kind']} at lines {sorted(lines_in(f, self.source))}" for f in extra
        ]

    def _output_faults(self, run: Run) -> list[str]:
        flowing = " ".join(run.stderr.split())  # reports wrap their lines
        faults = [f"standard error lacks: {text}" for text in self.stderr if " ".join(text.split()) not in flowing]
        expected = self._beside(".expected")
        if self.stdout or expected.exists():
            faults += difference("standard output", self.stdout or expected.read_text().splitlines(), run.stdout)
        return faults

    def _golden_faults(self, run: Run, refresh: bool) -> list[str]:
        path, text = self._beside(".report"), steady(run.stderr)
        if refresh:
            path.write_text(text)
        wanted = path.read_text().splitlines() if path.exists() else []
        return difference(f"{path.name} (`make refresh-reports` rewrites it)", wanted, text)

    def _beside(self, suffix: str) -> Path:
        return self.source.with_suffix(f".{self.name}{suffix}" if self.name else suffix)


def difference(what: str, wanted: list[str], got: str) -> list[str]:
    lines = list(difflib.unified_diff(wanted, got.splitlines(), "wanted", "got", lineterm=""))
    return ["\n".join([f"{what} differs:", *lines])] if lines else []


def steady(report: str) -> str:
    """The report without what changes from run to run, or with the compiler's release."""
    report = re.sub(r"0x[0-9a-f]{6,}", "0xADDRESS", report).replace(f"{ROOT}/", "")
    report = re.sub(r"[\d,]+ thread instructions", "N thread instructions", report)
    return re.sub(r"(through [^\s:]+):\d+", r"\1", report)


def read_scenarios(source: Path) -> list[Scenario]:
    """Raises ValueError, with the line, for a comment that cannot be read."""
    lines = source.read_text().splitlines()
    names = [name for line in lines if line.startswith("//@ scenarios:") for name in line.split(":", 1)[1].split()]
    scenarios = {name: Scenario(source, name) for name in names or [""]}
    for number, line in enumerate(lines, 1):
        for sign, text in re.findall(r"//([@~])(.*?)\s*(?=//[@~]|$)", line):
            try:
                _apply_comment(scenarios, sign, text, number)
            except ValueError as error:
                raise ValueError(f"{source}:{number}: {error}") from None
    return list(scenarios.values())


def _apply_comment(scenarios: dict[str, Scenario], sign: str, text: str, number: int) -> None:
    parts = (DIRECTIVE if sign == "@" else MARK).fullmatch(text)
    if not parts:
        raise ValueError(f"cannot read `//{sign}{text}`")
    for name in parts["scope"].replace(",", " ").split() if parts["scope"] else scenarios:
        if name not in scenarios:
            raise ValueError(f"`{name}` is not listed in `//@ scenarios:`")
        if sign == "~":
            scenarios[name].apply("finding", parts["value"], number - len(parts["above"]))
        elif parts["key"] != "scenarios":
            scenarios[name].apply(parts["key"], parts["value"] or "")
