"""Moderators' review of flagged memories."""
