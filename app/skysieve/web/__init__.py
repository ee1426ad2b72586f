"""The Flask application that serves every feature's pages and endpoints."""
