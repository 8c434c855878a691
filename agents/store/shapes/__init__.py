"""One reader and writer for each shape of memory file."""
