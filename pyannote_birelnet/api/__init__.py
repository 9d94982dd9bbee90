"""The Python function behind each command, with batches, manifests and run directories."""
