"""Measures S3 as users meet it, with a delay on each request: many states against a loop, and how long a lock is held."""

import os
import statistics
import urllib.parse
from pathlib import Path

from delayproxy import Exchange, delaying, round_trips
from estates import Prefix, state_of_size
from many import SOURCE, TARGET, after_the_move
from measure import measure
from moves import Moto, places
from servers import Minio

DELAY = 0.030
STATE_BYTES = 220_000
# How many of the loop's runs are timed.
SAMPLE = 20
BACKEND = """terraform {
  backend "s3" {
    bucket = "%s"
    key = "state"
    use_lockfile = true
    use_path_style = true
    skip_credentials_validation = true
    skip_requesting_account_id = true
  }
}"""


def lock_cells(holds: list[list[Exchange]]) -> str:
    """The round trips and seconds of the median hold. Each hold has the requests from the lock to the unlock."""
    trips = statistics.median_high(round_trips(hold) for hold in holds)
    return f"{trips} | {statistics.median(hold[-1].answered - hold[0].sent for hold in holds):.2f}"


def holds_of_lock_files(log: list[Exchange], estate: Prefix) -> list[list[Exchange]]:
    holds = []
    for number in range(estate.count):
        own = [it for it in log if urllib.parse.unquote(it.path).startswith(estate.path(number))]
        of_lock = [position for position, it in enumerate(own) if it.path.endswith(".tflock") and it.action != "GET"]
        holds.append(own[of_lock[0] : of_lock[-1] + 1])
    return holds


def against_a_loop(folder: Path, count: int, environment: dict[str, str], server: Minio) -> None:
    """Each tool moves one object in each workspace of a root, under the lock file."""
    state = state_of_size(STATE_BYTES)

    def root(name: str) -> Prefix:
        estate = Prefix(folder / name, count, state, environment, server)
        (estate.folder / "main.tf").write_text(BACKEND % name)
        measure(["tofu", "init"], estate.folder, estate.environment)
        os.sync()
        return estate

    with delaying(server.port, DELAY) as proxy:
        ours, our_holds = [], []
        for attempt in range(3):
            estate = root(f"ours-{attempt}")
            command = ["tfsurgeon", "mv", SOURCE, TARGET, "--all-workspaces", "--yes"]
            ours.append(measure(command, estate.folder, {**estate.environment, "AWS_ENDPOINT_URL": proxy.url}).seconds)
            our_holds += holds_of_lock_files(proxy.log, estate)
            estate.check(after_the_move(estate))
            for number in range(count):
                server.send("HEAD", f"{estate.path(number)}.tfsurgeon.json")
        estate, sampled = root("loop"), 0.0
        estate.count = min(SAMPLE, count)
        for number in range(estate.count):
            in_workspace = {**estate.environment, "AWS_ENDPOINT_URL": proxy.url, "TF_WORKSPACE": f"w{number}"}
            sampled += measure(["tofu", "state", "mv", SOURCE, TARGET], estate.folder, in_workspace).seconds
        estate.check(after_the_move(estate))
        their_holds = holds_of_lock_files(proxy.log, estate)
    seconds, loop = statistics.median(ours), sampled * count / estate.count
    title = f"A move in each of {count} states of {STATE_BYTES // 1000} KB, with {DELAY * 1000:.0f} ms on each request"
    print(f"| {title} | Seconds | Lock held, round trips | Lock held, seconds |\n|---|---|---|---|")
    print(f"| A loop of `tofu state mv`, from {estate.count} of its runs | {loop:.1f} | {lock_cells(their_holds)} |")
    speed = f"{seconds:.2f} ({loop / seconds:.1f}× as fast; the target is 20×)"
    print(f"| tfsurgeon, with the record on | {speed} | {lock_cells(our_holds)} |", flush=True)


def dynamodb_lock(folder: Path, tools: list[str], environment: dict[str, str], port: int) -> None:
    """Each tool moves one object in one state, whose digest is in the lock table."""
    store, state = Moto(folder, port), state_of_size(STATE_BYTES)
    expected = {key: TARGET if address == SOURCE else address for key, address in places(state).items()}
    title = f"One move under the DynamoDB lock, with {DELAY * 1000:.0f} ms on each request"
    print(f"| {title} | Requests | Lock held, round trips | Lock held, seconds |\n|---|---|---|---|")
    with delaying(port, DELAY) as proxy:
        delayed = {**environment, "AWS_ENDPOINT_URL": proxy.url}
        for tool in tools:
            store.prepare(tool, delayed)
            store.put(state)
            proxy.log.clear()
            measure([tool, "state", "mv", SOURCE, TARGET, *["--yes"] * (tool == "tfsurgeon")], folder, delayed)
            if places(store.get()) != expected:
                raise SystemExit(f"{tool} gave a wrong result")
            of_table = [position for position, it in enumerate(proxy.log) if it.action in ("PutItem", "DeleteItem")]
            hold = proxy.log[of_table[0] : of_table[-1] + 1]
            print(f"| {tool} | {len(proxy.log)} | {lock_cells([hold])} |", flush=True)
