"""Where a project stands at a glance: its loop, its next step, and how much of it is labelled."""
