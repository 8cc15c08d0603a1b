"""Times the preview of `refactor` on a module of some files, and on one of ten times as many."""

import json
import statistics
from pathlib import Path

from measure import measure

RESOURCES_IN_FILE = 5


def write_module(folder: Path, files: int) -> None:
    """Each file has a variable, a chain of resources that starts from it, and an output of the last one."""
    folder.mkdir(parents=True)
    for file in range(files):
        blocks = [f'variable "v{file}" {{\n  type = string\n}}\n']
        previous = f"var.v{file}"
        for n in range(RESOURCES_IN_FILE):
            name = f"r{file}_{n}"
            arguments = f"  input            = {previous} # What comes before.\n  triggers_replace = {n}"
            blocks.append(f'resource "terraform_data" "{name}" {{\n{arguments}\n}}\n')
            previous = f"terraform_data.{name}.output"
        blocks.append(f'output "o{file}" {{\n  value = {previous}\n}}\n')
        (folder / f"f{file}.tf").write_text("\n".join(blocks))


def median_cpu(folder: Path, files: int, target: str, environment: dict[str, str]) -> float:
    """`target` is where each resource goes, with `*` for the numbers in its name."""
    command = ["tfsurgeon", "refactor", "terraform_data.r*", target, "--dry-run", "--json"]
    runs = [measure(command, folder, environment) for _ in range(5)]
    numbers = [f"{file}_{n}" for file in range(files) for n in range(RESOURCES_IN_FILE)]
    expected = {(f"terraform_data.r{number}", target.replace("*", number)) for number in numbers}
    if {(move["from"], move["to"]) for move in json.loads(runs[0].output)["moves"]} != expected:
        raise SystemExit("refactor gave a wrong result")
    return statistics.median(run.cpu_seconds for run in runs)


def scale(folder: Path, most: int, environment: dict[str, str]) -> None:
    sizes = [most // 10, most]
    for files in sizes:
        write_module(folder / str(files), files)
    print(f"| `refactor` | CPU seconds, {most // 10:,} → {most:,} files |\n|---|---|")
    for label, target in [
        ("Rename every resource", "terraform_data.renamed*"),
        ("Extract every resource", "module.all.terraform_data.r*"),
    ]:
        few, many = (median_cpu(folder / str(files), files, target, environment) for files in sizes)
        print(f"| {label} | {few:.3f} → {many:.3f} ({many / few:.1f}×) |", flush=True)


def monorepo(folder: Path, files: int, environment: dict[str, str]) -> None:
    """Roots of ten files each call one module. An edit of that module loads them all."""
    (folder / ".git").mkdir(parents=True)
    write_module(folder / "shared", 1)
    for root in range(files // 10):
        write_module(folder / f"roots/{root}", 9)
        (folder / f"roots/{root}/call.tf").write_text('module "shared" {\n  source = "../../shared"\n}\n')
    print(f"| A rename in a repository of {files:,} files | CPU seconds |\n|---|---|")
    for label, module, count in [("In a module that every root calls", "shared", 1), ("In one root", "roots/0", 9)]:
        print(f"| {label} | {median_cpu(folder / module, count, 'terraform_data.renamed*', environment):.3f} |")
