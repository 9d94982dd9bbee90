"""Timeline plots, the turn editor and the evaluation page."""
