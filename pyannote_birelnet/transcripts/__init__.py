"""Transcripts: reading them, transcribing with Whisper, and assigning speakers to words."""
