"""What several analyses do first: choose the usable samples and features, and list the rest."""
