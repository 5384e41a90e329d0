#!/usr/bin/env python3
"""Time trainsoak beside PyTorch eager, torch.compile and JAX on the CPU, row by row, and print a Markdown table."""

import argparse
import json
import pathlib
import statistics
import subprocess
import tempfile

from harness import TRAINSOAK, Record, run

WORKLOADS = ["mlp-small", "mlp-wide", "convnet", "resnet18", "mobilenet"]


def time_peer(python: str, peer: str, workload: str, precision: str, tuned: bool) -> Record:
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        subprocess.run([TRAINSOAK, "list", workload], stdout=file, check=True)
        script = str(pathlib.Path(__file__).with_name("peer_step.py"))
        command = [python, script, file.name, "--peer", peer, "--precision", precision, *["--tuned"] * tuned]
        record: Record = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", required=True, help="a python that has PyTorch")
    parser.add_argument("--jax", required=True, help="a python that has JAX")
    parser.add_argument("--tuned", action="store_true", help="give the peers an expert's malloc settings")
    args = parser.parse_args()
    print("| Workload | trainsoak, ms | eager | compile | JAX | Best peer ÷ ours | Our MiB | Least peer MiB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for workload in WORKLOADS:
        for precision in ("fp32", "bf16"):
            ours = run(f"run {workload} --device cpu --precision {precision} --duration 3s")["cases"][0]
            pythons = {"eager": args.torch, "compile": args.torch, "jax": args.jax}
            peers = [time_peer(python, peer, workload, precision, args.tuned) for peer, python in pythons.items()]
            ratios.append(min(peer["step_ms"] for peer in peers) / ours["step_ms"])
            times = " | ".join(f"{each['step_ms']:.3g}" for each in [ours, *peers])
            memory = f"{ours['memory']['peak_rss_bytes'] >> 20} | {min(peer['peak_rss_mib'] for peer in peers)}"
            print(f"| {workload} {precision} | {times} | {ratios[-1]:.2f} | {memory} |", flush=True)
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
