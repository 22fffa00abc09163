"""Sample projects and conversations in a throwaway home."""
