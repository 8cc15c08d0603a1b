"""Times `fix --plan` on a count that becomes a for_each, where half of the objects differ only in a reference."""

import json
import statistics
from pathlib import Path

from measure import measure

PROVIDER = "terraform.io/builtin/terraform"


def change(address: str, action: str, before: object, after: object, unknown: object) -> dict[str, object]:
    details = {"actions": [action], "before": before, "after": after, "after_unknown": unknown}
    return {"address": address, "mode": "managed", "provider_name": PROVIDER, "change": details}


def write_case(folder: Path, pairs: int) -> set[tuple[str, str]]:
    old = {
        "net": [{"id": f"net-{n:08}", "input": {"row": f"r{n % 100}", "col": f"c{n // 100}"}} for n in range(pairs)],
        "link": [{"id": f"link-{n:08}", "input": {"kind": "same", "net": f"net-{n:08}"}} for n in range(pairs)],
    }
    resources, changes, moves = [], [], set()
    for name, objects in old.items():
        instances = [{"index_key": n, "attributes": values} for n, values in enumerate(objects)]
        resources.append({"mode": "managed", "type": "terraform_data", "name": name, "instances": instances})
        for n, values in enumerate(objects):
            source, target = f"terraform_data.{name}[{n}]", f'terraform_data.{name}["k{pairs - n}"]'
            known, unknown = (values["input"], {}) if name == "net" else ({"kind": "same"}, {"net": True})
            changes.append(change(source, "delete", values, None, {}))
            changes.append(change(target, "create", None, {"input": known}, {"id": True, "input": unknown}))
            moves.add((source, target))
    link = {
        "address": "terraform_data.link",
        "expressions": {"input": {"references": ["each.value.id", "each.value"]}},
        "for_each_expression": {"references": ["terraform_data.net"]},
    }
    configuration = {"root_module": {"resources": [{"address": "terraform_data.net"}, link]}}
    (folder / "plan.json").write_text(json.dumps({"resource_changes": changes, "configuration": configuration}))
    (folder / "terraform.tfstate").write_text(json.dumps({"version": 4, "lineage": "l", "resources": resources}))
    return moves


def scale(folder: Path, environment: dict[str, str]) -> None:
    folder.mkdir()
    print("| Objects of one type | Seconds |\n|---|---|")
    for objects in [1_000, 10_000, 100_000]:
        expected = write_case(folder, objects // 2)
        command = ["tfsurgeon", "fix", "--plan", "plan.json", "--dry-run", "--json"]
        runs = [measure(command, folder, environment) for _ in range(3)]
        if {(move["from"], move["to"]) for move in json.loads(runs[0].output)["moves"]} != expected:
            raise SystemExit("the matcher gave a wrong result")
        print(f"| {objects:,} | {statistics.median(run.seconds for run in runs):.3f} |", flush=True)
