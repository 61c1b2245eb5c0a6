"""Apache's own build of the Kafka broker, fetched once from a Maven repository."""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import platformdirs
from filelock import FileLock

from messages.errors import UserError
from nextread.terminal import console, progress_bars

KAFKA_VERSION = "4.4.0"
_COORDINATES = (
    f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}",
    "org.slf4j:slf4j-simple:1.7.36",  # the broker's artifact brings no logging backend
)
# Every jar that they bring, as `sha256sum *.jar` prints them.
CHECKSUMS = Path(__file__).with_name("kafka_jars.sha256")


def class_path() -> str:
    """The jars are verified at every call, whichever release of nextread fetched them."""
    jars = platformdirs.user_cache_path("nextread") / f"kafka-{KAFKA_VERSION}"
    if not jars.exists():
        try:
            with FileLock(f"{jars}.lock"):
                if not jars.exists():
                    _download(jars)
        except (OSError, RuntimeError, ValueError, ElementTree.ParseError) as error:
            # Only the type is shown: the text can hold a mirror's address with its password.
            raise UserError(
                f"Could not download Kafka {KAFKA_VERSION} into {jars.parent} ({type(error).__name__}): check your "
                "connection, name a mirror in ~/.m2/settings.xml, or use your own broker with --kafka"
            ) from error
    # Java would load any jar in the folder, also one named .JAR.
    if problems := _problems(sorted(jars.glob("*.[jJ][aA][rR]"))):
        raise UserError(f"Kafka's jars in {jars} are refused: {problems}. Delete that folder to download them again")
    return str(jars / "*")


def maven_settings() -> tuple[Path, str | None]:
    """The user's local repository, and their mirror of the central one if they name any."""
    home = Path.home() / ".m2"
    if not (home / "settings.xml").exists():
        return home / "repository", None
    try:
        settings = ElementTree.parse(home / "settings.xml")
    except ElementTree.ParseError as error:
        raise UserError(f"Cannot read {home / 'settings.xml'}: {error}") from error
    mirrors = [
        ({name.strip() for name in mirror.findtext("{*}mirrorOf", "").split(",")}, mirror.findtext("{*}url", ""))
        for mirror in settings.iterfind("{*}mirrors/{*}mirror")
    ]
    # As in Maven, a mirror of exactly this repository comes before any pattern.
    urls = [url for names, url in mirrors if names == {"central"}]
    urls += [url for names, url in mirrors if names & {"central", "*", "external:*"} and "!central" not in names]
    repository = _expand(settings.findtext("{*}localRepository", ""))
    return Path(repository or home / "repository"), _expand(urls[0]).rstrip("/") if urls else None


def _expand(text: str) -> str:
    text = text.strip().replace("${user.home}", str(Path.home()))
    return re.sub(r"\$\{env\.(\w+)}", lambda match: os.environ.get(match[1], ""), text)


def _problems(jars: Sequence[Path]) -> str:
    """Empty if these are exactly the pinned jars."""
    pinned = {name: checksum for checksum, name in map(str.split, CHECKSUMS.read_text().splitlines())}
    problems = [f"{name} is missing" for name in sorted(pinned.keys() - {jar.name for jar in jars})]
    for jar in jars:
        if jar.name not in pinned:
            problems.append(f"{jar.name} is not one of them")
        elif _sha256(jar) != pinned[jar.name]:
            problems.append(f"{jar.name} has the wrong SHA-256 sum")
    return ", ".join(problems[:3]) + (f", and {len(problems) - 3} more" if len(problems) > 3 else "")


def _sha256(jar: Path) -> str:
    try:
        with jar.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read {jar}: {error.strerror}") from error


def _download(jars: Path) -> None:
    """jgo writes files in place, so it works in a draft folder, and `jars` appears only when it is whole."""
    from jgo.maven import MavenContext, PythonResolver

    draft = Path(f"{jars}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    (draft / "jars").mkdir(parents=True)
    repository, mirror = maven_settings()
    maven = MavenContext(
        PythonResolver(),
        repo_cache=draft / "repository",
        local_repos=[repository],
        remote_repos={"mirror": mirror} if mirror else None,
        timeout=60,
    )
    console.print(f"Downloading Apache Kafka {KAFKA_VERSION}. This happens once.")
    with progress_bars() as progress:
        task = progress.add_task("Kafka", total=None)
        named, needed = maven.resolver.resolve([maven.create_dependency(name) for name in _COORDINATES])
        for dependency in progress.track(named + needed, task_id=task):
            jar = dependency.artifact.resolve()
            shutil.copyfile(jar, draft / "jars" / jar.name)
    # jgo only warns of a checksum that does not match, and takes the checksum from the same server as the jar.
    if problems := _problems(sorted((draft / "jars").iterdir())):
        raise UserError(
            f"The download of Kafka's jars is refused: {problems}. "
            f"Check your Maven mirror, delete any damaged copy in {repository}, and try again"
        )
    (draft / "jars").rename(jars)
    shutil.rmtree(draft)
