"""The queue's format, and the steps from each earlier one."""

from memdesk.db.migrations import Schema
from memdesk.queue.tables import metadata

SCHEMA = Schema("queue", metadata.create_all)
