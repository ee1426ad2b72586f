"""The kind for streak cutouts, with what only it has: ZTF's files, implants and the published models."""
