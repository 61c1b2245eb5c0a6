"""Slow faults on real servers: `uv run pytest -n0 -s tests/drills`."""

import subprocess

import pytest


@pytest.fixture
def small_disk(tmp_path):
    """A file system that may be filled up."""
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1500m", "drill", folder]).returncode:
        pytest.fail("The drills mount a small disk: run them as root, or under `unshare --map-root-user --mount`")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
