"""The figures of stored runs."""
