"""Tasks, recipes, staged training and PLDA estimation."""
