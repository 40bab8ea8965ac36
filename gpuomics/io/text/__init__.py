"""From a file's bytes to cells of text, and from cells to numbers."""
