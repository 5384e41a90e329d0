#!/usr/bin/env python3
"""Time trainsoak beside PyTorch and JAX, all taking turns, and print a Markdown table."""

import argparse
import contextlib
import dataclasses
import json
import pathlib
import signal
import statistics
import subprocess
import tempfile

from harness import TRAINSOAK, Record, run

HERE = pathlib.Path(__file__).parent
WORKLOADS = ["mlp-small", "mlp-wide", "convnet", "resnet18", "mobilenet"]
TURN_SECONDS = 0.5


class Peer:
    """A framework's process, stopped between its turns so that its threads cannot spin."""

    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        self.turns: list[Record] = []
        self.take_turn()
        self.turns.clear()

    def take_turn(self) -> None:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write("\n")
        self.turns.append(json.loads(self.process.stdout.readline()))
        self.process.send_signal(signal.SIGSTOP)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclasses.dataclass
class Row:
    ours: list[Record]
    peers: list[Peer]

    def best(self, tuned: bool) -> tuple[str, float, float]:
        """The fastest peer's name and time, and the median over the rounds of its time divided by ours."""

        def figures(peer: Peer) -> tuple[str, float, float]:
            times = [turn["step_ms"] for turn in peer.turns]
            ratios = [time / case["step_ms"] for time, case in zip(times, self.ours, strict=True)]
            return peer.turns[0]["peer"], statistics.median(times), statistics.median(ratios)

        return min((figures(peer) for peer in self.peers if peer.turns[0]["tuned"] == tuned), key=lambda each: each[2])

    def least(self, key: str) -> float:
        return float(min(peer.turns[-1][key] for peer in self.peers if key in peer.turns[-1]))


def measure(workload: str, precision: str, args: argparse.Namespace) -> Row:
    pythons = {"eager": args.torch, "compile": args.torch, "jax": args.jax}
    if args.device == "cuda":
        pythons["graph"] = args.torch
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(tempfile.NamedTemporaryFile(suffix=".json"))
        subprocess.run([TRAINSOAK, "list", workload], stdout=file, check=True)
        common = [str(HERE / "peer_step.py"), file.name, "--precision", precision, "--device", args.device]
        common += ["--turns", "--seconds", str(TURN_SECONDS)]
        peers = [
            stack.enter_context(contextlib.closing(Peer([python, *common, "--peer", name, *tuning])))
            for name, python in pythons.items()
            for tuning in ([], ["--tuned"])
        ]
        row = Row([], peers)
        device = "cuda:0" if args.device == "cuda" else "cpu"
        length = f"--duration {TURN_SECONDS}s"
        for _ in range(args.rounds):
            row.ours.append(run(f"run {workload} --device {device} --precision {precision} {length}")["cases"][0])
            length = f"--steps {max(5, row.ours[0]['steps'])}"
            for peer in peers:
                peer.take_turn()
            peers.reverse()
    return row


def precisions(device: str) -> list[str]:
    if device == "cuda":
        return ["bf16"]
    cases = run("run mlp-small --device cpu --precision fp32,bf16 --steps 5")["cases"]
    return [case["settings"]["precision"] for case in cases if case["status"] != "skipped"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help="names or files (the five smaller built-ins)")
    parser.add_argument("--torch", required=True, help="a python that has PyTorch")
    parser.add_argument("--jax", required=True, help="a python that has JAX")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    memory = "Arena, MiB | Reserved by peer" if args.device == "cuda" else "MiB | Least of a peer"
    print(f"| Workload | ms | Best peer | ÷ ours | Best tuned | ÷ ours | {memory} | First step, s | Peer's | Library |")
    print("|---|" + "--:|" * 10)
    ratios: dict[str, list[float]] = {"speed": [], "speed, tuned": [], "memory": [], "first step": []}
    for workload in args.workloads:
        for precision in precisions(args.device):
            row = measure(workload, precision, args)
            case = sorted(row.ours, key=lambda each: each["step_ms"])[len(row.ours) // 2]
            on_gpu = args.device == "cuda"
            mebibytes = case["memory"]["planned_bytes" if on_gpu else "peak_rss_bytes"] / 2**20
            theirs = row.least("peak_device_mib" if on_gpu else "peak_rss_mib")
            first = row.least("first_step_s")
            share = sum(filter(None, case["layers"]["library_ms"])) / sum(filter(None, case["layers"]["ms"]))
            best = [row.best(tuned) for tuned in (False, True)]
            figures = [best[0][2], best[1][2], theirs / mebibytes, first / case["first_step_s"]]
            for kept, figure in zip(ratios.values(), figures, strict=True):
                kept.append(figure)
            cells = [f"{case['settings']['workload']} {precision}", f"{case['step_ms']:.3g}"]
            cells += [f"{time:.3g} {name} | {ratio:.2f}" for name, time, ratio in best]
            cells += [f"{mebibytes:.0f} | {theirs:.0f} | {case['first_step_s']:.2g} | {first:.2g} | {share:.0%}"]
            print(f"| {' | '.join(cells)} |", flush=True)
    means = [f"{name} {statistics.geometric_mean(kept):.2f}" for name, kept in ratios.items()]
    print(f"\nGeometric means of peer ÷ ours: {'; '.join(means)}")


if __name__ == "__main__":
    main()
