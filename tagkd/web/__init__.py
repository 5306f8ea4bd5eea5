"""The two pages in a browser, on one server with one set of guards."""
