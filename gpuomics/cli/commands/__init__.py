"""A module per family of commands, each with a `register(app)`."""
