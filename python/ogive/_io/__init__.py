"""Model files, and the places that they and exports are written to."""
