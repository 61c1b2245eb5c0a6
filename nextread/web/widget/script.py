"""Joins the script's modules into the one file that a page loads."""

import gzip
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import xxhash

_STATIC = Path(__file__).with_name("static")
_MODULES = ("service", "consent", "page", "clicks", "reading", "visibility", "markup", "list", "start")  # users last
_MODULE_SYNTAX = re.compile(r"^import [^;]+;\n|^export ", re.MULTILINE)


class Script(NamedTuple):
    plain: bytes
    packed: bytes
    etag: str


@cache
def widget_script() -> Script:
    source = "".join((_STATIC / f"{name}.js").read_text(encoding="utf-8") for name in _MODULES)
    plain = f'(() => {{\n"use strict";\n{_MODULE_SYNTAX.sub("", source)}}})();\n'.encode()
    return Script(plain, gzip.compress(plain), f'W/"{xxhash.xxh3_64_hexdigest(plain)}"')
