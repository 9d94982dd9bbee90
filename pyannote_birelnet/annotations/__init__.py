"""Speaker turns, and a reader and a writer for each annotation format."""
