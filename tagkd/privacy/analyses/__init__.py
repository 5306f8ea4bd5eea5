"""What is measured on the models of a finished run: calibration, attacks and emotion."""
