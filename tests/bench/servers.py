"""S3 servers on loopback, and a client that reaches MinIO without going through the tools."""

import hashlib
import hmac
import http.client
import os
import socket
import subprocess
import time
import urllib.parse
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

ACCESS_KEY, SECRET_KEY, REGION = "test-access-key", "test-secret-key", "us-east-1"


@contextmanager
def serving(command: Callable[[int], list[str]], environment: dict[str, str]) -> Iterator[int]:
    """Runs the command for a free port, and gives that port once it is open."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    variables = {"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true", **environment}
    with subprocess.Popen(command(port), env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


@contextmanager
def moto() -> Iterator[int]:
    with serving(lambda port: ["moto_server", "-H", "127.0.0.1", "-p", str(port)], {}) as port:
        yield port


class Minio:
    def __init__(self, port: int) -> None:
        self.port, self.host = port, f"127.0.0.1:{port}"
        self.url = f"http://{self.host}"

    def signed(self, method: str, path: str) -> dict[str, str]:
        """The headers of Signature Version 4."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": self.host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
        names, lines = ";".join(headers), [f"{name}:{value}" for name, value in headers.items()]
        request = "\n".join([method, path, "", *lines, "", names, "UNSIGNED-PAYLOAD"])
        scope = f"{now[:8]}/{REGION}/s3/aws4_request"
        text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        key = f"AWS4{SECRET_KEY}".encode()
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        fields = f"Credential={ACCESS_KEY}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
        return {**headers, "authorization": f"AWS4-HMAC-SHA256 {fields}"}

    def send(self, method: str, path: str, body: bytes = b"") -> bytes:
        path = urllib.parse.quote(path)
        with closing(http.client.HTTPConnection(self.host, timeout=60)) as connection:
            connection.request(method, path, body, self.signed(method, path))
            reply = connection.getresponse()
            if reply.status not in (200, 204):
                raise ConnectionError(f"MinIO answered {method} {path} with {reply.status}")
            return reply.read()

    def wait_until_ready(self) -> None:
        """The port opens before the server takes requests."""
        for _ in range(600):
            try:
                self.send("GET", "/")
                return
            except ConnectionError:
                time.sleep(0.1)
        raise SystemExit("MinIO did not start")


@contextmanager
def minio(folder: Path) -> Iterator[Minio]:
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    command = ["minio", "server", "--quiet", str(folder / "data"), "--address"]
    with serving(lambda port: [*command, f"127.0.0.1:{port}"], environment) as port:
        server = Minio(port)
        server.wait_until_ready()
        yield server
