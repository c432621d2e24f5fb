"""A space's data keys: key wrapping, text encryption, term hashing and vector masking.

Stored data depends on the exact output of these algorithms; `tests/accounts/test_keys.py` pins it.
"""

import hashlib
import os
from collections.abc import Iterable
from functools import cache, lru_cache
from uuid import UUID

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django_cryptography.core.signing import FernetSigner
from django_cryptography.utils.crypto import FernetBytes
from numpy.typing import NDArray
from pydantic import BaseModel

from accounts import master_key
from accounts.error_codes import ErrorCode
from accounts.errors import Unavailable

_NONCE_BYTES = 12
HEADER_BYTES = 1 + _NONCE_BYTES
_MASK_ROUNDS = 3


class KeyMaterial(BaseModel, frozen=True, ser_json_bytes="hex", val_json_bytes="hex"):
    """A space's secret keys. `lookup` is never rotated: tombstones depend on it, and their text is erased."""

    lookup: bytes
    index: bytes
    # Keys by generation, the current generation last. There are two only during a key rotation.
    content: dict[int, bytes]

    @classmethod
    def generate_random(cls) -> KeyMaterial:
        return cls(lookup=os.urandom(32), index=os.urandom(32), content={0: os.urandom(32)})

    @property
    def generation(self) -> int:
        return list(self.content)[-1]


class KeysChanged(Unavailable):
    def __init__(self) -> None:
        super().__init__(ErrorCode.SPACE_KEYS_CHANGED)


def _derive_subkey(key: bytes, purpose: bytes) -> bytes:
    return hashlib.blake2b(purpose, key=key, digest_size=32).digest()


class SpaceKeys:
    def __init__(self, space_id: UUID, material: KeyMaterial, *, shared: bool = False) -> None:
        self.space_id, self.material, self.shared = space_id, material, shared
        self._ciphers = {
            generation: AESGCM(_derive_subkey(key, b"content")) for generation, key in material.content.items()
        }
        self._generation = material.generation
        self._lookup_key = _derive_subkey(material.lookup, b"lookup")
        self._term_hasher = hashlib.blake2s(key=_derive_subkey(material.index, b"term"), digest_size=4)
        self._mask_key = _derive_subkey(material.index, b"mask")
        self._mask_rounds: dict[int, list[tuple[NDArray[np.intp], NDArray[np.float32]]]] = {}

    def encrypt(self, text: str | bytes, *, column: str, row: UUID) -> bytes:
        """Returns the key generation in one byte, then the nonce, then the ciphertext."""
        nonce, plaintext = os.urandom(_NONCE_BYTES), text.encode() if isinstance(text, str) else text
        ciphertext = self._ciphers[self._generation].encrypt(nonce, plaintext, self._build_associated_data(column, row))
        return self._generation.to_bytes() + nonce + ciphertext

    def decrypt_bytes(self, encrypted: bytes, *, column: str, row: UUID) -> bytes:
        if (cipher := self._ciphers.get(encrypted[0])) is None:
            raise KeysChanged
        return cipher.decrypt(
            encrypted[1:HEADER_BYTES], encrypted[HEADER_BYTES:], self._build_associated_data(column, row)
        )

    def decrypt(self, encrypted: bytes, *, column: str, row: UUID) -> str:
        return self.decrypt_bytes(encrypted, column=column, row=row).decode()

    def _build_associated_data(self, column: str, row: UUID) -> bytes:
        return self.space_id.bytes + row.bytes + column.encode()

    def compute_digest(self, purpose: str, *values: str) -> bytes:
        """Returns a keyed hash of `purpose` and `values`, for equality lookups."""
        hasher = hashlib.blake2b(key=self._lookup_key, digest_size=16)
        for value in (purpose, *values):
            encoded = value.encode()
            hasher.update(len(encoded).to_bytes(4) + encoded)
        return hasher.digest()

    def hash_terms(self, terms: Iterable[str]) -> NDArray[np.uint32]:
        hashes = []
        for term in terms:
            hasher = self._term_hasher.copy()
            hasher.update(term.encode())
            hashes.append(hasher.digest())
        return np.frombuffer(b"".join(hashes), dtype="<u4")

    def mask_vectors(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """Applies this space's secret orthogonal transform to `vectors`, which preserves all distances."""
        dimensions = vectors.shape[-1]
        if dimensions not in self._mask_rounds:
            self._mask_rounds[dimensions] = [
                self._derive_signed_permutation(dimensions, round_index) for round_index in range(_MASK_ROUNDS)
            ]
        for permutation, signs in self._mask_rounds[dimensions]:
            vectors = (vectors[..., permutation] * signs) @ _build_dct_matrix(dimensions)
        return vectors

    def unmask_vectors(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """The inverse of `mask_vectors`: an orthogonal matrix is inverted by its transpose."""
        return np.asarray(vectors @ self.mask_vectors(np.eye(vectors.shape[-1], dtype=np.float32)).T)

    def _derive_signed_permutation(
        self, dimensions: int, round_index: int
    ) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        # SHAKE-256 is used because the output of a library's random generator may change between versions.
        stream = hashlib.shake_256(self._mask_key + dimensions.to_bytes(4) + round_index.to_bytes(1)).digest(
            8 * dimensions
        )
        random_values = np.frombuffer(stream, dtype="<u8")
        return np.argsort(random_values >> 1, kind="stable"), np.where(random_values & 1, 1, -1).astype(np.float32)


@cache
def _build_dct_matrix(dimensions: int) -> NDArray[np.float32]:
    """The orthonormal DCT-IV matrix, which spreads each coordinate over all the others."""
    sample_points = np.arange(dimensions) + 0.5
    matrix = np.sqrt(2 / dimensions) * np.cos(np.pi / dimensions * np.outer(sample_points, sample_points))
    return np.asarray(matrix, dtype=np.float32)


def _create_wrapping_cipher(master: master_key.Key) -> FernetBytes:
    return FernetBytes(master.derive_subkey("wrap"), FernetSigner(master.derive_subkey("wrap-signature")))


def wrap_keys(space_id: UUID, material: KeyMaterial, master: master_key.Key) -> bytes:
    """Returns the fingerprint of `master`, followed by `space_id` and `material` encrypted with `master`."""
    return master.fingerprint + bytes(
        _create_wrapping_cipher(master).encrypt(space_id.bytes + material.model_dump_json().encode())
    )


@lru_cache(maxsize=4096)
def unwrap_keys(space_id: UUID, wrapped_key: bytes, shared: bool = False) -> SpaceKeys:
    if (master := master_key.find_key_by_fingerprint(wrapped_key[:16])) is None:
        raise Unavailable(ErrorCode.MASTER_KEY_CHANGED)
    plaintext = _create_wrapping_cipher(master).decrypt(wrapped_key[16:])
    if plaintext[:16] != space_id.bytes:
        raise ValueError("This wrapped key belongs to another space.")
    return SpaceKeys(space_id, KeyMaterial.model_validate_json(plaintext[16:]), shared=shared)
