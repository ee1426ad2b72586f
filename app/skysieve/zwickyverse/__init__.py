"""Zwickyverse's protocol and downloads, as a thin layer over our own services."""
