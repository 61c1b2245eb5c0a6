"""One TOML file, with overrides from the environment."""

import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec

from messages.errors import UserError
from messages.experiments import ExperimentSettings
from messages.parsing.settings import InputSettings
from messages.parsing.values import Id
from messages.placements import MAX_PLACEMENTS, ListSettings, Placement
from messages.recommendations import Strategy
from nextread.web.settings import HttpSettings, SiteSettings
from streams.kafka.clients import KafkaSettings
from training.settings import TrainingSettings

FILE_VARIABLE = "NEXTREAD_CONFIG"
_DEFAULT_FILE = Path("nextread.toml")
_PREFIX = "NEXTREAD_"


class ServiceSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    strategy: Strategy = "fused"
    workers: Annotated[int, msgspec.Meta(ge=1, le=256)] = 1
    milvus: str = ""
    tf_serving: str = ""
    model_dir: str = ""
    snapshot_every_s: Annotated[float, msgspec.Meta(ge=1, le=3600)] = 300.0  # of a worker


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    service: ServiceSettings = ServiceSettings()
    kafka: KafkaSettings = KafkaSettings()
    http: HttpSettings = HttpSettings()
    site: SiteSettings = SiteSettings()
    input: InputSettings = msgspec.field(default_factory=InputSettings)
    training: TrainingSettings = TrainingSettings()
    lists: ListSettings = ListSettings()
    experiment: ExperimentSettings = ExperimentSettings()
    placements: Annotated[dict[Id, dict[str, Any]], msgspec.Meta(max_length=MAX_PLACEMENTS)] = {}

    def __post_init__(self) -> None:
        self.resolved_placements()

    def resolved_placements(self) -> dict[str, Placement]:
        """What a placement does not set is as in `lists`."""
        resolved = {}
        for name, own in self.placements.items():
            try:
                resolved[name] = msgspec.convert(msgspec.structs.asdict(self.lists) | own, Placement, strict=False)
            except msgspec.ValidationError as error:
                raise ValueError(f"placements.{name}: {error}") from None
        return resolved


def load_settings() -> Settings:
    """NEXTREAD_KAFKA__GROUP overrides `group` in the file's `[kafka]`, and so on."""
    path = Path(os.environ.get(FILE_VARIABLE) or _DEFAULT_FILE)
    fields = _read(path) if path != _DEFAULT_FILE or path.exists() else {}
    settings = _checked(fields, str(path))
    for variable, value in sorted(os.environ.items()):
        if variable.startswith(_PREFIX) and "__" in variable:
            _override(fields, variable, value)
            settings = _checked(fields, variable)
    return settings


def with_overrides(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """`overrides` are nested as the file's sections are."""

    def merged(fields: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        both = (name for name in given if isinstance(given[name], Mapping) and isinstance(fields.get(name), dict))
        return {**fields, **given, **{name: merged(fields[name], given[name]) for name in both}}

    return _checked(merged(msgspec.to_builtins(settings), overrides), "settings")


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read the settings in {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8: save it with that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from error


def _override(fields: dict[str, Any], variable: str, text: str) -> None:
    *sections, name = variable.removeprefix(_PREFIX).lower().split("__")
    for section in sections:
        fields = fields.setdefault(section, {})
        if not isinstance(fields, dict):
            raise UserError(f"{variable}: {section} is a setting, not a section")
    fields[name] = text
    if text.startswith(("[", "{")):
        with suppress(tomllib.TOMLDecodeError):  # an IPv6 address begins so too
            fields[name] = tomllib.loads(f"value = {text}")["value"]


def _checked(fields: dict[str, Any], source: str) -> Settings:
    try:
        return msgspec.convert(fields, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{source}: {str(error).replace('$.', '')}") from error
