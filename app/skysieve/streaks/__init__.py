"""What only streak ensembles have: published models, implants, and the scores of every member."""
