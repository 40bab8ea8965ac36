"""One module per analysis: labelled tables in, a result out."""
