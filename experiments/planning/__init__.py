"""What a comparison will do, checked and fixed before any work."""
