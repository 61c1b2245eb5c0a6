import io
import os
import shutil
import subprocess
import tempfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from messages.errors import UserError
from messages.events import Pageview
from messages.parsing.settings import InputSettings
from replay.log import open_log

pytestmark = pytest.mark.skipif(shutil.which("gpg") is None, reason="needs GnuPG")
SECRET = "a-reader-nobody-may-see"
KEY = "logs@example.org"


@pytest.fixture
def keyring(monkeypatch):
    # Not under tmp_path: the agent's socket needs a short path.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        monkeypatch.setenv("GNUPGHOME", home)
        gpg("--passphrase", "", "--quick-generate-key", KEY, "future-default", "default")
        yield home
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


def gpg(*arguments, data=b""):
    subprocess.run(["gpg", "--batch", "--quiet", *arguments], input=data, check=True, capture_output=True)


def encrypt_part(folder, part):
    plain = pa.BufferOutputStream()
    pq.write_table(pa.table({"user_id": [SECRET], "article_id": [part], "timestamp_ms": [100 - part]}), plain)
    path = folder / f"part-{part}.parquet.gpg"
    gpg("--recipient", KEY, "--output", path, "--encrypt", data=plain.getvalue().to_pybytes())
    return path


def test_encrypted_parquet_is_read_and_no_temporary_file_holds_it_in_the_clear(tmp_path, keyring, monkeypatch):
    for part in range(7):
        encrypt_part(tmp_path, part)
    kept = tmp_path / "temporary"
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **options: (kept / os.urandom(8).hex()).open("w+b", **options)
    )
    kept.mkdir()
    with open_log([str(tmp_path)], [], InputSettings()) as log:
        events = [event for chunk in log.events() for event in chunk]
    assert [(event.user_id, event.article_id) for event in events] == [(SECRET, part) for part in "6543210"]
    spilled = [file.read_bytes() for file in kept.iterdir()]
    assert spilled
    assert all(contents.startswith(b"PARE") and SECRET.encode() not in contents for contents in spilled)


def test_a_missing_key_is_named(tmp_path, keyring):
    path = encrypt_part(tmp_path, 1)
    shutil.rmtree(f"{keyring}/private-keys-v1.d")
    with pytest.raises(UserError, match=r"part-1.parquet.gpg: gpg has no secret key [0-9A-F]{16}"):
        open_log([str(path)], [], InputSettings())


def test_a_damaged_file_and_a_missing_gpg(tmp_path, keyring, monkeypatch):
    path = encrypt_part(tmp_path, 1)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(UserError, match="cannot decrypt"):
        open_log([str(path)], [], InputSettings())
    with monkeypatch.context() as without_gpg, pytest.raises(UserError, match="install GnuPG"):
        without_gpg.setenv("PATH", str(tmp_path))
        open_log([str(path)], [], InputSettings())


def test_an_encrypted_zip_is_unpacked_in_memory(tmp_path, keyring, monkeypatch):
    with zipfile.ZipFile(plain := io.BytesIO(), "w") as archive:
        archive.writestr("portal_id=north/p.csv", f"user_id,url,timestamp_ms\n{SECRET},/otters,5")
    gpg("--recipient", KEY, "--output", tmp_path / "p.zip.gpg", "--encrypt", data=plain.getvalue())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with open_log([str(tmp_path)], [], InputSettings()) as log:
        assert list(log.events()) == [[Pageview(SECRET, "/otters", 5, portal_id="north")]]
        assert [path.name for path in tmp_path.iterdir()] == ["p.zip.gpg"]
