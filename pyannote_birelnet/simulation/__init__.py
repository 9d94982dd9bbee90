"""Simulated conversations: source corpora, planning and rendering."""
