"""Times `check` against a git tag, on a module of 500 files and one of 5,000, and as more blocks are renamed."""

import json
import statistics
import subprocess
from pathlib import Path

from measure import measure

FILES_IN_FOLDER = 10
RESOURCES_IN_FILE = 5


def write_module(folder: Path, files: int, first_name: str) -> None:
    """Each submodule has ten files. The first resource of each submodule is named `first_name`."""
    for part in range(files // FILES_IN_FOLDER):
        inner = folder / "modules" / f"m{part}"
        inner.mkdir(parents=True, exist_ok=True)
        (folder / f"m{part}.tf").write_text(f'module "m{part}" {{\n  source = "./modules/m{part}"\n}}\n')
        for file in range(FILES_IN_FOLDER - 1):
            blocks = []
            for n in range(RESOURCES_IN_FILE):
                name = first_name if file == n == 0 else f"r{file}_{n}"
                blocks.append(f'resource "terraform_data" "{name}" {{\n  input = "{part}-{file}-{n}"\n}}\n')
            (inner / f"f{file}.tf").write_text("\n".join(blocks))


def median_seconds(folder: Path, files: int, environment: dict[str, str]) -> float:
    write_module(folder, files, "before")
    for words in ["init -q", "add -A", "commit -qm Release", "tag v1.0.0"]:
        git = ["git", "-c", "user.name=Ana", "-c", "user.email=ana@example.com", "-c", "gc.auto=0"]
        subprocess.run([*git, *words.split()], cwd=folder, env=environment, check=True)
    write_module(folder, files, "after")
    command = ["tfsurgeon", "check", "--against", "v1.0.0", "--json"]
    runs = [measure(command, folder, environment, exit_code=2) for _ in range(5)]
    expected = {f"module.m{part}.terraform_data.before" for part in range(files // FILES_IN_FOLDER)}
    if {finding["address"] for finding in json.loads(runs[0].output)["findings"]} != expected:
        raise SystemExit("check gave a wrong result")
    return statistics.median(run.seconds for run in runs)


def renaming_cpu_seconds(folder: Path, blocks: int, environment: dict[str, str]) -> float:
    """Every block of one module is renamed, and no moved block says so."""
    for version in ["before", "after"]:
        (folder / version).mkdir(parents=True)
        resources = (f'resource "terraform_data" "{version}_{n}" {{\n  input = {n}\n}}\n' for n in range(blocks))
        (folder / version / "main.tf").write_text("\n".join(resources))
    command = ["tfsurgeon", "check", "-C", "after", "--against", "before", "--json"]
    runs = [measure(command, folder, environment, exit_code=2) for _ in range(5)]
    if len(json.loads(runs[0].output)["moves"]) != blocks:
        raise SystemExit("check gave a wrong result")
    return statistics.median(run.cpu_seconds for run in runs)


def scale(folder: Path, environment: dict[str, str]) -> None:
    few, many = (median_seconds(folder / str(files), files, environment) for files in [500, 5_000])
    print("| `check` | Seconds, 500 → 5,000 files |\n|---|---|")
    print(f"| Against a git tag | {few:.3f} → {many:.3f} ({many / few:.1f}×) |", flush=True)
    few, many = (renaming_cpu_seconds(folder / f"renamed-{n}", n, environment) for n in [2_000, 20_000])
    print("\n| `check` | CPU seconds, 2,000 → 20,000 blocks |\n|---|---|")
    print(f"| Every block renamed | {few:.3f} → {many:.3f} ({many / few:.1f}×) |", flush=True)
