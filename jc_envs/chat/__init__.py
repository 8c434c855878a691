"""What a chat model is sent at each step, and how its reply is read."""
