"""Active learning against a simulated oracle: its inputs, its references and the experiment."""
