"""Measures how the CPU and the disk grow with the change files that `apply` takes, and with the roots that they name."""

import json
import shutil
import statistics
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import make_state
from estates import Roots, state_of_size
from many import ROUNDS, SOURCE, TARGET, after_the_move, growth_cells, medians
from measure import measure
from moves import places

STATE = "terraform.tfstate"
# A state of this many instances takes 1.3 MB.
INSTANCES = 600


@dataclass
class Workload:
    """A state, and one move for each change file."""

    state: bytes
    moves: list[tuple[str, str]]

    def result(self) -> dict[str, str]:
        ids = {address: key for key, address in places(self.state).items()}
        for source, target in self.moves:
            ids[target] = ids.pop(source)
        return {key: address for address, key in ids.items()}


def state_of(instances: int) -> bytes:
    return json.dumps(make_state.state(instances), indent=2).encode()


def renames(files: int, instances: int) -> Workload:
    """Each file renames another object. The first module comes last, since every object depends on its objects."""
    state = state_of(instances)
    return Workload(state, [(address, f"{address}_new") for address in list(places(state).values())[-files:]])


def chain(files: int, instances: int) -> Workload:
    """Each file renames the same object again."""
    state = state_of(instances)
    first = list(places(state).values())[-1]
    return Workload(state, list(pairwise([first, *(f"{first}_{number}" for number in range(files))])))


def save_files(folder: Path, workload: Workload, environment: dict[str, str]) -> None:
    """Makes a root with the change files pending. Each is saved against the state that those before it leave."""
    folder.mkdir(parents=True)
    (folder / "main.tf").touch()
    (folder / STATE).write_bytes(workload.state)
    home = folder / "home"
    with_home = {**environment, "TFSURGEON_HOME": str(home)}
    for number, move in enumerate(workload.moves):
        measure(["tfsurgeon", "mv", *move, "--out", f"changes/{number:05}.json"], folder, with_home)
        measure(["tfsurgeon", "mv", *move, "--yes", "--no-record"], folder, with_home)
        shutil.rmtree(home)
    for written in folder.glob(f"{STATE}*"):
        written.unlink()
    (folder / STATE).write_bytes(workload.state)


def megabytes_of_history(folder: Path) -> float:
    """The journals below the folder, and what lies beside its states. A file with several names counts once."""
    files = [*folder.glob("home*/**/*"), *folder.glob(f"**/{STATE}.*")]
    return sum({file.stat().st_ino: file.stat().st_size for file in files if file.is_file()}.values()) / 1e6


def checked_cpu(folder: Path, home: str, words: list[str], ends: dict[str, str], environment: dict[str, str]) -> float:
    run = measure(["tfsurgeon", *words, "--yes"], folder, {**environment, "TFSURGEON_HOME": str(folder / home)})
    if places((folder / STATE).read_bytes()) != ends:
        raise SystemExit(f"{words[0]} of many change files gave a wrong result")
    return run.cpu_seconds


def apply_and_undo(pending: Path, workload: Workload, undo_home: str, environment: dict[str, str]) -> list[float]:
    """The CPU of `apply` and the disk after it, and then the same of its `undo`, on a copy of the root."""
    folder = shutil.copytree(pending, pending.with_name("copy"))
    figures = []
    for home, words, ends in [
        ("home", ["apply", "changes"], workload.result()),
        (undo_home, ["undo"], places(workload.state)),
    ]:
        figures += [checked_cpu(folder, home, words, ends, environment), megabytes_of_history(folder)]
    shutil.rmtree(folder)
    return figures


def growth(folder: Path, label: str, workloads: list[Workload], environment: dict[str, str]) -> None:
    """`workloads` has the smaller size and the larger."""
    rounds: list[list[list[float]]] = [[] for _ in workloads]
    for size, workload in enumerate(workloads):
        save_files(folder / str(size), workload, environment)
    # The sizes take turns, so that a slow minute does not fall on one of them alone.
    for size, workload in list(enumerate(workloads)) * ROUNDS:
        same, fresh = (apply_and_undo(folder / str(size), workload, it, environment) for it in ["home", "home-fresh"])
        rounds[size].append([*same, *fresh[2:]])
    files = " → ".join(f"{len(it.moves):,}" for it in workloads)
    sizes = " → ".join(dict.fromkeys(f"{len(it.state) / 1e6:.2f}" for it in workloads))
    cells = growth_cells(*map(medians, rounds))
    print(f"| {label}: {files} files, on {sizes} MB | CPU seconds | Journal and record after it, MB |\n|---|---|---|")
    for row, command in enumerate(["`apply`", "Its `undo`", "Its `undo` from a fresh journal"]):
        print(f"| {command} | {cells[2 * row]} | {cells[2 * row + 1]} |", flush=True)


def more_files(folder: Path, most: int, environment: dict[str, str]) -> None:
    workloads = [renames(files, max(INSTANCES, most)) for files in [most // 10, most]]
    growth(folder, "More files", workloads, environment)


def more_files_and_state(folder: Path, most: int, environment: dict[str, str]) -> None:
    workloads = [renames(files, 2 * files) for files in [most // 10, most]]
    growth(folder, "More files on a larger state", workloads, environment)


def longer_chain(folder: Path, most: int, environment: dict[str, str]) -> None:
    workloads = [chain(files, INSTANCES) for files in [most // 10, most]]
    growth(folder, "Files that rename one object", workloads, environment)


def journal(folder: Path, files: int, environment: dict[str, str]) -> None:
    workload = renames(files, max(INSTANCES, files))
    save_files(folder, workload, environment)
    checked_cpu(folder, "home", ["apply", "changes"], workload.result(), environment)
    print(f"| After `apply` of {files:,} files on a state of {len(workload.state) / 1e6:.1f} MB | MB |\n|---|---|")
    print(f"| The journal and the record | {megabytes_of_history(folder):.1f} |", flush=True)


def over_a_glob(folder: Path, most: int, environment: dict[str, str]) -> None:
    """One change file has a step for each root, and a glob chooses them all."""
    state, counts = state_of_size(5_000), [most // 10, most]
    rounds: dict[int, list[list[float]]] = {count: [] for count in counts}
    for turn, count in enumerate(counts * ROUNDS):
        estate = Roots(folder / str(turn), count, state, environment)
        estate.run("mv", SOURCE, TARGET, "--out", "changes/1.json")
        preview = statistics.median(estate.run("apply", "changes", "--dry-run").cpu_seconds for _ in range(3))
        applied = estate.change("applied", "apply", "changes").cpu_seconds
        estate.check(after_the_move(estate))
        rounds[count].append([preview, applied, megabytes_of_history(estate.folder)])
        shutil.rmtree(estate.folder)
    preview_cell, cpu, disk = growth_cells(*map(medians, rounds.values()))
    print(f"| {counts[0]:,} → {most:,} roots | CPU seconds | Journal and record after it, MB |\n|---|---|---|")
    print(f"| `apply -C GLOB --dry-run` | {preview_cell} | |\n| `apply -C GLOB` | {cpu} | {disk} |", flush=True)
