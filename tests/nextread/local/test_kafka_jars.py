"""Downloads from a small Maven mirror on loopback."""

import functools
import hashlib
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from messages.errors import UserError
from nextread.local import kafka_jars
from nextread.local.kafka_jars import KAFKA_VERSION, class_path, maven_settings

ARTIFACTS = [("org.apache.kafka", "kafka_2.13", KAFKA_VERSION), ("org.slf4j", "slf4j-simple", "1.7.36")]
KAFKA, SLF4J = (f"{name}-{version}.jar" for _, name, version in ARTIFACTS)
EMPTY_JAR = b"PK\x05\x06" + bytes(18)


def publish(repository: Path, group: str, name: str, version: str) -> Path:
    folder = repository.joinpath(*group.split("."), name, version)
    folder.mkdir(parents=True, exist_ok=True)
    coordinates = f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"
    (folder / f"{name}-{version}.pom").write_text(f"<project>{coordinates}</project>")
    (folder / f"{name}-{version}.jar").write_bytes(EMPTY_JAR)
    return folder / f"{name}-{version}.jar"


def tamper(jar: Path) -> None:
    with zipfile.ZipFile(jar, "w") as archive:
        archive.writestr("Other.class", "")


def pin(home: Path, *names: str) -> None:
    (home / "sums").write_text("".join(f"{hashlib.sha256(EMPTY_JAR).hexdigest()}  {name}\n" for name in names))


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
    monkeypatch.setattr(kafka_jars, "CHECKSUMS", tmp_path / "sums")
    pin(tmp_path, KAFKA, SLF4J)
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


@pytest.mark.parametrize("damage", [tamper, lambda jar: jar.write_bytes(b"PK")], ids=["other code", "truncated"])
@pytest.mark.parametrize("source", ["mirror", "own"])
def test_a_jar_with_another_sum_is_not_kept(home, mirror, source, damage):
    publish(mirror, *ARTIFACTS[0])
    damage(publish(home / source, *ARTIFACTS[1]))
    with pytest.raises(UserError, match=f"refused: {SLF4J} has the wrong SHA-256 sum. Check your Maven mirror"):
        class_path()
    publish(home / source, *ARTIFACTS[1])
    assert [jar.read_bytes() for jar in jars()] == [EMPTY_JAR, EMPTY_JAR]


def test_a_download_of_other_jars_than_the_pinned_ones_is_refused(home, mirror):
    for artifact in ARTIFACTS:
        publish(mirror, *artifact)
    pin(home, KAFKA, "scala.jar")
    with pytest.raises(UserError, match=f"refused: scala.jar is missing, {SLF4J} is not one of them"):
        class_path()


@pytest.mark.parametrize(
    ("name", "change", "problem"),
    [(SLF4J, tamper, "has the wrong SHA-256 sum"), (SLF4J, Path.unlink, "is missing"), ("a.JAR", tamper, "is not one")],
)
def test_a_filled_cache_is_verified_at_every_start(mirror, name, change, problem):
    for artifact in ARTIFACTS:
        publish(mirror, *artifact)
    cache = Path(class_path()).parent
    (cache / ".DS_Store").touch()
    assert class_path() == f"{cache}/*"
    change(cache / name)
    with pytest.raises(UserError, match=f"refused: {name} {problem}.* Delete that folder"):
        class_path()


def test_the_real_jars_match_the_pinned_sums():
    assert f"kafka_2.13-{KAFKA_VERSION}.jar" in [jar.name for jar in jars()]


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
