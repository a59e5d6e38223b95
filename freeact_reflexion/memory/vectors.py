"""Compares vectors of signed bytes. Importing this needs the `recall` extra."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

Key = TypeVar("Key")


def cosines(query: bytes, vectors: Mapping[Key, bytes]) -> dict[Key, float]:
    """Empty vectors are left out."""
    keys = [key for key, vector in vectors.items() if len(vector) == len(query)]
    joined = b"".join([query, *(vectors[key] for key in keys)])
    rows = np.frombuffer(joined, np.int8).reshape(-1, len(query)).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return dict(zip(keys, (rows[1:] * rows[0]).sum(axis=1).tolist(), strict=True))


def signs(vector: bytes) -> bytes:
    """One bit for each component. Vectors that point the same way agree in most of them."""
    return np.packbits(np.frombuffer(vector, np.int8) > 0).tobytes()


def nearest_signs(query: bytes, blocks: Sequence[bytes], count: int) -> list[int]:
    """The positions, in the blocks laid end to end, of the `count` rows of signs that differ least from the query's."""
    wanted = np.frombuffer(signs(query), np.uint64)
    rows = np.frombuffer(b"".join(blocks), np.uint64).reshape(-1, len(wanted))
    differences = np.bitwise_count(rows ^ wanted).sum(axis=1, dtype=np.int16)
    return list(np.argsort(differences, kind="stable")[:count].tolist())
