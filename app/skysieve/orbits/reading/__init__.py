"""Reading catalogues. Each format is cut into columns of text, which one module turns into orbits."""
