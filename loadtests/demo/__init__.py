"""A standalone full of DAGs and history, to look at, to test the web UI on and to time it."""
