"""Runs one command, and gives its wall time and peak memory."""

import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Measured:
    seconds: float
    peak_bytes: int
    output: bytes


def measure(command: list[str], folder: Path, environment: dict[str, str]) -> Measured:
    # A child's peak counts its parent's memory at the fork, so a small program does the forking.
    with tempfile.NamedTemporaryFile("r") as peak:
        started = time.perf_counter()
        timed = ["time", "-f", "%M", "-o", peak.name, *command]
        done = subprocess.run(timed, cwd=folder, env=environment, capture_output=True, check=False)
        seconds = time.perf_counter() - started
        if done.returncode != 0:
            raise SystemExit(f"{command[:3]} failed: {done.stderr.decode()}")
        return Measured(seconds, int(peak.read()) * 1024, done.stdout)
