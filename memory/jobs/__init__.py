"""Jobs are rows, written in the transaction that causes them. The broker carries only their ids.

Each (space, queue) pair runs one job at a time. Only its first job is sent to the broker, so spaces are scheduled
fairly and one space's backlog cannot starve the others.
"""
