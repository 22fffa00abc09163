"""The team store beside the personal one, and the review of what teammates write."""
