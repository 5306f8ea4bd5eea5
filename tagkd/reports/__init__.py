"""Tables, plots and HTML pages. They compute no result of their own."""
