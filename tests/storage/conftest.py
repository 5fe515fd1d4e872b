"""Buckets: one in memory, and with `RMDC_TEST_S3=1` one of SeaweedFS's `weed` on loopback."""

import http.client
import json
import os
import subprocess
import uuid

import pytest
from obstore.store import MemoryStore

from rmdc import storage
from rmdc.storage import objects
from tests.training.processes import free_port, wait_until

KEY, SECRET = "made-up-key", "made-up-secret"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if not os.environ.get("RMDC_TEST_S3"):
        pytest.skip("set RMDC_TEST_S3=1, with SeaweedFS's weed on the PATH")
    folder, port = tmp_path_factory.mktemp("weed"), free_port()
    user = dict(name="test", credentials=[dict(accessKey=KEY, secretKey=SECRET)], actions=["Admin"])
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    } | {"s3.port": port, "s3.port.iceberg": 0}
    flags = [f"-{name}={number}" for name, number in ports.items()]
    flags += [f"-{name}.localSocket={folder}/{name}.sock" for name in ("filer", "s3")]
    flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"]
    flags += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=30"]
    flags += ["-volume.minFreeSpace=0", "-s3", f"-s3.config={folder}/s3.json", f"-dir={folder}"]

    def answer(port, method, path):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
        try:
            connection.request(method, path)
            return connection.getresponse().status
        except OSError:
            assert process.poll() is None, (folder / "log").read_text()
            return None
        finally:
            connection.close()

    with (folder / "log").open("w") as log:
        process = subprocess.Popen(["weed", "server", *flags], stdout=log, stderr=log, cwd=folder)
    try:
        wait_until(lambda: answer(port, "GET", "/"), pause=0.2)
        assert answer(ports["filer.port"], "POST", "/buckets/runs/") == 201
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def served(server, monkeypatch):
    """With a key and an endpoint given, the client asks no metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = dict(ENDPOINT_URL=server, ACCESS_KEY_ID=KEY, SECRET_ACCESS_KEY=SECRET)
    settings |= dict(REGION="us-east-1", EC2_METADATA_DISABLED="true", METADATA_ENDPOINT=server)
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    objects.client.cache_clear()
    yield storage.at(f"s3://runs/{uuid.uuid4().hex}")
    objects.client.cache_clear()


@pytest.fixture
def in_memory(monkeypatch):
    store = MemoryStore()
    monkeypatch.setattr(objects, "client", lambda _: store)
    return storage.at("s3://memory/folder")


@pytest.fixture(params=["in_memory", "served"])
def bucket(request):
    return request.getfixturevalue(request.param)
