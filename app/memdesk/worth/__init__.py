"""Whether memdesk helps: what past sessions show. It only counts, and claims no cause."""
