"""What is particular to orbits: catalogues, simulated impactors, cards, approaches and follow-up."""
