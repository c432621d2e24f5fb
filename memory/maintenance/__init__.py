"""Scheduled and operator-started work: expiry, merging, decay, re-embedding and key rotation."""
