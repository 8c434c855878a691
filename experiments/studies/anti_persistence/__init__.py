"""The Anti-Persistence paper's studies."""
