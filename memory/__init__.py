"""The three layers of memory. This package does not depend on HTTP or Celery."""
