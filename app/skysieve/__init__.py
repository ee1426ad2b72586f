"""The SkySieve web app, command line and jobs."""
