"""One caller's view of memdesk, and what callers share."""

from memdesk.desk.desk import Desk
from memdesk.desk.resources import Resources

__all__ = ["Desk", "Resources"]
