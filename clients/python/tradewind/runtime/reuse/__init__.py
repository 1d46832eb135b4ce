"""A process that runs one attempt after another. Only such a process imports this."""
