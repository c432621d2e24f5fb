"""The HTML user interface."""
