"""The two column types that may store values derived from user content."""

from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    _Binary = models.BinaryField[Any, Any]
else:
    _Binary = models.BinaryField


class SealedField(_Binary):
    """AES-GCM ciphertext that can be decrypted only for its own space, column and row."""


class DigestField(_Binary):
    """Keyed hashes, which are comparable within one space and reveal nothing outside it."""
