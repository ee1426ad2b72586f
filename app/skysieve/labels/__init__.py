"""Answers to a project's questions, and what the team agrees on."""
