"""Orbits: catalogues, the Hazardous Object Identifier (Hefele et al. 2020), and integrations."""
