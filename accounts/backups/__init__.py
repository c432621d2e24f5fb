"""Backups of the whole installation as one encrypted file, which does not contain the master key."""
