"""Tables, plots and HTML reports, made from a run's folder alone."""
