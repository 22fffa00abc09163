"""Moving records in, out and between stores."""
