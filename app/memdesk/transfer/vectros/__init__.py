"""Moving over from Vectros's Node package, `@vectros-ai/claude-code-agent-memory`."""
