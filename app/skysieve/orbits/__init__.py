"""The kind for orbits: catalogues, simulated impactors, cards, approaches and follow-up."""
