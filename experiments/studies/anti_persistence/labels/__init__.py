"""The Anti-Persistence paper's claims, tested on labelled messages that a small model can play."""
