"""Moving over from Vectros's Node package, `@vectros-ai/claude-code-agent-memory`."""

from memdesk.transfer.vectros.comparing import compare
from memdesk.transfer.vectros.importing import import_runtime
from memdesk.transfer.vectros.runtime import recognises

__all__ = ["compare", "import_runtime", "recognises"]
