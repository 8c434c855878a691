"""The built-in keepers. A new one is a file here, with a class that has a name and a summary."""
