import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TRIALYARD_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def lobby(tmp_path_factory):
    return shutil.copytree(Path(__file__).parent / "lobby", tmp_path_factory.mktemp("a") / "lobby")


@pytest.fixture(scope="session")
def pems(tmp_path_factory):
    """`cert` and `key` are for 127.0.0.1, signed by `ca`. `stranger` has signed nothing."""
    folder, authority = tmp_path_factory.mktemp("pem files"), trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    blobs = {
        "ca": authority.cert_pem,
        "cert": issued.cert_chain_pems[0],
        "key": issued.private_key_pem,
        "stranger": trustme.CA().cert_pem,
    }
    for name, blob in blobs.items():  # as saved on Windows
        (folder / name).write_bytes(b"\xef\xbb\xbf" + blob.bytes().replace(b"\n", b"\r\n"))
    return SimpleNamespace(**{name: str(folder / name) for name in blobs})
