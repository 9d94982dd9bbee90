"""Speaker identification across recordings."""
