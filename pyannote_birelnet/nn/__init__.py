"""Networks and losses in plain torch. Nothing here imports pyannote."""
