"""Downloads from a small Maven mirror on loopback."""

import functools
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from messages.errors import UserError
from nextread.local.kafka_jars import KAFKA_VERSION, class_path, maven_settings

ARTIFACTS = [("org.apache.kafka", "kafka_2.13", KAFKA_VERSION), ("org.slf4j", "slf4j-simple", "1.7.36")]


def publish(repository: Path, group: str, name: str, version: str) -> Path:
    folder = repository.joinpath(*group.split("."), name, version)
    folder.mkdir(parents=True, exist_ok=True)
    coordinates = f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"
    (folder / f"{name}-{version}.pom").write_text(f"<project>{coordinates}</project>")
    zipfile.ZipFile(folder / f"{name}-{version}.jar", "w").close()
    return folder / f"{name}-{version}.jar"


def write_settings(home: Path, *mirrors: tuple[str, str]) -> None:
    entries = "".join(f"<mirror><mirrorOf>{of}</mirrorOf><url>{url}</url></mirror>" for of, url in mirrors)
    (home / ".m2" / "settings.xml").write_text(
        '<settings xmlns="urn:maven"><localRepository>${user.home}/own</localRepository>'
        f"<mirrors>{entries}</mirrors></settings>"
    )


def jars() -> list[Path]:
    return sorted(Path(class_path()).parent.iterdir())


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    (tmp_path / ".m2").mkdir()
    return tmp_path


@pytest.fixture
def mirror(home):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=home / "mirror")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        write_settings(home, ("*", f"http://me:secret@127.0.0.1:{server.server_port}/"))
        yield home / "mirror"
        server.shutdown()


def test_jars_come_from_the_local_repository_and_the_mirror_once(home, mirror):
    sources = [publish(home / "own", *ARTIFACTS[0]), publish(mirror, *ARTIFACTS[1])]
    assert [jar.name for jar in jars()] == [source.name for source in sources]
    for source in sources:
        source.unlink()
    assert len(jars()) == 2


def test_a_failed_download_says_what_to_do_and_hides_the_password(mirror):
    with pytest.raises(UserError, match="--kafka") as failure:
        class_path()
    assert "secret" not in str(failure.value)


def test_a_truncated_jar_is_not_kept(mirror):
    publish(mirror, *ARTIFACTS[0])
    publish(mirror, *ARTIFACTS[1]).write_bytes(b"PK")
    with pytest.raises(UserError, match="not a whole jar"):
        class_path()
    publish(mirror, *ARTIFACTS[1])
    assert [zipfile.is_zipfile(jar) for jar in jars()] == [True, True]


@pytest.mark.parametrize(
    ("mirrors", "chosen"),
    [
        ([("*", "any"), ("central", "exact")], "exact"),
        ([("snapshots", "other"), ("external:*", "external")], "external"),
        ([("*,!central", "excluded")], None),
    ],
)
def test_the_mirror_is_chosen_as_maven_would(home, mirrors, chosen):
    write_settings(home, *mirrors)
    assert maven_settings() == (home / "own", chosen)
