"""From a waveform to network outputs, and from those to speaker turns."""
