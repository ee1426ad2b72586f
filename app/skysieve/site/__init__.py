"""The floors put together: the web app, the worker, the command line and the demo."""
