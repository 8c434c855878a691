"""Finding the records of a user's store that harm their agent, and what to do about them."""
