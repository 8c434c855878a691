"""Seeds that are the same in every process, which `hash` is not."""

import hashlib


def stable_seed(*parts: str | int) -> int:
    """A 63-bit seed that depends on the parts alone."""
    digest = hashlib.blake2b("\x1f".join(map(str, parts)).encode("utf-8", "replace"), digest_size=8)
    return int.from_bytes(digest.digest()) >> 1
