"""Moderation flags, and the quarantine of flagged items."""
