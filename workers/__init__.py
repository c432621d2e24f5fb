"""The Celery integration for jobs. Tasks carry only ids, and the job handlers are in `memory`."""
