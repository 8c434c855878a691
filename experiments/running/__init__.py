"""Playing what a plan asks for, and storing it."""
