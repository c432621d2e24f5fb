"""Fields and constraints only. Rows refer to each other through `PartOf`, by space and id."""

from memory.models.conversation import Message, Role, Secret, Session
from memory.models.erasure import ErasureTrace, Preview, Tombstone
from memory.models.facts import Statement, Version
from memory.models.files import Blob, File, Import, UploadState
from memory.models.jobs import Job, JobError, Run
from memory.models.providers import EmbedderInUse, Usage
from memory.models.search import Chunk, Entry, IndexState
from memory.models.sharing import Flag, QuarantinedSentence, Share

__all__ = [
    "Blob",
    "Chunk",
    "EmbedderInUse",
    "Entry",
    "ErasureTrace",
    "File",
    "Flag",
    "Import",
    "IndexState",
    "Job",
    "JobError",
    "Message",
    "Preview",
    "QuarantinedSentence",
    "Role",
    "Run",
    "Secret",
    "Session",
    "Share",
    "Statement",
    "Tombstone",
    "UploadState",
    "Usage",
    "Version",
]
