"""Finding the records of a user's own memory that help or harm."""
