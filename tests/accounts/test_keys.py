from uuid import UUID, uuid4

import numpy as np
import pytest
from cryptography.exceptions import InvalidTag
from hypothesis import given
from hypothesis import strategies as st

from accounts import keys, master_key
from accounts.keys import SpaceKeys


def create_space_keys(space_number, secret):
    return SpaceKeys(UUID(int=space_number), keys.KeyMaterial(lookup=secret, index=secret, content={0: secret}))


SPACE_KEYS, OTHER_SPACE_KEYS, ROW_ID = (
    create_space_keys(1, bytes(32)),
    create_space_keys(2, bytes(range(32))),
    UUID(int=3),
)


@given(st.text())
def test_encryption_round_trip_preserves_text(text):
    assert SPACE_KEYS.decrypt(SPACE_KEYS.encrypt(text, column="a", row=ROW_ID), column="a", row=ROW_ID) == text


@pytest.mark.parametrize(
    ("space_keys", "column", "row_id"),
    [(create_space_keys(2, bytes(32)), "a", ROW_ID), (SPACE_KEYS, "b", ROW_ID), (SPACE_KEYS, "a", uuid4())],
)
def test_decryption_fails_for_another_space_column_or_row(space_keys, column, row_id):
    with pytest.raises(InvalidTag):
        space_keys.decrypt(SPACE_KEYS.encrypt("text", column="a", row=ROW_ID), column=column, row=row_id)


def test_a_wrapped_key_unwraps_only_for_its_space():
    with pytest.raises(ValueError, match="another space"):
        keys.unwrap_keys(uuid4(), keys.wrap_keys(uuid4(), SPACE_KEYS.material, master_key.get_current_key()))


def test_hashes_differ_between_spaces():
    assert SPACE_KEYS.compute_digest("a", "b") not in (
        OTHER_SPACE_KEYS.compute_digest("a", "b"),
        SPACE_KEYS.compute_digest("ab", ""),
    )
    assert SPACE_KEYS.hash_terms(["cat"]) != OTHER_SPACE_KEYS.hash_terms(["cat"])


@pytest.mark.parametrize("dimensions", [100, 384, 1536])
def test_masking_keeps_distances_and_hides_directions(dimensions):
    vectors = np.random.default_rng(0).normal(size=(20, dimensions)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    masked = SPACE_KEYS.mask_vectors(vectors)
    assert np.allclose(masked @ masked.T, vectors @ vectors.T, atol=1e-5)
    for reference_vectors in (vectors, OTHER_SPACE_KEYS.mask_vectors(vectors)):
        assert np.abs((masked * reference_vectors).sum(axis=1)).max() < 4 / np.sqrt(dimensions)


def test_digests_masks_and_decryption_match_pinned_test_vectors():
    assert SPACE_KEYS.compute_digest("session", "a").hex() == "9eac094e607d120a8a468289afb70686"
    assert SPACE_KEYS.hash_terms(["花生"]).tolist() == [12470101]
    assert np.allclose(
        SPACE_KEYS.mask_vectors(np.eye(384, dtype=np.float32)[0])[:3], [0.003497, 0.020474, 0.045411], atol=1e-5
    )
    assert (
        SPACE_KEYS.decrypt(
            bytes.fromhex("0071d5c30689b6ce45a577b3cf08f2435254b53a33140bd28a7b333e14b63b"), column="a", row=ROW_ID
        )
        == "hi"
    )
