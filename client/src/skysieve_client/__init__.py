"""A client for SkySieve's API."""

from skysieve_client.client import Client
from skysieve_client.connection import SkySieveError
from skysieve_client.report import Rejection, Report

__all__ = ["Client", "Rejection", "Report", "SkySieveError"]
