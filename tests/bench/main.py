"""The benchmark. Run it with tests/bench.sh."""

import argparse
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matching
import moves
from faultproxy import FaultProxy


@contextmanager
def moto() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    command = ["moto_server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("--tools", nargs="+", default=["tfsurgeon", "terraform", "tofu"])
    parser.add_argument("--parts", nargs="+", default=["local", "S3", "matching"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, moto() as port, FaultProxy(port) as proxy:
        root = Path(name)
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": name,
            "TFSURGEON_HOME": str(root / "home"),
            "AWS_ENDPOINT_URL": proxy.url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "CHECKPOINT_DISABLE": "1",
        }
        print("| Store | Instances | Tool | Moves | Seconds | Lock held | Peak MB (× file) | Requests |")
        print("|---|---|---|---|---|---|---|---|")
        for store in [moves.Local(root / "work"), moves.S3(root / "work", port, proxy)]:
            for size in options.sizes if store.name in options.parts else []:
                moves.compare(store, size, options.tools, environment)
        if "matching" in options.parts:
            print()
            matching.scale(root / "matching", environment)


if __name__ == "__main__":
    main()
