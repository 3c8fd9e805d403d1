"""NCCL's stand-in beside gloo, which runs natively on CPU tensors."""

import sys

from measuring import ROOT, heading, measure, row, under


def beside_gloo() -> None:
    heading("NCCL's stand-in with all checks, and gloo with none")

    def launch(backend: str, ranks: int, work: str) -> list[str]:
        torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        command = [sys.executable, *torchrun, f"--nproc-per-node={ranks}", str(ROOT / "bench/rank.py"), backend, work]
        return under("all", "--devices", str(ranks), *command) if backend == "nccl" else command

    ours, theirs = measure(launch("nccl", 8, "start"), launch("gloo", 8, "start"), runs=3)
    figure = f"{ours.kernel_seconds:.2f} s against {theirs.kernel_seconds:.2f}"
    row("8 ranks join and reduce one value", figure, "1 s more", ours.kernel_seconds < theirs.kernel_seconds + 1)
    row("The same as a whole run", f"{ours.seconds:.1f} s against {theirs.seconds:.1f}")
    for ranks in (2, 4):
        ours, theirs = measure(launch("nccl", ranks, "reduce"), launch("gloo", ranks, "reduce"), runs=3)
        figure = f"{1000 * ours.kernel_seconds:.0f} ms against {1000 * theirs.kernel_seconds:.0f}"
        row(f"An all-reduce of 64 MB on {ranks} ranks", figure, "gloo's", ours.kernel_seconds <= theirs.kernel_seconds)
