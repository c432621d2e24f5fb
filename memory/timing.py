"""Latency histograms for the stages of a search, exported at `/metrics`."""

from prometheus_client import Histogram

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_STAGE_HISTOGRAM = Histogram(
    "openclaw_recall_stage_seconds", "Time in each stage of a search.", ["stage"], buckets=BUCKETS
)
EMBED, INDEX, SCORE, DECRYPT = (_STAGE_HISTOGRAM.labels(stage) for stage in ("embed", "index", "score", "decrypt"))
