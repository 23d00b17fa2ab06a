"""One module for each command that needs Python, each with a `main` that returns the exit status."""
