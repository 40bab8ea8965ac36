"""Reading users' files, writing results, and saving and loading models."""
