"""Extracting claims from messages, with rules or with a model."""
