"""Reading users' files and tables, and saving and loading models."""
