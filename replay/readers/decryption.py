"""Encrypted files, through the user's own gpg and its keyring, into memory."""

import subprocess
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from messages.errors import UserError

ENCRYPTED_SUFFIXES = (".gpg", ".pgp", ".asc")
FILES_AHEAD = 4
BYTES_AHEAD = 256 << 20


def is_encrypted(path: Path) -> bool:
    return path.suffix.lower() in ENCRYPTED_SUFFIXES


def decrypt_ahead(paths: Sequence[Path]) -> Iterator[bytes]:
    """The contents of each file in turn, while the next few are being decrypted."""
    waiting = deque(paths)
    started: deque[tuple[Future[bytes], int]] = deque()
    with ThreadPoolExecutor(FILES_AHEAD) as pool:
        if waiting:
            yield _decrypt(waiting.popleft())  # alone, so that a passphrase is asked for once
        while waiting or started:
            while waiting and len(started) < FILES_AHEAD and sum(size for _, size in started) < BYTES_AHEAD:
                path = waiting.popleft()
                started.append((pool.submit(_decrypt, path), path.stat().st_size))
            yield started.popleft()[0].result()


def _decrypt(path: Path) -> bytes:
    command = ["gpg", "--batch", "--status-fd", "2", "--output", "-", "--decrypt", "--", str(path)]
    try:
        gpg = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError:
        raise UserError(f"{path} is encrypted, and gpg is not installed: install GnuPG") from None
    if gpg.returncode == 0:
        return gpg.stdout
    lines = gpg.stderr.decode(errors="replace").splitlines()
    if keys := [line.split()[-1] for line in lines if line.startswith("[GNUPG:] NO_SECKEY")]:
        raise UserError(f"cannot decrypt {path}: gpg has no secret key {' or '.join(keys)}. Add it with gpg --import")
    said = "; ".join([line.removeprefix("gpg: ") for line in lines if line.startswith("gpg: ")][-2:])
    raise UserError(f"cannot decrypt {path}: {said or f'gpg ended with status {gpg.returncode}'}")
