"""Encrypted messages: storage, loading, expiry, held secrets and tombstones."""
