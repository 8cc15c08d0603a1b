"""Measures one command over many states: how its cost grows, and its memory."""

import json
import shutil
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from estates import Estate, Prefix, Roots, Workspaces, state_of_size
from measure import Measured
from servers import Minio

SOURCE, TARGET = "module.svc0.terraform_data.r1", "module.svc0.terraform_data.moved"
# How many times growth is measured. One try of the smaller size varies by a quarter.
ROUNDS = 3


def after_the_move(estate: Estate) -> dict[str, str]:
    return {key: TARGET if address == SOURCE else address for key, address in estate.before.items()}


def checked_list(estate: Estate) -> Measured:
    run = estate.run("list")
    listed = [sorted(result["addresses"]) for result in json.loads(run.output)["results"]]
    if listed != [sorted(estate.before.values())] * estate.count:
        raise SystemExit(f"list on {estate.label} gave a wrong result")
    return run


def checked_history(estate: Estate) -> Measured:
    """The history after a move and its undo."""
    run = estate.run("history")
    if [len(result["operations"]) for result in json.loads(run.output)["results"]] != [2] * estate.count:
        raise SystemExit(f"history on {estate.label} gave a wrong result")
    return run


def cpu_of_each_command(estate: Estate) -> list[float]:
    def typical(command: Callable[[], Measured]) -> float:
        """On files a command that only reads is so short that one run says little."""
        return statistics.median(command().cpu_seconds for _ in range(1 if isinstance(estate, Prefix) else 5))

    move = estate.change("applied", "mv", SOURCE, TARGET).cpu_seconds
    rerun = typical(lambda: estate.change("nothing_to_do", "mv", SOURCE, TARGET))
    estate.check(after_the_move(estate))
    undo = estate.change("applied", "undo").cpu_seconds
    estate.check(estate.before)
    return [move, rerun, undo, typical(lambda: checked_history(estate)), typical(lambda: checked_list(estate))]


def medians(rounds: list[list[float]]) -> list[float]:
    return [statistics.median(of_command) for of_command in zip(*rounds, strict=True)]


def growth_cells(few: list[float], many: list[float]) -> list[str]:
    return [f"{a:.2f} → {b:.2f} ({b / a:.1f}×)" for a, b in zip(few, many, strict=True)]


def growth(folder: Path, most: int, environment: dict[str, str], server: Minio) -> None:
    state, counts = state_of_size(5_000), [most // 10, most]
    print(f"| CPU seconds, {counts[0]:,} → {most:,} states | Move | Rerun | `undo` | `history` | `list` |")
    print("|---|---|---|---|---|---|")
    kinds: list[Callable[[Path, int, bytes, dict[str, str]], Estate]] = [
        Workspaces,
        Roots,
        partial(Prefix, server=server),
    ]
    for number, kind in enumerate(kinds):
        seconds: dict[int, list[list[float]]] = {count: [] for count in counts}
        # The sizes take turns, so that a slow minute does not fall on one of them alone.
        for turn, count in enumerate(counts * ROUNDS):
            estate = kind(folder / f"growth-{number}-{turn}", count, state, environment)
            seconds[count].append(cpu_of_each_command(estate))
        cells = growth_cells(*map(medians, seconds.values()))
        print(f"| {estate.label} | {' | '.join(cells)} |", flush=True)


def memory(folder: Path, count: int, environment: dict[str, str]) -> None:
    estate = Workspaces(folder / "memory", count, state_of_size(1_000_000), environment)
    print(f"| Over {count:,} states of 1 MB | Peak MB |\n|---|---|")

    def report(label: str, run: Measured) -> None:
        print(f"| {label} | {run.peak_bytes / 1e6:.0f} |", flush=True)

    report("`list`", checked_list(estate))
    report("One move in each", estate.change("applied", "mv", SOURCE, TARGET))
    estate.check(after_the_move(estate))
    report("Its `undo`", estate.change("applied", "undo"))
    estate.check(estate.before)
    shutil.rmtree(estate.folder)
