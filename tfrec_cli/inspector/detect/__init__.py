"""Where the pictures and labels stand in other people's records."""
